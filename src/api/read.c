/* Reading one key, blocking. */
#include "api/read.h"

#include "api/check.h"
#include "api/hit.h"
#include "drivers/blocking.h"
#include "engine/read.h"

/* What must be undone however a read ends: a loader may throw, or its thread be cancelled. */
typedef struct call {
    tandem_read read;
    tandem_sleeper sleeper;
    tandem_thread *thread;
    tandem_load *running; /* on that thread before */
} call;

static void end_call(call *ended) {
    tandem_hold_cancellation();
    ended->thread->load = ended->running;
    tandem_read_free(&ended->read);
    tandem_sleeper_destroy(&ended->sleeper);
}

static tandem_verdict run(tandem_cache *cache, const tandem_request *request, tandem_bytes key,
                          const tandem_supplier *supplier) {
    tandem_thread *thread = tandem_thread_get();
    if (!thread) return (tandem_verdict){.status = tandem_no_memory()};
    TANDEM_UNCANCELLABLE;
    __attribute__((cleanup(end_call))) call made;
    made.sleeper = (tandem_sleeper)TANDEM_SLEEPER_INIT;
    made.thread = thread;
    made.running = thread->load;
    tandem_read_init(&made.read, tandem_engine_of(cache), request, key);
    tandem_sleeper_adopt(&made.sleeper, &made.read.op);

    while (tandem_runtime_run(&cache->core->runtime, &made.read.op) == TANDEM_NEED_LOAD &&
           supplier->one) {
        thread->load = made.read.load;
        tandem_explain("%s", "");
        tandem_restore_cancellation(&cancel_state);
        made.read.status = supplier->one(made.read.load, supplier->context);
        cancel_state = tandem_hold_cancellation();
        tandem_load_note_error(made.read.load, made.read.status);
    }
    return made.read.verdict;
}

void tandem_refresh_one(tandem_cache *cache, const tandem_ask *ask, tandem_bytes key,
                        const tandem_supplier *supplier) {
    tandem_buffer value = {0};
    run(cache, &(tandem_request){.ask = *ask, .loads = true, .refreshes = true, .value = &value},
        key, supplier);
    tandem_buffer_free(&value);
}

/* If a refresh here comes to nothing, the expired value is still in the buffer. */
static tandem_verdict read_and_refresh(tandem_cache *cache, tandem_request *request,
                                       tandem_bytes key, const tandem_supplier *supplier) {
    tandem_verdict verdict;
    if (request->outer ||
        !tandem_glance(tandem_engine_of(cache), request, key, NULL, tandem_now_ms(), &verdict))
        verdict = run(cache, request, key, supplier);
    if (!verdict.wants_refresh) return verdict;
    if (supplier->retain) {
        tandem_refresh_later(cache, &request->ask, &key, 1, supplier);
        return verdict;
    }
    request->refreshes = true;
    tandem_verdict renewed = run(cache, request, key, supplier);
    return renewed.status == TANDEM_OK || renewed.status == TANDEM_NOT_FOUND ? renewed : verdict;
}

static __attribute__((noinline)) tandem_status read_slowly(tandem_cache *cache, tandem_bytes key,
                                                           const tandem_options *options,
                                                           tandem_loader loader, void *context,
                                                           tandem_buffer *value) {
    if (!value) return tandem_check_pointer(value, "value");
    tandem_options full;
    tandem_request request = {.loads = loader != NULL, .value = value};
    tandem_verdict verdict = {.status = tandem_check_read(cache, options, &full, &request)};
    if (verdict.status == TANDEM_OK) verdict.status = tandem_check_name(key, "key");
    /* The key may be the value of an earlier read, in the buffer that this one will write. */
    char copy[TANDEM_MAX_KEY_SIZE];
    if (verdict.status == TANDEM_OK && key.size &&
        (uintptr_t)key.data - (uintptr_t)value->data < value->capacity)
        key.data = memcpy(copy, key.data, key.size);
    if (verdict.status == TANDEM_OK)
        verdict =
            read_and_refresh(cache, &request, key,
                             &(tandem_supplier){loader, NULL, context, full.retain, full.release});
    return tandem_report_verdict(verdict, value, full.info);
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
