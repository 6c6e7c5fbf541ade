#include "engine/recent.h"

enum {
    MILESTONE_EVERY_MS = TANDEM_TICK_MS - 10,
    MILESTONES = TANDEM_LONGEST_LAG_MS / MILESTONE_EVERY_MS + 2,
    MOST_POSITIONS = 16,
};

/* By `at_ms`, the journal had reached `position` and `session` had begun. */
typedef struct milestone {
    uint64_t at_ms, position, session;
} milestone;

struct tandem_milestones {
    milestone next; /* read in one tick, and dated by the next */
    size_t count;
    milestone ring[MILESTONES];
};

void tandem_recent_mark(tandem_engine *engine, uint64_t now_ms) {
    if (!engine->settings.replica_lag_ms) return;
    pthread_mutex_lock(&engine->journal.lock);
    if (!engine->milestones) engine->milestones = calloc(1, sizeof *engine->milestones);
    struct tandem_milestones *all = engine->milestones;
    if (all && now_ms >= all->next.at_ms + MILESTONE_EVERY_MS) {
        all->next.at_ms = now_ms;
        all->ring[all->count++ % MILESTONES] = all->next;
        all->next = (milestone){now_ms, engine->applied, engine->session.id};
    }
    pthread_mutex_unlock(&engine->journal.lock);
}

void tandem_recent_begin(tandem_load *load) {
    tandem_engine *engine = load->claim.engine;
    if (engine->settings.has_redis && !load->start.session) return;
    pthread_mutex_lock(&engine->journal.lock);
    const struct tandem_milestones *all = engine->milestones;
    for (size_t age = 1; all && age <= tandem_min(all->count, MILESTONES); age++) {
        const milestone *then = &all->ring[(all->count - age) % MILESTONES];
        if (then->at_ms + engine->settings.replica_lag_ms >= load->start.began_ms) continue;
        load->lag.known = then->session == load->start.session;
        load->lag.since = then->position;
        break;
    }
    pthread_mutex_unlock(&engine->journal.lock);
}

/* What the value inherits was read through the cache, not from a replica; but a tag may be both. */
static bool collect(tandem_load *load, size_t first, tandem_stamps *positions) {
    const tandem_claim *claim = &load->claim;
    tandem_engine *engine = claim->engine;
    tandem_span span = tandem_journal_since(&engine->journal, load->lag.since);
    bool known = first || tandem_journal_positions(&engine->journal, span, claim->hash, positions);
    for (size_t i = first; known && i < claim->stamps.count; i++) {
        tandem_bytes name = tandem_stamps_name(&claim->stamps, i);
        if (i >= claim->declared && tandem_name_kind(name) != TANDEM_KIND_TAG) continue;
        known = tandem_journal_positions(&engine->journal, span, tandem_name_hash(engine, name),
                                         positions) &&
                positions->count <= MOST_POSITIONS;
    }
    return known && !tandem_stamps_failed(positions);
}

tandem_db_route tandem_recent_route(tandem_load *load) {
    tandem_stamps *positions = &load->lag.positions;
    tandem_stamps_free(positions);
    pthread_mutex_lock(&load->claim.lock);
    bool known = load->lag.known && !load->unstorable && collect(load, 0, positions);
    load->lag.routed = known ? load->claim.stamps.count : 0;
    pthread_mutex_unlock(&load->claim.lock);
    if (known) return positions->count ? TANDEM_USE_CAUGHT_UP : TANDEM_USE_REPLICA;
    tandem_stamps_free(positions);
    return TANDEM_USE_PRIMARY;
}

bool tandem_recent_misled(tandem_load *load) {
    size_t told = load->lag.positions.count;
    return load->lag.routed && (!collect(load, load->lag.routed, &load->lag.positions) ||
                                load->lag.positions.count > told);
}
