/* Answers a judge's questions about a finished history, each by a binary search. */
#ifndef TANDEM_TESTS_TORTURE_INDEX_H
#define TANDEM_TESTS_TORTURE_INDEX_H

#include "torture/history.h"

/* An event, filed from `time_ns` on. Of all that are filed by then, the highest rank is found. */
typedef struct entry {
    int64_t time_ns, rank_ns;
    const event *what;
} entry;

/* Each has a list for each instance and name. Those shared by all are filed under 0. */
typedef enum {
    ACKNOWLEDGED,  /* by name: invalidations, from when they bind others; ranked by their call.
                    * Their repeats too, ranked by when they were due */
    RETURNED,      /* by instance and name: the same, from their return */
    INVALIDATING,  /* by name: the same, from their call; ranked by their end */
    FOUND_NOTHING, /* by key: loads, from their beginning and ranked by it */
    FAILING,       /* by instance and key: the reads whose loaders failed, ranked by their end */
    DISTURBED,     /* faults and trouble, ranked by their end. By instance too, for its trouble */
    UNAWARE,       /* by instance: failovers, ranked by when it learned of them */
    FLUSHED,       /* by instance: flushes, with times negated, to find the first after a moment */
    LOSSY,         /* server faults, ranked by their end */
    GUARDED,       /* by key: guards, ranked by their end */
    SHORT_LIVED,   /* by key: loads of values that soon expire, ranked by their end */
    VERSIONED,     /* by key: acknowledged writes that state a version, ranked by it */
    TABLE_COUNT
} table;

typedef struct history_index {
    const history *past;
    struct timeline *timelines;
    uint64_t queued_count;      /* invalidations that were queued, then acknowledged */
    uint64_t postponed_count;   /* acknowledged before the instance had learned of a failover */
    int64_t longest_unaware_ns; /* from when a failover was ordered */
} history_index;

history_index index_build(const history *past);
void index_free(history_index *index);

/* The highest-ranked entry filed before `time_ns`. With none, `what` is NULL and the rank is 0. */
entry index_find(const history_index *index, table which, unsigned instance, unsigned name,
                 int64_t time_ns);

/* When an invalidation or an insert begins to bind other instances. NEVER if it does not. */
int64_t binding_time(const history_index *index, const event *call);

/* The time by which one must be binding for a read to be held to it, if `bound_ns` as a rule. Until
 * the reader has learned of a failover, only what was acknowledged before that binds it. */
int64_t allow_for_failover(const history_index *index, const event *read, int64_t bound_ns);

/* The load or set that made what `read` gave; NULL if it gave nothing, or nothing made it. "Not
 * found" is put down to the latest load that could have said so. */
const event *origin_of(const history_index *index, const event *read);

/* The highest-ranked entry for any name that covers what `read` got from `origin`. */
entry index_find_covering(const history_index *index, table which, unsigned instance,
                          const event *read, const event *origin, int64_t time_ns);

#endif
