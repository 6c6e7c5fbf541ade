/* The blocking writes. */
#include "api/check.h"
#include "api/edit.h"

tandem_status tandem_invalidate_many(tandem_cache *cache, tandem_target *targets, size_t count,
                                     const tandem_options *options) {
    if (!cache) return tandem_check_pointer(cache, "cache");
    tandem_edit edit;
    tandem_edit_init(&edit, cache->core);
    tandem_edit_targets(&edit, cache, targets, count, options);
    return tandem_edit_run(&edit, cache->core);
}

static tandem_status invalidate(tandem_cache *cache, tandem_target_kind kind, tandem_bytes name) {
    return tandem_invalidate_many(cache, &(tandem_target){.kind = kind, .name = name}, 1, NULL);
}

tandem_status tandem_invalidate(tandem_cache *cache, tandem_bytes key) {
    return invalidate(cache, TANDEM_TARGET_KEY, key);
}

tandem_status tandem_invalidate_tag(tandem_cache *cache, tandem_bytes tag) {
    return invalidate(cache, TANDEM_TARGET_TAG, tag);
}

tandem_status tandem_clear(tandem_cache *cache) {
    return invalidate(cache, TANDEM_TARGET_ALL, tandem_str(""));
}

tandem_status tandem_set(tandem_cache *cache, tandem_bytes key, tandem_bytes value,
                         const tandem_options *options) {
    if (!cache) return tandem_check_pointer(cache, "cache");
    tandem_edit edit;
    tandem_edit_init(&edit, cache->core);
    tandem_edit_set(&edit, cache, key, value, options);
    return tandem_edit_run(&edit, cache->core);
}

tandem_status tandem_write_begin(tandem_cache *cache, tandem_bytes key, tandem_guard **guard) {
    if (!guard) return tandem_check_pointer(guard, "guard");
    *guard = NULL;
    if (!cache) return tandem_check_pointer(cache, "cache");
    tandem_edit edit;
    tandem_edit_init(&edit, cache->core);
    tandem_edit_begin_guard(&edit, cache, key, guard);
    return tandem_edit_run(&edit, cache->core);
}

tandem_status tandem_write_end(tandem_guard *guard, const tandem_options *options) {
    if (!guard) return tandem_check_pointer(guard, "guard");
    tandem_core *core = guard->core;
    tandem_edit edit;
    tandem_edit_init(&edit, core);
    tandem_edit_end_guard(&edit, guard, options);
    tandem_status status = tandem_edit_run(&edit, core);
    tandem_status closed = tandem_core_release(core);
    return closed == TANDEM_OK ? status : closed;
}
