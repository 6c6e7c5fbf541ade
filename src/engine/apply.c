#include "engine/apply.h"

#include "engine/scope.h"
#include "engine/session.h"

enum { FEW_LABELS = 16 };

static void clear(tandem_engine *engine) {
    tandem_session_forget_root(engine);
    uint64_t position = tandem_journal_append(&engine->journal, engine->root_hash);
    tandem_local_clear(&engine->local);
    engine->applied = position;
}

/* False if memory ran out. A namespace that has no mark has no entries. */
static bool remove_key(tandem_engine *engine, tandem_name_parts key) {
    tandem_marks *marks = &engine->local.commons.marks;
    tandem_mark *scope = NULL;
    if (key.path.size) {
        tandem_builder name = {0};
        tandem_wire_name(&name, (tandem_name_parts){TANDEM_KIND_NAMESPACE, key.path, {NULL, 0}});
        bool named = !name.failed;
        if (named) {
            tandem_label label = tandem_label_of(engine, tandem_builder_bytes(&name));
            scope = tandem_marks_find(marks, &label);
        }
        tandem_builder_free(&name);
        if (!scope) return named;
    }
    tandem_place place = tandem_place_of(&engine->local.commons, scope, key.text);
    tandem_local_remove(&engine->local, &place);
    if (scope) tandem_marks_release(marks, &scope, 1);
    return true;
}

void tandem_apply(tandem_engine *engine, tandem_bytes name) {
    tandem_name_parts parts;
    bool applied = tandem_wire_parse_name(name, &parts) && parts.kind != TANDEM_KIND_ROOT;
    pthread_mutex_lock(&engine->apply_lock);
    if (applied) {
        tandem_label label = tandem_label_of(engine, name);
        uint64_t position = tandem_journal_append(&engine->journal, label.hash);
        tandem_marks_kill(&engine->local.commons.marks, &label);
        applied = parts.kind != TANDEM_KIND_KEY || remove_key(engine, parts);
        if (applied) engine->applied = position;
    }
    if (!applied) clear(engine);
    pthread_mutex_unlock(&engine->apply_lock);
}

bool tandem_covered(tandem_engine *engine, tandem_span span, uint64_t key_hash,
                    const tandem_record *record) {
    if (tandem_span_is_empty(span)) return false;
    if (tandem_journal_holds(&engine->journal, span, key_hash)) return true;
    tandem_bytes rest = record->stamps, name;
    for (tandem_token token; tandem_record_next_stamp(&rest, &name, &token);)
        if (tandem_journal_holds(&engine->journal, span, tandem_name_hash(engine, name)))
            return true;
    return false;
}

static tandem_item item_of(tandem_engine *engine, const tandem_scope *scope, tandem_bytes name,
                           const tandem_result *result) {
    uint64_t expires_ms = result->expires_ms, began_ms = result->start.began_ms;
    if (!result->trusted)
        expires_ms = tandem_min(expires_ms, began_ms + engine->local.max_staleness_ms);
    return (tandem_item){
        .place = tandem_place_of(&engine->local.commons, scope->mark, tandem_key_of(scope, name)),
        .schema = result->record.schema ^ engine->settings.schema,
        .value = result->record.value,
        .not_found = result->record.not_found,
        .era = result->start.era,
        .began_ms = began_ms,
        .expires_ms = expires_ms};
}

/* The root needs no mark: a clear advances the era. */
static tandem_status prepare(tandem_engine *engine, tandem_item item, const tandem_record *record,
                             tandem_entry **entry) {
    tandem_label few[FEW_LABELS];
    tandem_label *labels =
        record->stamp_count <= FEW_LABELS ? few : calloc(record->stamp_count, sizeof *labels);
    if (!labels) return tandem_no_memory();
    tandem_bytes rest = record->stamps, name;
    for (tandem_token token; tandem_record_next_stamp(&rest, &name, &token);)
        if (tandem_name_kind(name) != TANDEM_KIND_ROOT)
            labels[item.label_count++] = tandem_label_of(engine, name);
    item.labels = labels;
    tandem_status status = tandem_local_prepare(&engine->local, &item, entry);
    if (labels != few) free(labels);
    return status;
}

typedef struct candidate {
    tandem_engine *engine;
    uint64_t key_hash;
    const tandem_result *result;
} candidate;

static bool is_alive(void *context) {
    const candidate *kept = context;
    tandem_span span = tandem_journal_since(&kept->engine->journal, kept->result->start.position);
    return !tandem_covered(kept->engine, span, kept->key_hash, &kept->result->record);
}

void tandem_keep(tandem_engine *engine, const tandem_scope *scope, tandem_bytes name,
                 uint64_t key_hash, const tandem_result *result) {
    tandem_item item = item_of(engine, scope, name, result);
    tandem_entry *entry;
    if (!result->partial && engine->settings.local_ttl_ms && item.expires_ms > item.began_ms &&
        prepare(engine, item, &result->record, &entry) == TANDEM_OK)
        tandem_local_put(&engine->local, &item, entry, is_alive,
                         &(candidate){engine, key_hash, result});
}

tandem_status tandem_replace(tandem_engine *engine, const tandem_scope *scope, tandem_bytes name,
                             const tandem_result *result) {
    tandem_label label = tandem_label_of(engine, name);
    tandem_item item = item_of(engine, scope, name, result);
    tandem_entry *entry;
    pthread_mutex_lock(&engine->apply_lock);
    uint64_t position = tandem_journal_append(&engine->journal, label.hash);
    tandem_marks_kill(&engine->local.commons.marks, &label);
    item.era = engine->local.era;
    tandem_status status = prepare(engine, item, &result->record, &entry);
    if (status != TANDEM_OK)
        tandem_local_remove(&engine->local, &item.place);
    else if (!tandem_local_put(&engine->local, &item, entry, NULL, NULL))
        status = tandem_no_memory();
    engine->applied = position;
    pthread_mutex_unlock(&engine->apply_lock);
    return status;
}
