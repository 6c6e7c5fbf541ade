/* Which entry a full shard gives up. A policy orders the entries in queues, under the shard's lock.
 */
#ifndef TANDEM_LOCAL_POLICY_H
#define TANDEM_LOCAL_POLICY_H

#include "local/ghosts.h"
#include "local/table.h"

#define TANDEM_QUEUES 3

typedef struct tandem_queue {
    uint32_t newest, oldest;
    size_t count, weight;
} tandem_queue;

/* What the default policy has learnt from evicting. All zeros until the first eviction. */
typedef struct tandem_history {
    tandem_ghosts turned_away;           /* keys that may yet earn a place in the main queue */
    tandem_ghosts trial_edge, main_edge; /* keys that a slightly larger part would still hold */
    double trial_share;
    size_t travel; /* of the main queue, since `tick` last advanced */
    unsigned tick;
    bool has_evicted;
} tandem_history;

/* All that a policy may look at and change. */
typedef struct tandem_ranking {
    tandem_table *table;
    tandem_queue queues[TANDEM_QUEUES];
    size_t count, weight;
    size_t max_count; /* 0 if only bytes bound it */
    tandem_history history;
} tandem_ranking;

typedef struct tandem_policy {
    const char *name;
    /* Queues an entry that has just been put in the table. */
    void (*admit)(tandem_ranking *ranking, uint32_t slot, uint64_t hash);
    /* Notes a hit. NULL if the entry's count of uses is enough, so that a hit needs no lock. */
    void (*touch)(tandem_ranking *ranking, uint32_t slot);
    /* Chooses the entry to evict, of at least one. */
    uint32_t (*choose)(tandem_ranking *ranking);
    /* Hears that an entry is about to go: evicted, or else expired or invalidated. May be NULL. */
    void (*farewell)(tandem_ranking *ranking, tandem_entry *entry, uint64_t hash, bool evicted);
} tandem_policy;

extern const tandem_policy tandem_policy_default, tandem_policy_lru;

/* NULL if there is none of that name. */
const tandem_policy *tandem_policy_named(const char *name);

/* Empties the queues, for entries that are to be in `table`. */
void tandem_ranking_reset(tandem_ranking *ranking, tandem_table *table);
void tandem_ranking_push(tandem_ranking *ranking, unsigned queue, uint32_t slot);
void tandem_ranking_unlink(tandem_ranking *ranking, uint32_t slot);

/* Makes a queued entry the newest of `queue`. */
void tandem_ranking_move(tandem_ranking *ranking, unsigned queue, uint32_t slot);

void tandem_history_forget(tandem_history *history);

static inline size_t tandem_history_cost(const tandem_history *history) {
    return tandem_ghosts_cost(&history->turned_away) + tandem_ghosts_cost(&history->trial_edge) +
           tandem_ghosts_cost(&history->main_edge);
}

#endif
