/* The default policy; docs/policy.md gives its reasons and its sources. A hit only counts a use, so
 * it needs no lock.
 *
 *     new key -> ARRIVALS -> PROBATION -> used there? -> MAIN, a clock that spends one use a lap
 *                \______ the trial ______/    \ no: a ghost, which may come back and earn MAIN
 *
 * The trial's share of the shard follows the traffic: a large one acts like LRU, and a small one
 * keeps what is used often. */
#include "local/policy.h"

enum { ARRIVALS, PROBATION, MAIN };

/* Each part keeps a little, so that it can still show that it deserves more. */
#define LEAST_SHARE 0.01
#define FIRST_TRIAL_SHARE 0.1
#define MOST_ARRIVALS_SHARE 0.1

enum {
    GHOSTS_PER_TWO_ENTRIES = 3, /* what 64 bytes of overhead an entry leave room for */
    ENTRIES_PER_EDGE_GHOST = 8,
    STEP = 2,            /* entries' worth of room that change sides at a near miss */
    TICKS_PER_LAP = 4,   /* a lap is as much entering the main queue as it holds */
    RECENT_TICKS = 3,    /* under a lap: an exchange with an equal gains nothing */
    MOST_CHALLENGED = 4, /* so that one returning key cannot age the whole main queue */
};

/* Sizes are in whatever bounds the shard. */
static size_t size_of(const tandem_ranking *ranking, size_t count, size_t weight) {
    return ranking->max_count ? count : weight;
}

static size_t queue_size(const tandem_ranking *ranking, unsigned queue) {
    return size_of(ranking, ranking->queues[queue].count, ranking->queues[queue].weight);
}

static size_t entry_size(const tandem_ranking *ranking, uint32_t slot) {
    return size_of(ranking, 1, tandem_entry_cost(tandem_table_at(ranking->table, slot)));
}

static size_t size_of_share(const tandem_ranking *ranking, double share) {
    return (size_t)(share * (double)size_of(ranking, ranking->count, ranking->weight));
}

/* Whether the trial is over its share by more than `margin`. */
static bool trial_exceeds(const tandem_ranking *ranking, size_t margin) {
    return queue_size(ranking, ARRIVALS) + queue_size(ranking, PROBATION) >
           size_of_share(ranking, ranking->history.trial_share) + margin;
}

static unsigned uses_of(const tandem_ranking *ranking, uint32_t slot) {
    return tandem_entry_shape(tandem_table_at(ranking->table, slot)).uses;
}

static void requeue(tandem_ranking *ranking, unsigned queue, uint32_t slot, unsigned uses) {
    tandem_entry_set_uses(tandem_table_at(ranking->table, slot), uses);
    tandem_ranking_move(ranking, queue, slot);
}

/* Ghosts are stamped with how far the main queue has moved, so entries need no times. */
static void move_to_main(tandem_ranking *ranking, uint32_t slot, unsigned uses) {
    tandem_history *history = &ranking->history;
    requeue(ranking, MAIN, slot, uses);
    history->travel += entry_size(ranking, slot);
    size_t tick_size = queue_size(ranking, MAIN) / TICKS_PER_LAP + 1;
    if (history->travel < tick_size) return;
    history->tick += (unsigned)(history->travel / tick_size);
    history->travel %= tick_size;
}

/* Whether a key that left at `stamp` has come back sooner than an entry of the main queue that has
 * been waiting for longer. In a loop none has, so the part of it that is held stays. */
static bool earns_main(tandem_ranking *ranking, unsigned stamp) {
    for (int challenged = 0; challenged < MOST_CHALLENGED; challenged++) {
        if ((ranking->history.tick - stamp) % TANDEM_GHOST_STAMPS >= RECENT_TICKS) return false;
        uint32_t oldest = ranking->queues[MAIN].oldest;
        if (oldest == TANDEM_NO_SLOT) return true;
        unsigned uses = uses_of(ranking, oldest);
        if (!uses) return true;
        move_to_main(ranking, oldest, uses - 1);
    }
    return false;
}

/* Gives the trial that many more entries' worth of the shard. */
static void grow_trial(tandem_ranking *ranking, double entries) {
    double share = ranking->history.trial_share + entries / (double)ranking->count;
    if (share < LEAST_SHARE) share = LEAST_SHARE;
    if (share > 1 - LEAST_SHARE) share = 1 - LEAST_SHARE;
    ranking->history.trial_share = share;
}

/* Learns from a key that has been here before, and promotes it if it has earned that. */
static void recall(tandem_ranking *ranking, uint32_t slot, uint64_t hash) {
    tandem_history *history = &ranking->history;
    unsigned stamp;
    if (!tandem_ghosts_take(&history->turned_away, hash, &stamp)) {
        if (tandem_ghosts_take(&history->main_edge, hash, NULL)) grow_trial(ranking, -STEP);
        return;
    }
    /* The trial is often one entry over its share; more is room that the main queue has lost. */
    bool has_room = trial_exceeds(ranking, 2 * entry_size(ranking, slot));
    if (has_room || earns_main(ranking, stamp)) move_to_main(ranking, slot, 0);
    if (tandem_ghosts_take(&history->trial_edge, hash, NULL)) grow_trial(ranking, STEP);
}

static void admit(tandem_ranking *ranking, uint32_t slot, uint64_t hash) {
    tandem_ranking_push(ranking, ranking->history.has_evicted ? ARRIVALS : MAIN, slot);
    if (!ranking->history.has_evicted) return;
    recall(ranking, slot, hash);

    /* Uses just after arriving are forgotten: a burst of them says little about the future. */
    size_t most = tandem_min(size_of_share(ranking, ranking->history.trial_share / 2),
                             size_of_share(ranking, MOST_ARRIVALS_SHARE));
    while (queue_size(ranking, ARRIVALS) > most)
        requeue(ranking, PROBATION, ranking->queues[ARRIVALS].oldest, 0);
}

static uint32_t choose(tandem_ranking *ranking) {
    const tandem_queue *queues = ranking->queues;
    if (!ranking->history.has_evicted) ranking->history.trial_share = FIRST_TRIAL_SHARE;
    ranking->history.has_evicted = true;
    /* Readers may count uses as fast as they are taken away, so the search has an end. */
    for (size_t patience = ranking->count * (TANDEM_MAX_USES + 1);; patience--) {
        unsigned queue = MAIN;
        if (trial_exceeds(ranking, 0)) queue = queues[PROBATION].count ? PROBATION : ARRIVALS;
        uint32_t slot = queues[queue].oldest;
        unsigned uses = uses_of(ranking, slot);
        if (!uses || !patience) return slot;
        move_to_main(ranking, slot, queue == MAIN ? uses - 1 : 0);
    }
}

/* The edges are compared, so they change size together. */
static void fit_ghosts(tandem_history *history, size_t count) {
    if (!tandem_ghosts_fit(&history->turned_away, count * GHOSTS_PER_TWO_ENTRIES / 2)) return;
    tandem_ghosts_fit(&history->trial_edge, count / ENTRIES_PER_EDGE_GHOST);
    tandem_ghosts_fit(&history->main_edge, count / ENTRIES_PER_EDGE_GHOST);
}

/* A key in use that expires or is invalidated is remembered too, or it would be on trial again
 * after each reload. */
static void farewell(tandem_ranking *ranking, tandem_entry *entry, uint64_t hash, bool evicted) {
    tandem_history *history = &ranking->history;
    if (evicted) {
        fit_ghosts(history, ranking->count);
        tandem_ghosts_add(entry->queue == MAIN ? &history->main_edge : &history->trial_edge, hash,
                          0);
    }
    unsigned queue = entry->queue, uses = tandem_entry_shape(entry).uses;
    if (evicted ? queue != MAIN : uses > 0)
        tandem_ghosts_add(&history->turned_away, hash, history->tick);
}

const tandem_policy tandem_policy_default = {
    .name = "default", .admit = admit, .choose = choose, .farewell = farewell};
