/* What the supervisor and its workers tell each other. It is shared memory, and the history follows
 * it. The supervisor writes the plain fields before it starts any worker. */
#ifndef TANDEM_TESTS_TORTURE_BOARD_H
#define TANDEM_TESTS_TORTURE_BOARD_H

#include "torture/history.h"

enum { WORKER_COUNT = 4, MAX_SERVERS = 6, MAX_OPERATIONS = 48 };

/* Only the bus tells the second of invalidations. The third limits loads, refreshes early and
 * allows outage_staleness_ms. */
enum { WORKER_WITHOUT_L1, WORKER_THAT_ONLY_READS, WORKER_THAT_SHIELDS, WORKER_WITH_REPLICAS };

enum { INSERTED_ROWS = 1 << 14 };

/* The statistics that the report adds up. */
#define TOTALS(X)                                                                                  \
    X(local_hits)                                                                                  \
    X(redis_hits)                                                                                  \
    X(shared_hits)                                                                                 \
    X(stale_hits)                                                                                  \
    X(filtered)                                                                                    \
    X(refreshes)                                                                                   \
    X(overloads)                                                                                   \
    X(loads)                                                                                       \
    X(fills)                                                                                       \
    X(lease_waits)                                                                                 \
    X(wait_timeouts) X(invalidations_queued) X(redis_errors) X(breaker_opens) X(sessions)

typedef enum { TRAP_UNSET, LOADER_WANTED, GUARD_WANTED, TRAP_SPRUNG } trap_state;

typedef struct worker_post {
    int proxy_ports[MAX_SERVERS]; /* its own way to each server */
    _Atomic int64_t healthy_ns;   /* when it was last seen subscribed, with nothing queued */
    _Atomic trap_state trap;      /* a caught thread waits until this changes */
    atomic_bool forks;            /* it keeps a forked child at work while this is set */
    atomic_bool has_child;
} worker_post;

typedef struct board {
    char url[160];
    int server_ports[MAX_SERVERS];
    uint64_t seed, rate, threads;
    bool plain;

    /* The database: the important rows' versions, and the latest rows to be inserted. */
    _Atomic uint32_t versions[KEY_COUNT];
    _Atomic event_id inserted[INSERTED_ROWS];
    _Atomic uint32_t insert_count;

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
