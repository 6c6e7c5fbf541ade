/* Follows every key on every instance, as an L1 with no bound would: for telling why misses happen,
 * and for looking ahead.
 *
 * A bounded ledger that fills up keeps half of its keys, chosen by hash, and counts each for two
 * (as in Waldspurger et al., "Efficient MRC construction with SHARDS", FAST 2015). */
#ifndef TANDEM_LAB_LEDGER_H
#define TANDEM_LAB_LEDGER_H

#include "lab/feed.h"

typedef struct tandem_trail {
    uint64_t id;    /* never 0, which is a free slot */
    uint64_t epoch; /* in which it was stored, or a tag was invalidated; 0 once a key is dropped */
    uint64_t note;  /* the ledger's user's; 0 at first */
} tandem_trail;

typedef struct tandem_trails {
    tandem_trail *slots;
    size_t count, mask;
} tandem_trails;

/* Start it zeroed. */
typedef struct tandem_ledger {
    tandem_trails keys, tags;
    uint64_t kills, cleared_epoch; /* the epoch is 1 more than the kills of tags and clears */
    unsigned halvings;
    bool forgot_tags; /* there were too many to remember */
    bool failed;      /* memory ran out */
} tandem_ledger;

/* The misses of an L1 with no bound, in at most 64 MiB. */
typedef struct tandem_census {
    tandem_ledger ledger;
    uint64_t misses[TANDEM_CAUSES];
    uint64_t keys, bytes; /* that would be stored, over all instances */
} tandem_census;

/* What follows one read. */
typedef struct tandem_link {
    uint32_t next;   /* the number of the next read that its value could answer; 0 if none */
    uint32_t gap_ms; /* until then, or less */
    uint32_t key;    /* its key on its instance, numbered from 0 */
} tandem_link;

typedef struct tandem_future {
    tandem_ledger ledger;
    tandem_link *links;
    size_t count, capacity;
    uint32_t key_count;
} tandem_future;

/* These are false if memory ran out. */
bool tandem_census_take(tandem_census *census, const tandem_plan *plan, uint32_t instances,
                        const tandem_parcel *parcel);
bool tandem_future_extend(tandem_future *future, uint32_t instances, const tandem_batch *batch);

void tandem_ledger_free(tandem_ledger *ledger);

#endif
