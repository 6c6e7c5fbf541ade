/* What a loader may do. Each takes a call whose load is handed out, and one key's index in it. */
#include "addon.h"

enum { CALL, INDEX, GIVEN, FORMAT };

static call *to_call(const frame *f) {
    return resource_find(f->addon, to_id(f, f->args[CALL]), call_kind);
}

/* With no index, the load that stands for all the keys. */
static tandem_load *to_load(const frame *f) {
    const call *self = to_call(f);
    if (!self || !self->load) return NULL;
    if (!is_given(f, f->args[INDEX])) return self->load;
    size_t index = to_id(f, f->args[INDEX]);
    return index < self->load_count ? self->loads[index] : NULL;
}

napi_value js_load_key(frame *f) { return from_bytes(f, tandem_load_key(to_load(f))); }

napi_value js_load_tag(frame *f) {
    return answer(f, tandem_load_add_tag(to_load(f), to_bytes(f, f->args[GIVEN])));
}

napi_value js_load_ttl(frame *f) {
    return answer(f, tandem_load_set_ttl(to_load(f), to_integer(f, f->args[GIVEN])));
}

napi_value js_load_version(frame *f) {
    return answer(f, tandem_load_set_version(to_load(f), to_integer(f, f->args[GIVEN])));
}

napi_value js_load_value(frame *f) {
    tandem_load *load = to_load(f);
    tandem_status status = tandem_load_set_format(load, (tandem_format)to_id(f, f->args[FORMAT]));
    if (status == TANDEM_OK) status = tandem_load_set_value(load, to_bytes(f, f->args[GIVEN]));
    return answer(f, status);
}

napi_value js_load_decline(frame *f) {
    tandem_load_decline(to_load(f));
    return NULL;
}

napi_value js_load_route(frame *f) {
    const tandem_bytes *positions = NULL;
    size_t count = 0;
    f->addon->reply->source = tandem_load_route(to_load(f), &positions, &count);
    napi_value list = NULL;
    napi_create_array(f->env, &list);
    for (uint32_t i = 0; i < count; i++)
        napi_set_element(f->env, list, i, from_bytes(f, positions[i]));
    return list;
}

napi_value js_load_fail(frame *f) {
    tandem_load_fail(to_load(f), to_bytes(f, f->args[GIVEN]).data);
    return NULL;
}

napi_value js_load_finish(frame *f) {
    call *self = to_call(f);
    if (!self || !self->load) return NULL;
    tandem_load_finish(self->load, (tandem_status)to_id(f, f->args[1]));
    self->load = NULL;
    return NULL;
}
