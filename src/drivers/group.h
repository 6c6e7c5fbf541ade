/* Runs several operations together on the calling thread, their commands sharing round trips. */
#ifndef TANDEM_DRIVERS_GROUP_H
#define TANDEM_DRIVERS_GROUP_H

#include "drivers/blocking.h"
#include "drivers/runtime.h"

typedef struct tandem_group {
    tandem_runtime *runtime;
    tandem_sleeper sleeper;
    tandem_op *running, *loading; /* lists, in the order added */
    /* Called as each ends, while tandem_last_error() is still its own. */
    void (*ended)(struct tandem_group *group, tandem_op *op);
} tandem_group;

void tandem_group_add(tandem_group *group, tandem_op *op);

/* Runs them until none can go on without a loader, and gives the list, by `driver.next`, of those
 * that need one: the next call takes it to have run. It waits for others only when there are none,
 * so two groups never wait for each other. NULL once all have ended. */
tandem_op *tandem_group_run(tandem_group *group);

#endif
