/* The default policy, after S3-FIFO (Yang et al., "FIFO queues are all you need for cache
 * eviction", SOSP 2023). A hit only counts a use, so it needs no lock.
 *
 * A new key passes through a small probation, and reaches the main queue only if it is used there
 * or comes back soon after leaving: so a scan cannot displace the main queue. Uses in the first
 * half of probation do not count, since a burst of them says little about the future. */
#include "local/policy.h"

enum { ARRIVALS, PROBATION, MAIN };
enum { PROBATION_PERCENT = 10, GHOST_PERCENT = 90 };

static size_t size_of(const tandem_ranking *ranking, unsigned queue) {
    return ranking->max_count ? ranking->queues[queue].count : ranking->queues[queue].weight;
}

static size_t probation_share(const tandem_ranking *ranking) {
    return (ranking->max_count ? ranking->count : ranking->weight) * PROBATION_PERCENT / 100;
}

static void requeue(tandem_ranking *ranking, unsigned queue, uint32_t slot, unsigned uses) {
    tandem_entry_set_uses(tandem_table_at(ranking->table, slot), uses);
    tandem_ranking_move(ranking, queue, slot);
}

static void admit(tandem_ranking *ranking, uint32_t slot, uint64_t hash) {
    bool trusted = !ranking->has_evicted || tandem_ghosts_take(&ranking->ghosts, hash);
    tandem_ranking_push(ranking, trusted ? MAIN : ARRIVALS, slot);
    const tandem_queue *arrivals = &ranking->queues[ARRIVALS];
    while (size_of(ranking, ARRIVALS) > probation_share(ranking) / 2)
        requeue(ranking, PROBATION, arrivals->oldest, 0);
}

static uint32_t choose(tandem_ranking *ranking) {
    const tandem_queue *queues = ranking->queues;
    ranking->has_evicted = true;
    /* Readers may count uses as fast as they are taken away, so the search has an end. */
    for (size_t patience = ranking->count * (TANDEM_MAX_USES + 1);; patience--) {
        size_t on_trial = size_of(ranking, ARRIVALS) + size_of(ranking, PROBATION);
        unsigned queue = MAIN;
        if (on_trial > probation_share(ranking) || !queues[MAIN].weight)
            queue = queues[PROBATION].weight ? PROBATION : ARRIVALS;
        uint32_t slot = queues[queue].oldest;
        unsigned uses = tandem_entry_shape(tandem_table_at(ranking->table, slot)).uses;
        if (!uses || !patience) return slot;
        requeue(ranking, MAIN, slot, queue == MAIN ? uses - 1 : 0);
    }
}

/* A key in use that expires or is invalidated is remembered too, or it would be on probation again
 * after each reload. */
static void farewell(tandem_ranking *ranking, tandem_entry *entry, uint64_t hash, bool evicted) {
    unsigned queue = entry->queue, uses = tandem_entry_shape(entry).uses;
    bool worth_a_ghost = evicted ? queue != MAIN : uses > 0;
    if (!worth_a_ghost || !ranking->has_evicted) return;
    if (evicted) tandem_ghosts_fit(&ranking->ghosts, ranking->count * GHOST_PERCENT / 100);
    tandem_ghosts_add(&ranking->ghosts, hash);
}

const tandem_policy tandem_policy_default = {
    .name = "default", .admit = admit, .choose = choose, .farewell = farewell};
