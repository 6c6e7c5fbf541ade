/* A tandem_async, and its calls. async.c is the queue of events, and the other async_*.c
 * are the calls.
 *
 * A call belongs to one party at a time: the loop's thread while it is away; then the queue; then
 * the user, as an event; and, while its load is handed out, whoever will finish that.
 * Locks: `lock` guards the fields after it. Only the loop's lock is taken under it. */
#ifndef TANDEM_API_ASYNC_H
#define TANDEM_API_ASYNC_H

#include "api/edit.h"
#include "drivers/loop.h"
#include "engine/many.h"
#include "engine/read.h"

#include <tandem/async.h>

struct tandem_call {
    tandem_async *async;
    void *context;
    tandem_call *prev, *next;                 /* among all the calls */
    tandem_call *prev_in_line, *next_in_line; /* for a survey, or in the queue */
    bool is_write, has_read, is_refresh, needs_load, is_handed_out, is_sampled, is_verifying;
    tandem_trace trace; /* the user's thread's own */
    tandem_loading loading;
    tandem_verdict verdict, hit; /* the second is held back while it is verified */
    char *message;
    tandem_buffer value;
    tandem_kept_ask kept;
    tandem_bytes *keys; /* of a batch; NULL for any other call */
    tandem_builder due; /* once a refresh is wanted: the key, or a batch's `due` */
    union {
        tandem_op op; /* each of the others starts with its own */
        tandem_many many;
        tandem_read read;
        tandem_edit edit;
    };
};

struct tandem_async {
    tandem_core *core;
    tandem_loop *loop;
    tandem_bell bell;
    tandem_call *calls, *taken, *shown, *spares; /* the user's thread's own */
    size_t spare_count;

    pthread_mutex_t lock;
    pthread_cond_t all_back;
    tandem_call *unsurveyed, *events;
    size_t unsurveyed_count;
    size_t away;    /* calls that the loop has */
    size_t holders; /* the user until it is closed, and each load that is handed out */
    bool is_closed;
};

/* An error unless `async` serves this core, in this process. */
tandem_status tandem_async_check(const tandem_async *async, const tandem_core *core);

/* NULL if memory ran out. */
tandem_call *tandem_call_create(tandem_async *async, void *context);

/* Frees one that is not away. */
void tandem_call_discard(tandem_call *call);

/* Gives its operation to the loop, which is to end by calling tandem_calls_return(). */
void tandem_call_send(tandem_call *call, tandem_op *op);

/* Notes how a call ended, with tandem_last_error() if there is something to explain. */
void tandem_call_conclude(tandem_call *call, tandem_verdict verdict);

/* Queues the events of a list, by `next_in_line`, of calls that were away. */
void tandem_calls_return(tandem_async *async, tandem_call *calls);

/* Frees a read's operation: as it is, or after concluding that it was cancelled. */
void tandem_call_end_read(tandem_call *call);
void tandem_call_give_up(tandem_call *call);

/* Each makes the call's operation the refresh that it wants. */
void tandem_call_begin_refresh(tandem_call *call);
void tandem_call_begin_batch_refresh(tandem_call *call);

#define TANDEM_LINE_UP(list, call) DL_APPEND2(list, call, prev_in_line, next_in_line)

static inline void tandem_call_return(tandem_call *call) {
    tandem_call *alone = NULL;
    TANDEM_LINE_UP(alone, call);
    tandem_calls_return(call->async, alone);
}

#endif
