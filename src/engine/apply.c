#include "engine/apply.h"

#include "engine/scope.h"
#include "engine/session.h"
#include "engine/sieve.h"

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

static bool purge(tandem_engine *engine, tandem_bytes name, tandem_name_parts parts,
                  tandem_bytes position) {
    tandem_label label = tandem_label_of(engine, name);
    uint64_t appended = tandem_journal_append(&engine->journal, label.hash);
    if (position.size && engine->settings.replica_lag_ms)
        tandem_journal_annotate(&engine->journal, position);
    tandem_marks_kill(&engine->local.commons.marks, &label);
    if (parts.kind == TANDEM_KIND_KEY && !remove_key(engine, parts)) return false;
    engine->applied = appended;
    return true;
}

void tandem_apply_at(tandem_engine *engine, tandem_bytes name, tandem_bytes position) {
    tandem_name_parts parts;
    bool is_named = tandem_wire_parse_name(name, &parts) && parts.kind != TANDEM_KIND_ROOT &&
                    parts.kind != TANDEM_KIND_LOCAL;
    if (is_named && (parts.kind == TANDEM_KIND_MEMBER || parts.kind == TANDEM_KIND_BUILT)) {
        tandem_sieves_apply(engine, parts);
        return;
    }
    pthread_mutex_lock(&engine->apply_lock);
    if (!is_named || !purge(engine, name, parts, position)) clear(engine);
    pthread_mutex_unlock(&engine->apply_lock);
}
