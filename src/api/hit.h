/* The L1 hit, compiled into each public read. Anything unusual is left to the engine. */
#ifndef TANDEM_API_HIT_H
#define TANDEM_API_HIT_H

#include "api/cache.h"
#include "engine/apply.h"
#include "local/lookup.h"

/* False unless the options are valid, and let L1 answer. A tag that is too long matches none. */
TANDEM_ALWAYS_INLINE bool tandem_hit_options(const tandem_options *options, tandem_ask *ask) {
    if (options->size != sizeof *options || options->fresh ||
        (uint64_t)options->ttl_ms > TANDEM_MAX_TIME_MS || (uint64_t)options->schema > UINT32_MAX ||
        options->tag_count > (options->tags ? TANDEM_MAX_TAGS : 0))
        return false;
    ask->tags = options->tags;
    ask->tag_count = options->tag_count;
    if (options->schema) ask->schema = (uint32_t)options->schema;
    return true;
}

/* Takes the query by value, so that the caller's can stay in registers. */
__attribute__((noinline, cold, unused)) static tandem_status
tandem_hit_locked(tandem_engine *engine, tandem_query query, uint64_t now_ms,
                  tandem_buffer *value) {
    return tandem_local_get(&engine->local, &query, now_ms, value, NULL, NULL);
}

/* TANDEM_OK, TANDEM_NOT_FOUND, or TANDEM_MISS if the long way must be taken. */
TANDEM_ALWAYS_INLINE tandem_status tandem_try_hit(tandem_cache *cache, tandem_bytes key,
                                                  const tandem_options *options,
                                                  tandem_buffer *value) {
    tandem_thread *thread = tandem_this_thread;
    if (TANDEM_UNLIKELY(!thread || thread->load || !cache || !value || !key.data ||
                        key.size > TANDEM_MAX_KEY_SIZE))
        return TANDEM_MISS;
    tandem_engine *engine = tandem_engine_of(cache);
    tandem_ask ask = {.scope = &cache->scope, .schema = engine->settings.schema};
    if (options && !tandem_hit_options(options, &ask)) return TANDEM_MISS;

    tandem_query query = tandem_query_of(engine, &ask, key);
    tandem_status status =
        TANDEM_UNLIKELY(engine->local.hits_lock)
            ? tandem_hit_locked(engine, query, tandem_latest_now_ms(&thread->clock), value)
            : tandem_local_try_get(&engine->local, thread, &query, TANDEM_CHEAP_NOW, value);
    if (TANDEM_UNLIKELY(status != TANDEM_OK)) {
        if (status != TANDEM_NOT_FOUND) return TANDEM_MISS;
        value->size = 0;
    }
    tandem_count_hit(&engine->report, thread);
    return status;
}

#endif
