/* Writes. Each takes a view or a guard, the tags, a position, and then what is its own. */
#include "addon.h"

enum { SUBJECT, TAGS, POSITION, NAME, VALUE, FORMAT };

static tandem_options write_options(frame *f) {
    tandem_options options = to_options(f, f->args[TAGS]);
    if (is_given(f, f->args[POSITION])) options.position = to_bytes(f, f->args[POSITION]);
    return options;
}

napi_value js_set(frame *f) {
    call *next = call_prepare(f);
    if (!next) return answer_no_memory(f);
    const resource *view = to_view(f, to_id(f, f->args[SUBJECT]));
    tandem_options options = write_options(f);
    options.format = (tandem_format)to_id(f, f->args[FORMAT]);
    return call_started(f, view->owner,
                        tandem_async_set(view->owner->async, view->pointer,
                                         to_bytes(f, f->args[NAME]), to_bytes(f, f->args[VALUE]),
                                         &options, next));
}

/* The names come in one array, and the rest of each target in a Float64Array. */
static tandem_target *to_targets(frame *f, size_t *count) {
    const tandem_bytes *names = to_list(f, f->args[NAME], count);
    void *numbers = NULL;
    napi_get_typedarray_info(f->env, f->args[VALUE], NULL, NULL, &numbers, NULL, NULL);
    const struct {
        double kind, within, version;
    } *rest = numbers;
    tandem_target *targets = names && rest ? calloc(*count, sizeof *targets) : NULL;
    for (size_t i = 0; targets && i < *count; i++)
        targets[i] = (tandem_target){.kind = (tandem_target_kind)rest[i].kind,
                                     .name = names[i],
                                     .within = to_view(f, (uint32_t)rest[i].within)->pointer,
                                     .version = (int64_t)rest[i].version};
    return targets;
}

napi_value js_invalidate(frame *f) {
    call *next = call_prepare(f);
    if (!next) return answer_no_memory(f);
    const resource *view = to_view(f, to_id(f, f->args[SUBJECT]));
    tandem_options options = write_options(f);
    size_t count = 0;
    next->targets = to_targets(f, &count);
    if (next->targets) next->count = count;
    return call_started(f, view->owner,
                        tandem_async_invalidate(view->owner->async, view->pointer, next->targets,
                                                count, &options, next));
}

/* Only an environment that is ending leaves one open. */
void guard_kind(resource *guard) {
    if (guard->pointer) tandem_write_end(guard->pointer, NULL);
}

napi_value js_write_begin(frame *f) {
    call *next = call_prepare(f);
    resource *entry = next ? resource_create(f->addon, guard_kind, sizeof *entry) : NULL;
    if (!entry) return answer_no_memory(f);
    const resource *view = to_view(f, to_id(f, f->args[SUBJECT]));
    tandem_guard *guard = NULL;
    tandem_status status = tandem_async_write_begin(view->owner->async, view->pointer,
                                                    to_bytes(f, f->args[1]), &guard, next);
    entry->pointer = guard;
    resource_adopt(view->owner, entry);
    napi_value result = call_started(f, view->owner, status);
    if (!result) napi_create_uint32(f->env, guard ? entry->id : 0, &result);
    if (!guard) resource_destroy(f->addon, entry);
    return result;
}

napi_value js_write_end(frame *f) {
    call *next = call_prepare(f);
    if (!next) return answer_no_memory(f);
    resource *entry = resource_find(f->addon, to_id(f, f->args[SUBJECT]), guard_kind);
    if (!entry) return answer_with(f, TANDEM_INVALID, "the guard has ended");
    instance *owner = entry->owner;
    tandem_options options = write_options(f);
    tandem_status status = tandem_async_write_end(owner->async, entry->pointer, &options, next);
    if (status == TANDEM_PENDING) {
        entry->pointer = NULL;
        resource_destroy(f->addon, entry);
    }
    return call_started(f, owner, status);
}
