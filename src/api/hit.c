/* The L1 hit of a cache that locks, captures, verifies or traces. See hit.h. */
#include "api/hit.h"

#include "api/sample.h"

/* Apart, because what is `cold` to its callers would be compiled for size. */
static __attribute__((noinline, hot)) tandem_status look(tandem_engine *engine,
                                                         const tandem_query *query,
                                                         tandem_buffer *value) {
    tandem_thread *thread = tandem_this_thread;
    if (engine->local.hits_lock || query->place.hash < engine->settings.tap.sampled_below)
        return tandem_tapped_get(engine, query, tandem_latest_now_ms(&thread->clock), value, NULL,
                                 NULL);
    return tandem_local_try_get(&engine->local, thread, query, TANDEM_CHEAP_NOW, value);
}

tandem_status tandem_hit_diverted(tandem_engine *engine, const tandem_mark *scope, tandem_bytes key,
                                  uint64_t hash, const tandem_bytes *tags, size_t tag_count,
                                  uint32_t schema, bool is_alone, tandem_buffer *value) {
    tandem_query query = {{scope, key, hash}, tags, tag_count, schema};
    if (!is_alone || !engine->settings.diverts_hits) return look(engine, &query, value);
    if (TANDEM_OWNER(engine, tandem_core, runtime.engine)->tracer.begin ||
        tandem_sample_is_due(engine))
        return TANDEM_MISS;
    tandem_status status = look(engine, &query, value);
    if (status != TANDEM_MISS) tandem_sample_count(engine);
    return status;
}
