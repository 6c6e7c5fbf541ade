/* Takes callers' batches to Redis. A few at once each use a connection of their own, which is
 * quickest. In a crowd they are pipelined by the loop, so that both ends make far fewer system
 * calls. */
#ifndef TANDEM_DRIVERS_FERRY_H
#define TANDEM_DRIVERS_FERRY_H

#include "drivers/loop.h"

typedef struct tandem_ferry {
    tandem_loop *loop;
    _Atomic size_t callers; /* whose batches are under way */
} tandem_ferry;

/* As tandem_client_run(), for a caller. */
void tandem_ferry_run(tandem_ferry *ferry, tandem_batch *batch);

#endif
