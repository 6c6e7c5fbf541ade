/* Runs several operations as parts of one, their commands sharing its round trips. */
#ifndef TANDEM_ENGINE_GROUP_H
#define TANDEM_ENGINE_GROUP_H

#include "engine/op.h"

typedef struct tandem_group {
    tandem_op *whole;
    /* Called as each ends, while tandem_last_error() is still its own. It may add others. */
    void (*ended)(struct tandem_group *group, tandem_op *op);
    tandem_op *running, *loading; /* lists by `driver.next`, in the order added */
    tandem_need need;
} tandem_group;

void tandem_group_add(tandem_group *group, tandem_op *op);

/* Takes the last need to have been met, and gives the next. TANDEM_NEED_LOAD is for all those in
 * `loading`, and comes when no others can go on. It comes before any wait, so two groups never wait
 * for each other. */
tandem_need tandem_group_step(tandem_group *group, uint64_t now_ms);

#endif
