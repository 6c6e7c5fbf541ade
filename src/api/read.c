/* Reading one key, blocking. */
#include "api/read.h"

#include "api/check.h"
#include "api/hit.h"
#include "api/sample.h"
#include "engine/read.h"

/* What must be undone however a read ends: a loader may throw, or its thread be cancelled. */
typedef struct call {
    tandem_read read;
    tandem_caller caller;
} call;

static void end_call(call *ended) {
    tandem_hold_cancellation();
    tandem_loading_end(&ended->caller.loading, TANDEM_CANCELLED);
    tandem_read_free(&ended->read);
    tandem_caller_end(&ended->caller);
}

static tandem_verdict run(tandem_cache *cache, const tandem_request *request, tandem_bytes key,
                          const tandem_supplier *supplier) {
    TANDEM_UNCANCELLABLE;
    __attribute__((cleanup(end_call))) call made;
    tandem_read *read = &made.read;
    tandem_read_init(read, tandem_engine_of(cache), request, key);
    tandem_caller_begin(&made.caller, &read->op, supplier);
    tandem_need need;
    while ((need = tandem_runtime_run(&cache->core->runtime, &read->op)) == TANDEM_NEED_LOAD &&
           supplier->one) {
        made.caller.loading =
            tandem_loading_begin(cache->core, read->load, &read->load, 1, supplier->span);
        tandem_enter_loader(read->load, &cancel_state);
        read->status = supplier->one(read->load, supplier->context);
        cancel_state = tandem_leave_loader(&made.caller, read->load, read->status);
    }
    return need == TANDEM_NEED_NOTHING ? read->verdict
                                       : (tandem_verdict){.status = tandem_interrupted()};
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
    bool is_sampled = tandem_sample_read(tandem_engine_of(cache), request, supplier->options);
    request->has_glanced = !request->outer;
    if (request->outer ||
        !tandem_glance(tandem_engine_of(cache), request, key, NULL, tandem_now_ms(), &verdict))
        verdict = run(cache, request, key, supplier);
    if (is_sampled) tandem_want_verifying(&verdict, &request->ask);
    if (!verdict.wants_refresh) return verdict;
    if (supplier->options->retain && !request->ask.verifies) {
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
    TANDEM_SCOPED_TRACE trace = tandem_trace_begin(cache, loader ? "get_or_load" : "get", &key, 1);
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
        verdict = read_and_refresh(cache, &request, key,
                                   &(tandem_supplier){loader, NULL, context, &full, trace.span});
    return tandem_end_read(&trace, verdict, value, full.info);
}

/* Compiled apart, a hit with no options keeps more in registers, and is a twentieth quicker. */
TANDEM_ALWAYS_INLINE tandem_status try_hit(tandem_cache *cache, tandem_bytes key,
                                           const tandem_options *options, tandem_buffer *value) {
    return options ? tandem_try_hit(cache, key, options, value)
                   : tandem_try_hit(cache, key, NULL, value);
}

tandem_status tandem_get_or_load(tandem_cache *cache, tandem_bytes key,
                                 const tandem_options *options, tandem_loader loader, void *context,
                                 tandem_buffer *value) {
    if (TANDEM_UNLIKELY(!loader)) {
        if (value) value->size = 0;
        return tandem_fail(TANDEM_INVALID, "loader is NULL");
    }
    tandem_status status = try_hit(cache, key, options, value);
    return status != TANDEM_MISS ? status
                                 : read_slowly(cache, key, options, loader, context, value);
}

tandem_status tandem_get(tandem_cache *cache, tandem_bytes key, const tandem_options *options,
                         tandem_buffer *value) {
    tandem_status status = try_hit(cache, key, options, value);
    return status != TANDEM_MISS ? status : read_slowly(cache, key, options, NULL, NULL, value);
}

/* One that `passes` leaves a read that is sampled to the call that will follow. */
static __attribute__((noinline)) tandem_status peek_slowly(tandem_cache *cache, tandem_bytes key,
                                                           const tandem_options *options,
                                                           tandem_buffer *value, bool passes) {
    if (!value) return tandem_check_pointer(value, "value");
    tandem_trace trace = tandem_trace_begin(cache, "peek", &key, 1);
    tandem_options full;
    tandem_request request = {.peeks = true, .value = value};
    tandem_verdict verdict = {tandem_check_read(cache, options, &full, &request), TANDEM_NO_INFO,
                              false};
    if (verdict.status == TANDEM_OK) verdict.status = tandem_check_name(key, "key");
    if (verdict.status != TANDEM_OK) return tandem_end_read(&trace, verdict, value, full.info);
    tandem_engine *engine = tandem_engine_of(cache);
    if (request.outer || (passes && tandem_sample_is_due(engine)) ||
        !tandem_glance(engine, &request, key, NULL, tandem_now_ms(), &verdict))
        verdict.status = TANDEM_MISS;
    else
        tandem_sample_count(engine);
    return tandem_end_read(&trace, verdict, value, full.info);
}

tandem_status tandem_peek(tandem_cache *cache, tandem_bytes key, const tandem_options *options,
                          tandem_buffer *value) {
    tandem_status status = tandem_try_hit(cache, key, options, value);
    return status != TANDEM_MISS ? status : peek_slowly(cache, key, options, value, false);
}

tandem_status tandem_peek_or_pass(tandem_cache *cache, tandem_bytes key,
                                  const tandem_options *options, tandem_buffer *value) {
    tandem_status status = tandem_try_hit(cache, key, options, value);
    return status != TANDEM_MISS ? status : peek_slowly(cache, key, options, value, true);
}
