/* Opening, flushing and closing handles. */
#include "api/check.h"
#include "api/process.h"
#include "api/tape.h"
#include "engine/later.h"
#include "engine/scope.h"

enum { SHORTEST_CLOSE_MS = 1000, LONGEST_CLOSE_MS = 5000, TIMEOUTS_PER_CLOSE = 4 };

enum { CAPTURE_CLOSE_MS = 2000 };

const char *tandem_version(void) { return TANDEM_VERSION; }

static void destroy_core(tandem_core *core) {
    tandem_tape_close(core->tape);
    tandem_runtime_destroy(&core->runtime);
    free(core->name);
    free(core);
}

/* It is known to fork() before it has threads or connections. */
static tandem_status start_core(tandem_core *core, const tandem_config *config,
                                tandem_settings *settings) {
    uint64_t patience_ms = (uint64_t)config->redis_timeout_ms * TIMEOUTS_PER_CLOSE;
    core->close_timeout_ms =
        tandem_min(tandem_max(patience_ms, SHORTEST_CLOSE_MS), LONGEST_CLOSE_MS);
    core->handles = 1;
    core->runtime.read_stats = tandem_runtime_stats;
    if (config->tracer) core->tracer = *config->tracer;
    core->name = strdup(config->name);
    if (!core->name) return tandem_no_memory();
    tandem_status status = tandem_tape_open(config, &core->runtime.engine, settings, &core->tape);
    if (status == TANDEM_OK) status = tandem_runtime_init(&core->runtime, config, *settings);
    if (status == TANDEM_OK) status = tandem_tape_start(core->tape);
    if (status == TANDEM_OK) status = tandem_process_add(core);
    if (status != TANDEM_OK) return status;
    status = tandem_runtime_start(&core->runtime, true);
    if (status != TANDEM_OK) tandem_process_remove(core);
    return status;
}

tandem_status tandem_open_as(const tandem_config *config, bool is_passive, tandem_cache **cache) {
    if (!cache) return tandem_check_pointer(cache, "cache");
    *cache = NULL;
    tandem_config full;
    tandem_settings settings;
    tandem_status status = tandem_check_config(config, &full, &settings);
    if (status != TANDEM_OK) return status;

    TANDEM_UNCANCELLABLE;
    tandem_cache *opened = calloc(1, sizeof *opened);
    if (opened) opened->core = tandem_calloc_lines(sizeof *opened->core);
    if (opened && opened->core) opened->core->runtime.is_passive = is_passive;
    status =
        opened && opened->core ? start_core(opened->core, &full, &settings) : tandem_no_memory();
    if (status == TANDEM_OK) {
        opened->references = 1;
        *cache = opened;
    } else if (opened) {
        if (opened->core) destroy_core(opened->core);
        free(opened);
    }
    return status;
}

tandem_status tandem_open(const tandem_config *config, tandem_cache **cache) {
    return tandem_open_as(config, false, cache);
}

tandem_status tandem_namespace(tandem_cache *parent, tandem_bytes name, tandem_cache **view) {
    if (!view) return tandem_check_pointer(view, "view");
    *view = NULL;
    if (!parent) return tandem_check_pointer(parent, "parent");
    tandem_status status = tandem_check_name(name, "namespace");
    if (status != TANDEM_OK) return status;
    tandem_cache *opened = calloc(1, sizeof *opened);
    if (!opened) return tandem_no_memory();

    status = tandem_scope_open(tandem_engine_of(parent), &parent->scope, name, &opened->scope);
    if (status != TANDEM_OK) {
        tandem_scope_close(tandem_engine_of(parent), &opened->scope);
        free(opened);
        return status;
    }
    opened->core = tandem_core_retain(parent->core);
    opened->references = 1;
    *view = opened;
    return TANDEM_OK;
}

tandem_status tandem_flush(tandem_cache *cache, int64_t timeout_ms) {
    if (!cache) return tandem_check_pointer(cache, "cache");
    tandem_status status = tandem_check_range(timeout_ms, 0, TANDEM_MAX_TIME_MS, "timeout_ms");
    if (status != TANDEM_OK) return status;
    TANDEM_UNCANCELLABLE;
    tandem_runtime *runtime = &cache->core->runtime;
    uint64_t deadline_ms = tandem_now_ms() + (uint64_t)timeout_ms;
    tandem_runtime_start(runtime, false);
    bool is_flushed = tandem_runtime_flush(runtime, deadline_ms);
    tandem_tape_flush(cache->core->tape, deadline_ms);
    if (is_flushed) return TANDEM_OK;
    return tandem_fail(TANDEM_TIMEOUT, "after timeout_ms, %s still pending",
                       runtime->engine.queue.length ? "invalidations are" : "fills are");
}

/* A child that has never used Redis has only its parent's queue, which the parent will send. */
static tandem_status flush_to_redis(tandem_core *core, uint64_t since_ms) {
    tandem_runtime *runtime = &core->runtime;
    if (!runtime->workers) return TANDEM_OK;
    tandem_later_hand_over(&runtime->engine, tandem_now_ms());
    tandem_runtime_flush(runtime, since_ms + core->close_timeout_ms);
    size_t left = runtime->engine.queue.length;
    if (left)
        tandem_explain(
            "%zu queued invalidations are lost: Redis could not be reached before closing", left);
    else if (tandem_later_waits(&runtime->engine))
        tandem_explain("repeats of invalidations are lost: Redis did not take them before closing");
    else
        return TANDEM_OK;
    tandem_log(&runtime->engine.report, TANDEM_LOG_ERROR, "%s", tandem_last_error());
    return TANDEM_UNAVAILABLE;
}

tandem_status tandem_core_flush(tandem_core *core, uint64_t since_ms) {
    tandem_status status = flush_to_redis(core, since_ms);
    tandem_tape_flush(core->tape, tandem_now_ms() + CAPTURE_CLOSE_MS);
    return status;
}

static tandem_status close_core(tandem_core *core) {
    tandem_status status = tandem_core_flush(core, tandem_now_ms());
    tandem_process_remove(core);
    tandem_runtime_stop(&core->runtime);
    destroy_core(core);
    return status;
}

static void *release_elsewhere(void *core) {
    tandem_core_release(core);
    return NULL;
}

/* The last hold is kept while refreshes end, since their loaders may open and close handles. One of
 * those cannot wait for itself, so it passes the hold to a thread that can. */
tandem_status tandem_core_release(tandem_core *core) {
    size_t handles = core->handles;
    while (handles > 1)
        if (atomic_compare_exchange_weak(&core->handles, &handles, handles - 1)) return TANDEM_OK;
    TANDEM_UNCANCELLABLE;
    if (tandem_runtime_drain(&core->runtime)) return --core->handles ? TANDEM_OK : close_core(core);
    pthread_t thread;
    tandem_status status = tandem_spawn(&thread, "tandem-close", release_elsewhere, core);
    if (status == TANDEM_OK) pthread_detach(thread);
    return status;
}

void tandem_cache_release(tandem_cache *cache) {
    if (--cache->references) return;
    tandem_scope_close(tandem_engine_of(cache), &cache->scope);
    free(cache);
}

/* While other handles remain, the queue goes on being retried, and nothing is lost yet. */
tandem_status tandem_close(tandem_cache *cache) {
    if (!cache) return TANDEM_OK;
    tandem_core *core = cache->core;
    bool is_view = cache->scope.depth != 0;
    tandem_cache_release(cache);
    if (is_view || core->handles == 1) return tandem_core_release(core);
    TANDEM_UNCANCELLABLE;
    tandem_runtime_drain(&core->runtime);
    tandem_runtime_flush(&core->runtime, tandem_now_ms() + core->close_timeout_ms);
    return tandem_core_release(core);
}
