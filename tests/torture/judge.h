/* Holds a finished history to the promises of docs/guarantees.md. */
#ifndef TANDEM_TESTS_TORTURE_JUDGE_H
#define TANDEM_TESTS_TORTURE_JUDGE_H

#include "torture/index.h"

typedef enum {
    P1,
    P2,
    P3,
    P4,
    P5,
    P6,
    VERSIONS,
    GUARDS,
    FILTER,
    REPEATS,
    REPLICAS,
    OUTAGES,
    LIMITS,
    INTEGRITY,
    PROMISE_COUNT
} promise;

enum { KEPT_VIOLATIONS = 3, CLOSE_CALL_MS = 10 };

typedef struct violation {
    const char *reason;
    const event *call;    /* a read, as a rule */
    const event *against; /* the invalidation that it ignored, or the load that it repeated */
} violation;

typedef struct tally {
    uint64_t judged;      /* the calls that could have broken the promise */
    uint64_t close_calls; /* those within CLOSE_CALL_MS of an invalidation's beginning to bind */
    uint64_t broken;
    violation kept[KEPT_VIOLATIONS]; /* the first of each burst */
    size_t kept_count;
} tally;

typedef struct verdict {
    history_index index;
    tally tallies[PROMISE_COUNT];
    uint64_t reads, stale_reads; /* stale: dead by an acknowledged invalidation, yet allowed */
    int64_t stalest_ns;
} verdict;

/* Free its index when done. */
verdict judge(const history *past);
uint64_t violation_count(const verdict *found);

/* ---- For the judge's parts ---- */

void convict(verdict *found, promise which, violation what);

/* staleness.c: P1 to P4, and what repeats, replicas and outage_staleness_ms make of them. */
void judge_staleness(verdict *found, const event *read);

/* limits.c: max_concurrent_loads and max_loads_per_second, over the whole history. */
void judge_limits(verdict *found);

/* one_load.c: P5, for two successive loads of one key, and for a read that loaded nothing. */
void judge_loads(verdict *found, const event *earlier, const event *later);
void judge_sharing(verdict *found, const event *read, const event *origin);

/* safeguards.c: row versions, write guards and the filter. */
void judge_version(verdict *found, const event *read, const event *origin);
void judge_guard(verdict *found, const event *read, const event *origin);
void judge_lookup(verdict *found, const event *lookup);

#endif
