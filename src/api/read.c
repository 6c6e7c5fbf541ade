/* The blocking reads. */
#include "engine/read.h"
#include "api/check.h"
#include "api/hit.h"
#include "drivers/blocking.h"

/* What must be undone however a read ends: a loader may throw, or its thread be cancelled. */
typedef struct call {
    tandem_read read;
    tandem_sleeper sleeper;
    tandem_thread *thread;
} call;

static void end_call(call *ended) {
    tandem_hold_cancellation();
    ended->thread->load = ended->read.request.outer;
    tandem_read_free(&ended->read);
    tandem_sleeper_destroy(&ended->sleeper);
}

static tandem_status run(tandem_cache *cache, tandem_request *request, tandem_bytes key,
                         tandem_loader loader, void *context) {
    tandem_thread *thread = tandem_thread_get();
    if (!thread) return tandem_no_memory();
    TANDEM_UNCANCELLABLE;
    __attribute__((cleanup(end_call))) call made;
    made.sleeper = (tandem_sleeper)TANDEM_SLEEPER_INIT;
    made.thread = thread;
    request->outer = thread->load;
    tandem_read_init(&made.read, tandem_engine_of(cache), request, key);
    tandem_sleeper_adopt(&made.sleeper, &made.read.op);

    while (tandem_runtime_run(&cache->core->runtime, &made.read.op) == TANDEM_NEED_LOAD && loader) {
        thread->load = made.read.load;
        tandem_explain("%s", "");
        tandem_restore_cancellation(&cancel_state);
        made.read.status = loader(made.read.load, context);
        cancel_state = tandem_hold_cancellation();
    }
    return made.read.status;
}

static __attribute__((noinline)) tandem_status read_slowly(tandem_cache *cache, tandem_bytes key,
                                                           const tandem_options *options,
                                                           tandem_loader loader, void *context,
                                                           tandem_buffer *value) {
    if (!value) return tandem_check_pointer(value, "value");
    tandem_request request = {.loads = loader != NULL, .value = value};
    tandem_status status =
        cache ? tandem_check_name(key, "key") : tandem_check_pointer(cache, "cache");
    if (status == TANDEM_OK) status = tandem_check_options(cache, options, &request.ask);
    if (status == TANDEM_OK) status = run(cache, &request, key, loader, context);
    if (status != TANDEM_OK) value->size = 0;
    return status;
}

tandem_status tandem_get_or_load(tandem_cache *cache, tandem_bytes key,
                                 const tandem_options *options, tandem_loader loader, void *context,
                                 tandem_buffer *value) {
    if (TANDEM_UNLIKELY(!loader)) {
        if (value) value->size = 0;
        return tandem_fail(TANDEM_INVALID, "loader is NULL");
    }
    tandem_status status = tandem_try_hit(cache, key, options, value);
    return status != TANDEM_MISS ? status
                                 : read_slowly(cache, key, options, loader, context, value);
}

tandem_status tandem_get(tandem_cache *cache, tandem_bytes key, const tandem_options *options,
                         tandem_buffer *value) {
    tandem_status status = tandem_try_hit(cache, key, options, value);
    return status != TANDEM_MISS ? status : read_slowly(cache, key, options, NULL, NULL, value);
}
