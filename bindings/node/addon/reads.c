/* Reads. Each takes a view, what to read, the tags, the call whose load it is for, and whether it
 * has a loader. */
#include "addon.h"

enum { VIEW, KEYS, TAGS, OUTER, LOADS };

/* One large value should not hold its memory for good. */
enum { MOST_KEPT_BYTES = 1 << 20 };

static tandem_options read_options(frame *f) {
    tandem_options options = to_options(f, f->args[TAGS]);
    const call *outer = resource_find(f->addon, to_id(f, f->args[OUTER]), call_kind);
    if (outer) options.outer = outer->load;
    return options;
}

/* Asking takes a hit off the library's quickest path. */
static bool wants_info(const frame *f) {
    return f->addon->options->onInfo != 0 && is_given(f, f->args[TAGS]);
}

static napi_value answer_at_once(const frame *f, tandem_status status, const tandem_info *info) {
    tandem_buffer *hit = &f->addon->hit;
    if (info) answer_info(f, info);
    napi_value result = status == TANDEM_OK
                            ? answer_value(f, (tandem_bytes){hit->data, hit->size}, hit->format)
                            : answer(f, status);
    if (hit->capacity > MOST_KEPT_BYTES) tandem_buffer_free(hit);
    return result;
}

napi_value js_peek(frame *f) {
    tandem_info info = {0};
    tandem_options options = read_options(f);
    if (wants_info(f)) options.info = &info;
    tandem_status status = tandem_peek(to_view(f, to_id(f, f->args[VIEW]))->pointer,
                                       to_bytes(f, f->args[KEYS]), &options, &f->addon->hit);
    return answer_at_once(f, status, options.info);
}

napi_value js_read(frame *f) {
    call *next = call_prepare(f);
    if (!next) return answer_no_memory(f);
    const resource *view = to_view(f, to_id(f, f->args[VIEW]));
    tandem_info info = {0};
    tandem_options options = read_options(f);
    if (wants_info(f)) options.info = &info;
    tandem_call *started = NULL;
    tandem_status status = (to_id(f, f->args[LOADS]) ? tandem_async_get_or_load : tandem_async_get)(
        view->owner->async, view->pointer, to_bytes(f, f->args[KEYS]), &options, &f->addon->hit,
        next, &started);
    if (status != TANDEM_PENDING) return answer_at_once(f, status, options.info);
    next->base.pointer = started;
    next->has_value = true;
    return call_started(f, view->owner, status);
}

static bool allocate_items(call *batch, size_t count, bool with_infos) {
    batch->count = count;
    batch->values = calloc(count + 1, sizeof *batch->values);
    batch->statuses = calloc(count + 1, sizeof *batch->statuses);
    if (with_infos) batch->infos = calloc(count + 1, sizeof *batch->infos);
    return batch->values && batch->statuses && (batch->infos || !with_infos);
}

napi_value js_read_many(frame *f) {
    call *next = call_prepare(f);
    if (!next) return answer_no_memory(f);
    const resource *view = to_view(f, to_id(f, f->args[VIEW]));
    size_t count = 0;
    const tandem_bytes *keys = to_list(f, f->args[KEYS], &count);
    if (!allocate_items(next, count, wants_info(f))) {
        call_started(f, view->owner, TANDEM_NO_MEMORY);
        return answer_no_memory(f);
    }
    tandem_options options = read_options(f);
    options.info = next->infos;
    tandem_call *started = NULL;
    tandem_status status =
        (to_id(f, f->args[LOADS]) ? tandem_async_get_many_or_load : tandem_async_get_many)(
            view->owner->async, view->pointer, keys, count, &options, next->values, next->statuses,
            next, &started);
    next->base.pointer = started;
    return call_started(f, view->owner, status);
}
