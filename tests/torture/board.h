/* What the supervisor and its workers tell each other. It is shared memory, and the history follows
 * it. The supervisor writes the plain fields before it starts any worker. */
#ifndef TANDEM_TESTS_TORTURE_BOARD_H
#define TANDEM_TESTS_TORTURE_BOARD_H

#include "torture/history.h"

enum { WORKER_COUNT = 4, MAX_SERVERS = 6, MAX_OPERATIONS = 48 };

/* The first has no L1. The second never writes, so only the bus tells it of invalidations. */
enum { WORKER_WITHOUT_L1, WORKER_THAT_ONLY_READS };

/* The statistics that the report adds up. */
#define TOTALS(X)                                                                                  \
    X(local_hits)                                                                                  \
    X(redis_hits)                                                                                  \
    X(shared_hits)                                                                                 \
    X(loads)                                                                                       \
    X(fills)                                                                                       \
    X(lease_waits)                                                                                 \
    X(wait_timeouts) X(invalidations_queued) X(redis_errors) X(breaker_opens) X(sessions)

typedef enum { LOADERS_RUN, LOADER_WANTED, LOADER_CAUGHT } loader_trap;

typedef struct worker_post {
    int proxy_ports[MAX_SERVERS]; /* its own way to each server */
    _Atomic int64_t healthy_ns;   /* when it was last seen subscribed, with nothing queued */
    _Atomic loader_trap trap;     /* a caught loader waits until this changes */
    atomic_bool forks;            /* it keeps a forked child at work while this is set */
    atomic_bool has_child;
} worker_post;

typedef struct board {
    char url[160];
    int server_ports[MAX_SERVERS];
    uint64_t seed, rate, threads;
    bool plain;

    _Atomic uint64_t round; /* each has its own mix of operations */
    atomic_bool stops;
    worker_post posts[WORKER_COUNT];
    _Atomic uint64_t operation_counts[MAX_OPERATIONS];
#define TOTAL_FIELD(name) _Atomic uint64_t name;
    TOTALS(TOTAL_FIELD)
#undef TOTAL_FIELD
} board;

static inline history *history_of(board *shared) { return (history *)(shared + 1); }

static inline uint64_t operations_done(const board *shared) {
    uint64_t count = 0;
    for (size_t i = 0; i < MAX_OPERATIONS; i++) count += shared->operation_counts[i];
    return count;
}

#endif
