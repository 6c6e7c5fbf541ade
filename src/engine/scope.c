#include "engine/scope.h"

#include "redis/slots.h"

tandem_label tandem_label_of(const tandem_engine *engine, tandem_bytes name) {
    bool is_tag = tandem_name_kind(name) == TANDEM_KIND_TAG;
    return (tandem_label){name, tandem_name_hash(engine, name),
                          is_tag ? (uint32_t)name.size - 2 : TANDEM_NOT_A_TAG};
}

tandem_status tandem_scope_open(tandem_engine *engine, const tandem_scope *parent,
                                tandem_bytes name, tandem_scope *scope) {
    if (parent->depth == TANDEM_MAX_DEPTH)
        return tandem_fail(TANDEM_LIMIT, "namespaces nest up to %d deep", TANDEM_MAX_DEPTH);
    scope->depth = parent->depth + 1;
    tandem_wire_name(&scope->name, (tandem_name_parts){.kind = TANDEM_KIND_NAMESPACE,
                                                       .path = tandem_scope_path(parent)});
    tandem_wire_path_step(&scope->name, name);
    if (scope->name.failed) return tandem_no_memory();

    tandem_label label = tandem_label_of(engine, tandem_builder_bytes(&scope->name));
    uint64_t epoch;
    return tandem_marks_retain(&engine->local.commons.marks, &label, 1, &scope->mark, &epoch)
               ? TANDEM_OK
               : tandem_no_memory();
}

void tandem_scope_close(tandem_engine *engine, tandem_scope *scope) {
    if (scope->mark) tandem_marks_release(&engine->local.commons.marks, &scope->mark, 1);
    tandem_builder_free(&scope->name);
}

void tandem_declare_each(tandem_stamps *stamps, const tandem_ask *ask,
                         void (*note)(void *context, size_t position), void *context) {
    for (size_t i = 0; i < ask->tag_count; i++)
        note(context, tandem_stamps_add_parts(stamps, tandem_tag_parts(ask->tags[i])));
    tandem_bytes name = tandem_builder_bytes(&ask->scope->name);
    for (size_t end = 1; end < name.size;) {
        end += tandem_wire_step_size(tandem_bytes_after(name, end));
        note(context, tandem_stamps_add(stamps, (tandem_bytes){name.data, end}));
    }
}

static void ignore(void *context, size_t position) {
    (void)context;
    (void)position;
}

void tandem_declare(tandem_stamps *stamps, const tandem_ask *ask) {
    tandem_declare_each(stamps, ask, ignore, NULL);
}

void tandem_slot_root_name(tandem_builder *out, unsigned slot) {
    tandem_builder_add(out, TANDEM_ROOT_NAME);
    tandem_slot_add_tag(out, slot);
}

size_t tandem_declare_root(const tandem_engine *engine, tandem_stamps *stamps, tandem_bytes name,
                           bool sharded) {
    if (!sharded) return tandem_stamps_add(stamps, TANDEM_ROOT_NAME);
    tandem_builder text = {0};
    tandem_builder_add(&text, tandem_builder_bytes(&engine->prefix));
    tandem_builder_add(&text, name);
    size_t key_size = text.buffer.size;
    tandem_slot_root_name(&text, tandem_slot_of(tandem_builder_bytes(&text)));
    stamps->names.failed |= text.failed;
    size_t position =
        tandem_stamps_add(stamps, tandem_bytes_after(tandem_builder_bytes(&text), key_size));
    tandem_builder_free(&text);
    return position;
}
