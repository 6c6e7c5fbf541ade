/* Runs an operation on the calling thread, over the pool's connections. */
#ifndef TANDEM_DRIVERS_BLOCKING_H
#define TANDEM_DRIVERS_BLOCKING_H

#include "engine/op.h"
#include "redis/client.h"

/* Where a thread sleeps until one of its operations is woken. */
typedef struct tandem_sleeper {
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool is_woken, has_slept;
    bool (*interrupted)(void *context); /* may be NULL */
    void *context;
} tandem_sleeper;

#define TANDEM_SLEEPER_INIT {.lock = PTHREAD_MUTEX_INITIALIZER}

/* The sleeper must outlive the operation. */
void tandem_sleeper_adopt(tandem_sleeper *sleeper, tandem_op *op);
void tandem_sleeper_destroy(tandem_sleeper *sleeper);

/* Returns when it needs nothing; a loader or a trip, which are not for this driver; or a wait that
 * was interrupted. One that may wait must have been adopted. */
tandem_need tandem_run_blocking(tandem_client *client, tandem_op *op, tandem_role role);

#endif
