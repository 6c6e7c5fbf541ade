/* Limits how many loaders run at once, and how often one starts. Those that must wait stand in
 * line.
 *
 * Locks: `lock` guards all of it, and only `wake` is called under it. */
#ifndef TANDEM_ENGINE_LIMIT_H
#define TANDEM_ENGINE_LIMIT_H

#include "base/sync.h"
#include "engine/op.h"

/* In the first two, 0 is no limit. */
typedef struct tandem_limits {
    uint64_t running, per_second, waiting;
} tandem_limits;

typedef struct tandem_turn {
    tandem_op *op;
    bool waits, runs;
    unsigned forks;
    struct tandem_turn *prev, *next;
} tandem_turn;

typedef struct tandem_limiter {
    pthread_mutex_t lock;
    tandem_limits limits;
    uint64_t running;
    _Atomic uint64_t waiting;
    uint64_t paid_until_ns; /* the loads so far use up the rate until then */
    tandem_turn *line;
    unsigned forks;
} tandem_limiter;

/* Also in a forked child, which forgets every turn. */
void tandem_limiter_init(tandem_limiter *limiter, tandem_limits limits);
void tandem_limiter_destroy(tandem_limiter *limiter);

/* TANDEM_OK if the loader may run; TANDEM_PENDING if the operation is to wait and then ask again;
 * otherwise TANDEM_OVERLOADED. A loader inside another is `nested`: making it wait could deadlock,
 * so it only counts towards the rate. */
tandem_status tandem_limiter_ask(tandem_limiter *limiter, tandem_turn *turn, bool nested,
                                 uint64_t deadline_ms, uint64_t now_ms);

/* Ends a turn, or a wait for one, if there is either. */
void tandem_limiter_leave(tandem_limiter *limiter, tandem_turn *turn);

#endif
