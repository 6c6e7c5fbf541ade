/* The L1 hit of a cache that verifies or traces. See hit.h. */
#include "api/hit.h"

#include "api/sample.h"

/* A traced read takes the long way, as does one that is sampled or has no countdown yet. */
tandem_status tandem_hit_watched(tandem_engine *engine, const tandem_query *query, uint64_t now_ms,
                                 bool is_alone, tandem_buffer *value) {
    _Atomic uint64_t *countdown = tandem_sample_countdown(engine);
    uint64_t left = atomic_load_explicit(countdown, memory_order_relaxed);
    if (is_alone && (left <= 1 || TANDEM_OWNER(engine, tandem_core, runtime.engine)->tracer.begin))
        return TANDEM_MISS;
    tandem_status status =
        engine->local.hits_lock || query->place.hash < engine->settings.tap.sampled_below
            ? tandem_tapped_get(engine, query, now_ms, value, NULL, NULL)
            : tandem_local_try_get(&engine->local, tandem_this_thread, query, now_ms, value);
    if (is_alone && status != TANDEM_MISS)
        atomic_store_explicit(countdown, left - 1, memory_order_relaxed);
    return status;
}
