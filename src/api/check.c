#include "api/check.h"

#include <inttypes.h>

tandem_status tandem_check_pointer(const void *pointer, const char *what) {
    return pointer ? TANDEM_OK : tandem_fail(TANDEM_INVALID, "%s is NULL", what);
}

tandem_status tandem_check_bytes(tandem_bytes bytes, size_t limit, const char *what) {
    if (bytes.size > limit)
        return tandem_fail(TANDEM_LIMIT, "%s is %zu bytes; the limit is %zu", what, bytes.size,
                           limit);
    return bytes.size ? tandem_check_pointer(bytes.data, what) : TANDEM_OK;
}

tandem_status tandem_check_range(int64_t value, int64_t least, int64_t most, const char *what) {
    if (value >= least && value <= most) return TANDEM_OK;
    return tandem_fail(TANDEM_INVALID, "%s is %" PRId64 "; it must be from %" PRId64 " to %" PRId64,
                       what, value, least, most);
}

tandem_status tandem_check_struct(const void *given, void *full, size_t oldest_size,
                                  const char *initializer) {
    size_t size = *(const size_t *)given, full_size = *(size_t *)full;
    if (size < oldest_size || size > full_size)
        return tandem_fail(TANDEM_INVALID,
                           "a struct has the size %zu: start from %s, of a tandem.h no newer than "
                           "this library (" TANDEM_VERSION ")",
                           size, initializer);
    memcpy(full, given, size);
    return TANDEM_OK;
}

static tandem_status check_tags(const tandem_bytes *tags, size_t count) {
    if (count > TANDEM_MAX_TAGS)
        return tandem_fail(TANDEM_LIMIT, "tag_count is %zu; the limit is %d tags", count,
                           TANDEM_MAX_TAGS);
    if (count && !tags) return tandem_check_pointer(tags, "tags");
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; i < count && status == TANDEM_OK; i++)
        status = tandem_check_name(tags[i], "tag");
    return status;
}

tandem_status tandem_check_options(const tandem_cache *cache, const tandem_options *options,
                                   tandem_ask *ask) {
    const tandem_settings *settings = &tandem_engine_of(cache)->settings;
    *ask = (tandem_ask){
        .scope = &cache->scope, .schema = settings->schema, .ttl_ms = settings->ttl_ms};
    if (!options) return TANDEM_OK;
    tandem_options full = TANDEM_OPTIONS_INIT;
    tandem_status status = tandem_check_struct(options, &full, sizeof full, "TANDEM_OPTIONS_INIT");
    if (status == TANDEM_OK) status = check_tags(full.tags, full.tag_count);
    if (status == TANDEM_OK)
        status = tandem_check_range(full.ttl_ms, 0, TANDEM_MAX_TIME_MS, "ttl_ms");
    if (status == TANDEM_OK) status = tandem_check_range(full.schema, 0, UINT32_MAX, "schema");
    ask->tags = full.tags;
    ask->tag_count = full.tag_count;
    ask->fresh = full.fresh;
    if (full.ttl_ms) ask->ttl_ms = (uint64_t)full.ttl_ms;
    if (full.schema) ask->schema = (uint32_t)full.schema;
    return status;
}
