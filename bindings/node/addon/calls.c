/* Calls that are under way, and their events. */
#include "addon.h"

void call_kind(resource *entry) {
    call *self = (call *)entry;
    if (self->load) tandem_load_finish(self->load, TANDEM_CANCELLED);
    for (size_t i = 0; self->values && i < self->count; i++) tandem_buffer_free(&self->values[i]);
    free(self->values);
    free(self->statuses);
    free(self->infos);
    free(self->targets);
}

call *call_prepare(const frame *f) {
    addon *state = f->addon;
    if (!state->spare) state->spare = resource_create(state, call_kind, sizeof(call));
    return state->spare;
}

/* A batch that is answered at once is kept too, until its items have been taken. */
napi_value call_started(const frame *f, instance *owner, tandem_status status) {
    call *started = f->addon->spare;
    napi_value error = answer(f, status);
    f->addon->spare = NULL;
    f->addon->reply->id = started->base.id;
    if (error)
        resource_destroy(f->addon, &started->base);
    else
        resource_adopt(owner, &started->base);
    return error;
}

napi_value js_next(frame *f) {
    addon *state = f->addon;
    if (state->spent) resource_destroy(state, &state->spent->base);
    tandem_event event;
    state->reply->id = 0;
    if (!tandem_async_next(to_view(f, to_id(f, f->args[0]))->owner->async, &event)) return NULL;

    call *self = event.context;
    state->reply->id = self->base.id;
    state->reply->event = event.kind;
    state->reply->last = event.last;
    if (event.last) {
        self->base.pointer = NULL;
        state->spent = self;
    }
    if (event.kind == TANDEM_EVENT_LOAD) {
        self->load = event.load;
        self->loads = event.loads;
        self->load_count = event.load_count;
        napi_value count = NULL;
        napi_create_uint32(f->env, (uint32_t)event.load_count, &count);
        return count;
    }
    answer_info(f, &event.info);
    return event.status == TANDEM_OK && self->has_value
               ? answer_value(f, event.value, event.format)
               : answer_with(f, event.status, event.message);
}

napi_value js_item(frame *f) {
    const call *self = resource_find(f->addon, to_id(f, f->args[0]), call_kind);
    size_t i = to_id(f, f->args[1]);
    if (!self || i >= self->count) return answer_with(f, TANDEM_INVALID, "there is no such item");
    if (self->infos) answer_info(f, &self->infos[i]);
    tandem_status status = self->targets ? self->targets[i].status : self->statuses[i];
    if (self->targets || status != TANDEM_OK)
        return answer_with(f, status, tandem_status_text(status));
    const tandem_buffer *value = &self->values[i];
    return answer_value(f, (tandem_bytes){value->data, value->size}, value->format);
}

napi_value js_cancel(frame *f) {
    tandem_async_cancel(resource_pointer(f->addon, to_id(f, f->args[0]), call_kind));
    return NULL;
}
