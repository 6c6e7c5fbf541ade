/* The statements by which a worker finds rows, claims them, and takes over a dead worker's. */
#ifndef TANDEM_FEEDS_OUTBOX_CLAIM_H
#define TANDEM_FEEDS_OUTBOX_CLAIM_H

#include "feeds/outbox/table.h"

/* The first four are the queues, in the order in which they are served. */
typedef enum tandem_state {
    TANDEM_STATE_RETRY,
    TANDEM_STATE_PENDING,
    TANDEM_STATE_GATED,
    TANDEM_STATE_PURGE,
    TANDEM_STATE_CLAIMED,
    TANDEM_STATE_DEAD,
    TANDEM_STATES,
    TANDEM_QUEUES = TANDEM_STATE_CLAIMED
} tandem_state;

extern const char *const tandem_state_names[TANDEM_STATES];

/* The table at one moment. */
typedef struct tandem_look {
    int64_t now_us;
    int64_t due_us[TANDEM_STATES]; /* the earliest in each state; INT64_MAX if it has no rows */
    /* Every committed row of the cache's that was ready before this time has been acknowledged. */
    int64_t horizon_us;
} tandem_look;

/* Only reads. It also refuses a format that has become too new. */
tandem_status tandem_outbox_look(tandem_table *table, tandem_look *look);

/* A place in a queue. Finished rows linger in the index while any old snapshot is open, so in a
 * backlog each claim starts where the last one ended. Rows commit out of order, so it is only a
 * hint: the worker soon starts from the front again. */
typedef struct tandem_place {
    int64_t due_us, id;
} tandem_place;

#define TANDEM_FRONT ((tandem_place){INT64_MIN + 1, 0})

typedef struct tandem_claim {
    tandem_state queue;
    int64_t token; /* never used before */
    int64_t limit, lease_us;
    int64_t horizon_us; /* for the gated queue */
    tandem_place place; /* moved on by the claim */
    bool has_more;      /* set by the claim */
} tandem_claim;

/* Leaves the rows that it won in `table->rows`, as {row} and then the time. */
tandem_status tandem_outbox_claim(tandem_table *table, tandem_claim *claim);

/* Makes rows due at once whose lease has expired or, if `token` is not 0, that it holds instead.
 * It adds how many to `*count`. */
tandem_status tandem_outbox_recover(tandem_table *table, int64_t token, uint64_t *count);

#endif
