#include "engine/glance.h"

#include "engine/keep.h"
#include "engine/load.h"
#include "engine/sieve.h"
#include "engine/tap.h"

typedef struct looker {
    const tandem_engine *engine;
    const tandem_request *request;
    tandem_load *dependent;
    uint64_t now_ms;
    tandem_verdict *verdict;
} looker;

/* Past the time for plain hits: near or after its value's end, or after local_ttl in an outage. */
static bool accept_lapsed(const looker *reader, const tandem_sighting *entry, uint64_t grace_ms) {
    tandem_details *details = entry->details;
    uint64_t now_ms = reader->now_ms;
    if (!details || reader->request->peeks || now_ms >= details->kept_until_ms ||
        now_ms >= details->local_until_ms + grace_ms ||
        now_ms >= details->ends_ms + (reader->dependent ? 0 : reader->request->ask.stale_ttl_ms))
        return false;
    bool is_due = entry->expires_ms < details->local_until_ms || now_ms >= details->ends_ms;
    if (is_due && now_ms >= details->next_refresh_ms && reader->request->loads &&
        !reader->request->ask.no_store && !reader->dependent) {
        details->next_refresh_ms = now_ms + TANDEM_REFRESH_INTERVAL_MS;
        reader->verdict->wants_refresh = true;
    }
    return true;
}

static bool accept_entry(void *context, const tandem_sighting *entry) {
    const looker *reader = context;
    uint64_t now_ms = reader->now_ms, version = entry->details ? entry->details->version : 0;
    uint64_t grace_ms = entry->vouched ? 0 : reader->engine->settings.outage_staleness_ms;
    if (version < reader->request->ask.min_version || now_ms >= entry->proven_until_ms + grace_ms ||
        (now_ms >= entry->expires_ms && !accept_lapsed(reader, entry, grace_ms)))
        return false;
    reader->verdict->info = tandem_info_of(TANDEM_FROM_LOCAL, now_ms - entry->made_ms, version,
                                           entry->details && now_ms >= entry->details->ends_ms);
    if (reader->dependent)
        tandem_load_inherit_marks(reader->dependent, entry->marks, entry->mark_count);
    return true;
}

static tandem_status look_in_l1(tandem_engine *engine, looker *reader, tandem_bytes key) {
    tandem_query query = tandem_query_of(engine, &reader->request->ask, key);
    tandem_status status = tandem_tapped_get(engine, &query, reader->now_ms, reader->request->value,
                                             accept_entry, reader);
    if (status == TANDEM_NO_MEMORY) return tandem_no_memory();
    if (status == TANDEM_MISS) return status;
    tandem_count(&engine->report, local_hits);
    if (reader->verdict->info.expired) tandem_count(&engine->report, stale_hits);
    return status;
}

bool tandem_glance(tandem_engine *engine, const tandem_request *request, tandem_bytes key,
                   tandem_load *dependent, uint64_t now_ms, tandem_verdict *verdict) {
    const tandem_ask *ask = &request->ask;
    *verdict = (tandem_verdict){.status = TANDEM_MISS, .info = TANDEM_NO_INFO};
    /* Without Redis nothing here is stale, so even a fresh read may use it. */
    if ((ask->fresh && engine->settings.has_redis) || ask->bypass || request->refreshes)
        return false;
    if (!ask->skip_local)
        verdict->status =
            look_in_l1(engine, &(looker){engine, request, dependent, now_ms, verdict}, key);
    if (verdict->status == TANDEM_MISS && ask->sieve && !ask->min_version &&
        tandem_sieve_denies(ask->sieve, key, now_ms)) {
        tandem_count(&engine->report, filtered);
        verdict->status = TANDEM_NOT_FOUND;
        verdict->info.source = TANDEM_FROM_FILTER;
    }
    return verdict->status != TANDEM_MISS;
}
