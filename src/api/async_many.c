/* Batches that never block. */
#include "api/async.h"
#include "api/check.h"
#include "api/hit.h"
#include "api/read.h"

static void on_let_go(tandem_op *op) {
    tandem_call *call = TANDEM_OWNER(op, tandem_call, many.op);
    tandem_many *many = &call->many;
    call->needs_load = op->driver.need != TANDEM_NEED_NOTHING;
    if (!call->needs_load) {
        tandem_builder_free(&call->due);
        call->due = tandem_many_take_due(many, &call->kept.ask);
        tandem_call_conclude(
            call, (tandem_verdict){many->status, TANDEM_NO_INFO, call->due.buffer.size != 0});
        tandem_call_end_read(call);
    } else if (op->driver.cancelled) {
        tandem_call_give_up(call);
    }
    tandem_call_return(call);
}

static void begin(tandem_call *call, tandem_order order) {
    order.request.ask = call->kept.ask;
    order.refreshes_later = true;
    tandem_many_init(&call->many, &call->async->core->runtime.engine, &order);
    call->has_read = true;
    call->many.op.destroy = on_let_go;
    tandem_loop_adopt(call->async->loop, &call->many.op);
}

void tandem_call_begin_batch_refresh(tandem_call *call) {
    begin(call, (tandem_order){.request = {.loads = true, .refreshes = true},
                               .keys = (const void *)call->due.buffer.data,
                               .count = call->due.buffer.size / sizeof(tandem_bytes)});
}

/* Only the keys that are still to be read are copied, and not those that will be refused. */
static tandem_bytes *copy_keys(const tandem_order *order) {
    tandem_bytes *wanted = calloc(order->count, sizeof *wanted);
    for (size_t i = 0; wanted && i < order->count; i++)
        if (order->statuses[i] == TANDEM_MISS && tandem_is_plain_key(order->keys[i]))
            wanted[i] = order->keys[i];
    tandem_bytes *copies = wanted ? tandem_copy_strings(wanted, order->count) : NULL;
    free(wanted);
    return copies;
}

static tandem_status start(tandem_async *async, tandem_cache *cache, tandem_order order,
                           const tandem_options *options, void *context, tandem_call **started) {
    tandem_options full;
    tandem_status status = tandem_begin_order(cache, options, &full, &order);
    if (status != TANDEM_MISS) return status;
    status = tandem_async_check(async, cache->core);
    if (status != TANDEM_OK) return tandem_abandon_order(&order, status);
    tandem_call *call = tandem_call_create(async, context);
    if (call) call->keys = copy_keys(&order);
    if (!call || !call->keys || !tandem_ask_keep(&call->kept, cache, &order.request.ask)) {
        if (call) tandem_call_discard(call);
        return tandem_abandon_order(&order, tandem_no_memory());
    }
    const tandem_bytes *keys = order.keys;
    order.keys = call->keys;
    begin(call, order);
    tandem_refuse_bad_keys(&call->many, keys);
    *started = call;
    tandem_call_send(call, &call->many.op);
    return TANDEM_PENDING;
}

static tandem_status read_many(tandem_async *async, tandem_cache *cache, tandem_order order,
                               const tandem_options *options, void *context,
                               tandem_call **started) {
    tandem_trace trace = tandem_trace_order(cache, &order);
    tandem_call *call = NULL;
    tandem_status status = start(async, cache, order, options, context, &call);
    if (started) *started = call;
    if (!call) return tandem_trace_end(&trace, status, TANDEM_FROM_NOWHERE);
    call->trace = trace;
    return status;
}

tandem_status tandem_async_get_many(tandem_async *async, tandem_cache *cache,
                                    const tandem_bytes *keys, size_t count,
                                    const tandem_options *options, tandem_buffer *values,
                                    tandem_status *statuses, void *context, tandem_call **call) {
    tandem_order order = {.keys = keys, .count = count, .values = values, .statuses = statuses};
    return read_many(async, cache, order, options, context, call);
}

tandem_status tandem_async_get_many_or_load(tandem_async *async, tandem_cache *cache,
                                            const tandem_bytes *keys, size_t count,
                                            const tandem_options *options, tandem_buffer *values,
                                            tandem_status *statuses, void *context,
                                            tandem_call **call) {
    tandem_order order = {.request.loads = true,
                          .keys = keys,
                          .count = count,
                          .values = values,
                          .statuses = statuses};
    return read_many(async, cache, order, options, context, call);
}
