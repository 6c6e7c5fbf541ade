#include "api/edit.h"

#include "api/check.h"
#include "engine/scope.h"

void tandem_edit_init(tandem_edit *edit, tandem_core *core) {
    memset(&edit->ask, 0, sizeof *edit - offsetof(tandem_edit, ask));
    tandem_write_init(&edit->write, &core->runtime.engine);
}

bool tandem_edit_accepts(tandem_edit *edit, tandem_status status) {
    if (status != TANDEM_OK && edit->refusal == TANDEM_OK) {
        edit->refusal = status;
        edit->message = strdup(tandem_last_error());
    }
    return status == TANDEM_OK;
}

/* Gives the version that they state, as in tandem_ask. */
static uint64_t take_options(tandem_edit *edit, const tandem_options *options,
                             tandem_options *full) {
    if (!tandem_edit_accepts(edit, tandem_check_options(options, full))) return 0;
    edit->write.erase.position = full->position;
    edit->write.erase.repeat_after_ms = (uint64_t)full->repeat_after_ms;
    return full->has_version ? (uint64_t)full->version + 1 : 0;
}

void tandem_edit_set(tandem_edit *edit, tandem_cache *cache, tandem_bytes key, tandem_bytes value,
                     const tandem_options *options) {
    edit->trace = tandem_trace_begin(cache, "set", &key, 1);
    if (!tandem_edit_accepts(edit, tandem_check_name(key, "key"))) return;
    tandem_count(&tandem_engine_of(cache)->report, sets);
    tandem_options full;
    tandem_edit_accepts(edit, tandem_check_bytes(value, TANDEM_MAX_VALUE_SIZE, "value"));
    uint64_t version = take_options(edit, options, &full);
    tandem_erase_add(&edit->write.erase, tandem_key_parts(&cache->scope, key), version);
    if (edit->refusal != TANDEM_OK || full.no_store || full.bypass) return;
    edit->write.format = full.format;
    edit->ask = tandem_ask_of(cache, &full);
    tandem_write_store(&edit->write, &edit->ask, value);
}

static tandem_status check_target(const tandem_cache *cache, const tandem_target *target) {
    static const char *const kinds[] = {"key", "tag", "namespace", "", "key"};
    if (target->within && target->within->core != cache->core)
        return tandem_fail(TANDEM_INVALID, "a target is within another cache");
    if (target->kind == TANDEM_TARGET_ALL) return TANDEM_OK;
    if ((size_t)target->kind >= TANDEM_COUNT(kinds))
        return tandem_fail(TANDEM_INVALID, "a target has an unknown kind");
    return tandem_check_name(target->name, kinds[target->kind]);
}

static size_t add_namespace(tandem_write *write, const tandem_scope *scope, tandem_bytes name) {
    tandem_builder path = {0};
    tandem_builder_add(&path, tandem_scope_path(scope));
    tandem_wire_path_step(&path, name);
    write->erase.names.names.failed |= path.failed;
    size_t position =
        tandem_write_add(write, (tandem_name_parts){.kind = TANDEM_KIND_NAMESPACE,
                                                    .path = tandem_builder_bytes(&path)});
    tandem_builder_free(&path);
    return position;
}

static size_t add_target(tandem_write *write, const tandem_scope *scope,
                         const tandem_target *target, uint64_t usual_version) {
    switch (target->kind) {
    case TANDEM_TARGET_NEW_KEY:
        tandem_write_add(
            write, (tandem_name_parts){TANDEM_KIND_MEMBER, tandem_scope_path(scope), target->name});
        __attribute__((fallthrough));
    case TANDEM_TARGET_KEY:
        return tandem_erase_add(&write->erase, tandem_key_parts(scope, target->name),
                                target->version > 0 ? (uint64_t)target->version + 1
                                                    : usual_version);
    case TANDEM_TARGET_TAG:
        return tandem_write_add(write, tandem_tag_parts(target->name));
    case TANDEM_TARGET_NAMESPACE:
        return add_namespace(write, scope, target->name);
    default:
        return tandem_write_add(write, tandem_scope_parts(scope));
    }
}

static tandem_trace trace_targets(const tandem_cache *cache, const tandem_target *targets,
                                  size_t count) {
    static const char *const names[] = {"invalidate", "invalidate_tag", "clear", "clear",
                                        "invalidate"};
    if (count != 1 || !targets || (size_t)targets->kind >= TANDEM_COUNT(names))
        return tandem_trace_begin(cache, "invalidate_many", NULL, count);
    return tandem_trace_begin(cache, names[targets->kind],
                              targets->kind == TANDEM_TARGET_ALL ? NULL : &targets->name, 1);
}

void tandem_edit_targets(tandem_edit *edit, tandem_cache *cache, tandem_target *targets,
                         size_t count, const tandem_options *options) {
    edit->trace = trace_targets(cache, targets, count);
    if (!tandem_edit_accepts(edit, tandem_check_batch(targets, count, "targets"))) return;
    tandem_options full;
    uint64_t usual = options ? take_options(edit, options, &full) : 0;
    edit->targets = targets;
    edit->target_count = count;
    edit->positions = count > 1 ? calloc(count, sizeof *edit->positions) : NULL;
    for (size_t i = 0; i < count; i++) {
        tandem_target *target = &targets[i];
        target->status = check_target(cache, target);
        if (!tandem_edit_accepts(edit, target->status)) continue;
        size_t position = add_target(
            &edit->write, &(target->within ? target->within : cache)->scope, target, usual);
        if (edit->positions) edit->positions[i] = position;
        target->status = tandem_check_range(target->version, TANDEM_NONE, INT64_MAX, "version");
        tandem_edit_accepts(edit, target->status);
    }
}

void tandem_edit_new_keys(tandem_edit *edit, tandem_cache *cache, const tandem_bytes *keys,
                          size_t count) {
    edit->trace = tandem_trace_begin(cache, "invalidate_many", keys, count);
    if (!tandem_edit_accepts(edit, tandem_check_batch(keys, count, "keys"))) return;
    for (size_t i = 0; i < count; i++) {
        tandem_target target = {.kind = TANDEM_TARGET_NEW_KEY, .name = keys[i]};
        if (tandem_edit_accepts(edit, check_target(cache, &target)))
            add_target(&edit->write, &cache->scope, &target, 0);
    }
}

void tandem_edit_begin_guard(tandem_edit *edit, tandem_cache *cache, tandem_bytes key,
                             tandem_guard **guard) {
    edit->trace = tandem_trace_begin(cache, "write_begin", &key, 1);
    if (!tandem_edit_accepts(edit, tandem_check_name(key, "key"))) return;
    tandem_guard *made = malloc(sizeof *made);
    if (!made || !tandem_hold_begin(tandem_engine_of(cache), &made->hold,
                                    tandem_key_parts(&cache->scope, key), tandem_now_ms())) {
        free(made);
        tandem_edit_accepts(edit, tandem_no_memory());
        return;
    }
    made->core = tandem_core_retain(cache->core);
    tandem_write_guard(&edit->write, &made->hold, TANDEM_GUARD_ADD);
    *guard = made;
}

void tandem_edit_end_guard(tandem_edit *edit, tandem_guard *guard, const tandem_options *options) {
    tandem_name_parts key;
    tandem_wire_parse_name(tandem_builder_bytes(&guard->hold.name), &key);
    edit->trace =
        tandem_trace_begin(&(tandem_cache){.core = guard->core}, "write_end", &key.text, 1);
    tandem_options full;
    uint64_t version = take_options(edit, options, &full);
    tandem_hold_end(&guard->core->runtime.engine, &guard->hold);
    tandem_write_guard(&edit->write, &guard->hold, TANDEM_GUARD_REMOVE);
    if (edit->write.erase.names.count) edit->write.erase.each[0].version = version;
    tandem_builder_free(&guard->hold.name);
    free(guard);
}

/* Without its position, loaders are told to use the primary. */
void tandem_edit_keep(tandem_edit *edit, tandem_cache *cache) {
    tandem_write *write = &edit->write;
    tandem_bytes borrowed[] = {write->erase.position, write->value};
    edit->copies = tandem_copy_strings(borrowed, TANDEM_COUNT(borrowed));
    write->erase.position = edit->copies ? edit->copies[0] : tandem_str("");
    if (!write->ask) return;
    if (edit->copies && tandem_ask_keep(&edit->kept, cache, &edit->ask)) {
        tandem_write_store(write, &edit->kept.ask, edit->copies[1]);
    } else {
        write->ask = NULL;
        tandem_edit_accepts(edit, tandem_no_memory());
    }
}

tandem_status tandem_edit_run(tandem_edit *edit, tandem_core *core) {
    TANDEM_UNCANCELLABLE;
    tandem_runtime_run(&core->runtime, &edit->write.op);
    return tandem_edit_finish(edit);
}

tandem_status tandem_edit_finish(tandem_edit *edit) {
    tandem_status status = edit->write.status;
    for (size_t i = 0; i < edit->target_count; i++)
        if (edit->targets[i].status == TANDEM_OK)
            edit->targets[i].status =
                edit->positions && edit->targets[i].kind != TANDEM_TARGET_NEW_KEY
                    ? tandem_write_status(&edit->write, edit->positions[i])
                    : status;
    if (edit->refusal != TANDEM_OK)
        status = tandem_fail(edit->refusal, "%s", edit->message ? edit->message : "out of memory");
    tandem_write_free(&edit->write);
    tandem_ask_release(&edit->kept);
    free(edit->copies);
    free(edit->positions);
    free(edit->message);
    return tandem_trace_end(&edit->trace, status, TANDEM_FROM_NOWHERE);
}
