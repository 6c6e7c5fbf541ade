/* A row_read() on a thread of its own, so that a test can act while it is under way. */
#ifndef TANDEM_TESTS_CALL_H
#define TANDEM_TESTS_CALL_H

#include "support/database.h"

#include <pthread.h>

enum { READ_ABANDONED = -2000 }; /* the thread ended inside the call */

typedef struct test_call {
    tandem_cache *cache;
    test_row *row;
    tandem_options options;
    pthread_t thread;
    atomic_int thread_id;
    atomic_bool done;
    int result;      /* once `done` */
    char error[256]; /* tandem_last_error() on that thread, once `done` */
} test_call;

/* Any tags in `options` are borrowed until the call is done. */
test_call *call_start(tandem_cache *cache, test_row *row, const tandem_options *options);

/* Whether it is done or its thread is asleep. That is the only outward sign that a call has joined
 * another's load, and a busy lock looks the same: use it to make an order likely, not to prove it.
 */
bool call_is_at_rest(const test_call *call);

/* Waits for the thread. */
void call_destroy(test_call *call);

#endif
