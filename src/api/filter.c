/* Filters, and their builds. */
#include "api/check.h"
#include "api/edit.h"
#include "engine/build.h"
#include "engine/download.h"

#include <tandem/filter.h>

struct tandem_build {
    tandem_filter filter; /* its own hold on the same one */
    tandem_building building;
    bool is_spoiled;
};

/* One that fails is tried again in the background. */
static void download(const tandem_filter *filter) {
    tandem_runtime *runtime = &filter->core->runtime;
    tandem_op *op = runtime->has_client ? tandem_download_create(filter->sieve) : NULL;
    if (!op) return;
    tandem_runtime_run(runtime, op);
    op->destroy(op);
}

/* It needs a session of its own, and a download within that. */
static bool is_new_child(const tandem_filter *filter) { return !filter->core->runtime.workers; }

static void release(const tandem_filter *filter) {
    tandem_sieve_release(filter->sieve);
    tandem_core_release(filter->core);
}

tandem_status tandem_filter_open(tandem_cache *cache, tandem_filter **filter) {
    if (!filter) return tandem_check_pointer(filter, "filter");
    *filter = NULL;
    if (!cache) return tandem_check_pointer(cache, "cache");
    TANDEM_UNCANCELLABLE;
    tandem_filter *opened = malloc(sizeof *opened);
    if (opened)
        opened->sieve =
            tandem_sieve_open(tandem_engine_of(cache), tandem_scope_path(&cache->scope));
    if (!opened || !opened->sieve) {
        free(opened);
        return tandem_no_memory();
    }
    opened->core = tandem_core_retain(cache->core);
    if (is_new_child(opened) || !tandem_sieve_ready(opened->sieve, tandem_now_ms()))
        download(opened);
    *filter = opened;
    return TANDEM_OK;
}

void tandem_filter_close(tandem_filter *filter) {
    if (filter) release(filter);
    free(filter);
}

bool tandem_filter_ready(tandem_filter *filter) {
    if (!filter) return false;
    TANDEM_UNCANCELLABLE;
    if (is_new_child(filter)) download(filter);
    return tandem_sieve_ready(filter->sieve, tandem_now_ms());
}

tandem_status tandem_filter_add(tandem_cache *cache, const tandem_bytes *keys, size_t count) {
    if (!cache) return tandem_check_pointer(cache, "cache");
    tandem_edit edit;
    tandem_edit_init(&edit, cache->core);
    tandem_edit_new_keys(&edit, cache, keys, count);
    return tandem_edit_run(&edit, cache->core);
}

static tandem_status run(tandem_build *build) {
    TANDEM_UNCANCELLABLE;
    tandem_runtime_run(&build->filter.core->runtime, &build->building.op);
    return build->building.status;
}

tandem_status tandem_build_begin(tandem_filter *filter, int64_t capacity, double error_rate,
                                 tandem_build **build) {
    if (!build) return tandem_check_pointer(build, "build");
    *build = NULL;
    if (!filter) return tandem_check_pointer(filter, "filter");
    if (!(error_rate > 0 && error_rate < 1))
        return tandem_fail(TANDEM_INVALID, "error_rate must be above 0 and below 1");
    tandem_status status = tandem_check_range(capacity, 0, INT64_MAX, "capacity");
    if (status != TANDEM_OK) return status;
    tandem_build *begun = calloc(1, sizeof *begun);
    if (!begun) return tandem_no_memory();
    tandem_sieve_retain(filter->sieve);
    begun->filter = (tandem_filter){tandem_core_retain(filter->core), filter->sieve};
    begun->building.sieve = filter->sieve;
    tandem_building_begin(&begun->building);
    status = tandem_bloom_create(&begun->building.bloom, (uint64_t)capacity, error_rate);
    if (status == TANDEM_OK) status = run(begun);
    if (status == TANDEM_OK)
        *build = begun;
    else
        tandem_build_abandon(begun);
    return status;
}

tandem_status tandem_build_put(tandem_build *build, tandem_bytes key) {
    if (!build) return tandem_check_pointer(build, "build");
    tandem_status status = tandem_check_name(key, "key");
    if (status == TANDEM_OK) tandem_bloom_put(&build->building.bloom, tandem_bloom_hash(key));
    build->is_spoiled |= status != TANDEM_OK;
    return status;
}

/* If the announcement has to be queued, the others only fetch it later. */
static void announce(const tandem_filter *filter) {
    TANDEM_UNCANCELLABLE;
    tandem_edit edit;
    tandem_edit_init(&edit, filter->core);
    tandem_write_add(&edit.write,
                     (tandem_name_parts){.kind = TANDEM_KIND_BUILT,
                                         .path = tandem_builder_bytes(&filter->sieve->path)});
    tandem_edit_run(&edit, filter->core);
    download(filter);
}

tandem_status tandem_build_publish(tandem_build *build, int64_t ttl_ms) {
    if (!build) return tandem_check_pointer(build, "build");
    tandem_status status = build->is_spoiled
                               ? tandem_fail(TANDEM_INVALID, "a key could not be put in the build")
                               : tandem_check_range(ttl_ms, 1, TANDEM_MAX_TIME_MS, "ttl_ms");
    if (status == TANDEM_OK) {
        tandem_building_publish(&build->building, (uint64_t)ttl_ms);
        status = run(build);
    }
    if (status == TANDEM_OK) announce(&build->filter);
    tandem_build_abandon(build);
    return status;
}

void tandem_build_abandon(tandem_build *build) {
    if (!build) return;
    tandem_building_free(&build->building);
    release(&build->filter);
    free(build);
}
