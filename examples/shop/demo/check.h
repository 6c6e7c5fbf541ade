/* Judges every read in the journal against the database's history. */
#ifndef DEMO_CHECK_H
#define DEMO_CHECK_H

#include "journal.h"

#define PROMISES(X)                                                                                \
    X(OWN_WRITES, "P2 the writer sees its own writes")                                             \
    X(BOUNDED_STALENESS, "P3 nothing is stale after max_staleness")                                \
    X(FRESH_ON_DEMAND, "P4 fresh reads see every write")                                           \
    X(REAL_VALUES, "Values are ones that the database held")

typedef enum demo_promise {
#define PROMISE_NAME(name, text) name,
    PROMISES(PROMISE_NAME)
#undef PROMISE_NAME
        PROMISE_COUNT
} demo_promise;

typedef struct demo_verdict {
    uint64_t checked[PROMISE_COUNT]; /**< Reads that the promise applies to. */
    uint64_t broken[PROMISE_COUNT];
    uint64_t stale_in_bound; /**< Reads that gave a dead value at a time when that is allowed. */
    uint64_t bad_reads;      /**< Reads that broke at least one promise. */
} demo_verdict;

demo_verdict check_reads(const demo_journal *journal, const char *db_path);

#endif
