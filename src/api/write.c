/* Invalidating and setting. */
#include "engine/write.h"
#include "api/check.h"
#include "engine/scope.h"

/* `ask` is NULL unless `value` is to be stored. */
static tandem_status run(tandem_cache *cache, tandem_name_parts name, const tandem_ask *ask,
                         tandem_bytes value) {
    TANDEM_UNCANCELLABLE;
    tandem_write write;
    tandem_write_init(&write, tandem_engine_of(cache));
    tandem_write_add(&write, name);
    tandem_write_store(&write, ask, value);
    tandem_runtime_run(&cache->core->runtime, &write.op);
    tandem_write_free(&write);
    return write.status;
}

static tandem_status invalidate(tandem_cache *cache, tandem_name_parts name) {
    return run(cache, name, NULL, (tandem_bytes){NULL, 0});
}

tandem_status tandem_invalidate(tandem_cache *cache, tandem_bytes key) {
    if (!cache) return tandem_check_pointer(cache, "cache");
    tandem_status status = tandem_check_name(key, "key");
    return status == TANDEM_OK ? invalidate(cache, tandem_key_parts(&cache->scope, key)) : status;
}

tandem_status tandem_invalidate_tag(tandem_cache *cache, tandem_bytes tag) {
    if (!cache) return tandem_check_pointer(cache, "cache");
    tandem_status status = tandem_check_name(tag, "tag");
    return status == TANDEM_OK ? invalidate(cache, tandem_tag_parts(tag)) : status;
}

tandem_status tandem_clear(tandem_cache *cache) {
    if (!cache) return tandem_check_pointer(cache, "cache");
    return invalidate(cache, tandem_scope_parts(&cache->scope));
}

static tandem_status check_stored(const tandem_cache *cache, tandem_bytes value,
                                  const tandem_options *options, tandem_ask *ask) {
    tandem_status status = tandem_check_bytes(value, TANDEM_MAX_VALUE_SIZE, "value");
    return status == TANDEM_OK ? tandem_check_options(cache, options, ask) : status;
}

tandem_status tandem_set(tandem_cache *cache, tandem_bytes key, tandem_bytes value,
                         const tandem_options *options) {
    if (!cache) return tandem_check_pointer(cache, "cache");
    tandem_status status = tandem_check_name(key, "key");
    if (status != TANDEM_OK) return status;
    tandem_count(&tandem_engine_of(cache)->report, sets);
    tandem_name_parts name = tandem_key_parts(&cache->scope, key);
    tandem_ask ask;
    if (check_stored(cache, value, options, &ask) == TANDEM_OK)
        return run(cache, name, &ask, value);
    invalidate(cache, name);
    return check_stored(cache, value, options, &ask); /* again, for its message */
}
