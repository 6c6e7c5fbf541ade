/* Runs an operation on the calling thread, over the pool's connections. */
#ifndef TANDEM_DRIVERS_BLOCKING_H
#define TANDEM_DRIVERS_BLOCKING_H

#include "base/signal.h"
#include "engine/op.h"
#include "redis/client.h"

struct tandem_ferry;

/* Where a thread sleeps until one of its operations is woken. Start it zeroed. */
typedef struct tandem_sleeper {
    tandem_signal woken;
    bool (*interrupted)(void *context); /* may be NULL */
    void *context;
} tandem_sleeper;

/* The sleeper must outlive the operation. */
void tandem_sleeper_adopt(tandem_sleeper *sleeper, tandem_op *op);

/* Returns when it needs nothing; a loader or a trip, which are not for this driver; or a wait that
 * was interrupted. One that may wait must have been adopted. `ferry`, if given, takes the batches.
 */
tandem_need tandem_run_blocking(tandem_client *client, struct tandem_ferry *ferry, tandem_op *op,
                                tandem_role role);

#endif
