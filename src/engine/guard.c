#include "engine/guard.h"

#include "engine/commands.h"
#include "wire/scripts.h"

enum { GUARD_LIFE_MS = 15000 };

bool tandem_hold_begin(tandem_engine *engine, tandem_hold *hold, tandem_name_parts key,
                       uint64_t now_ms) {
    *hold = (tandem_hold){.owner = tandem_new_token(engine),
                          .renew_at_ms = now_ms + TANDEM_RENEW_EVERY_MS,
                          .listed = true};
    tandem_wire_name(&hold->name, key);
    if (hold->name.failed) {
        tandem_builder_free(&hold->name);
        return false;
    }
    pthread_mutex_lock(&engine->guards.lock);
    DL_APPEND(engine->guards.held, hold);
    engine->guards.count++;
    pthread_mutex_unlock(&engine->guards.lock);
    return true;
}

void tandem_hold_end(tandem_engine *engine, tandem_hold *hold) {
    if (!hold->listed) return;
    pthread_mutex_lock(&engine->guards.lock);
    DL_DELETE(engine->guards.held, hold);
    engine->guards.count--;
    hold->listed = false;
    pthread_mutex_unlock(&engine->guards.lock);
}

/* Looks by owner if one is given, and otherwise by name. */
static bool is_listed(tandem_engine *engine, tandem_bytes name, const tandem_token *owner) {
    if (!engine->guards.count) return false;
    pthread_mutex_lock(&engine->guards.lock);
    const tandem_hold *hold = engine->guards.held;
    while (hold && !(owner ? tandem_token_equal(&hold->owner, owner)
                           : tandem_bytes_equal(tandem_builder_bytes(&hold->name), name)))
        hold = hold->next;
    pthread_mutex_unlock(&engine->guards.lock);
    return hold != NULL;
}

bool tandem_is_guarded(tandem_engine *engine, tandem_bytes name) {
    return is_listed(engine, name, NULL);
}

bool tandem_is_held(tandem_engine *engine, const tandem_token *owner) {
    return is_listed(engine, tandem_str(""), owner);
}

void tandem_guard_command(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name,
                          tandem_guard_action action, const tandem_token *owner) {
    static const char *const words[] = {"", "add", "renew", "remove"};
    tandem_batch_script(batch, &tandem_script_guard, 1);
    tandem_add_record_key(engine, batch, name);
    tandem_batch_argument(batch, tandem_str(words[action]));
    tandem_batch_argument(batch, (tandem_bytes){owner, sizeof *owner});
    tandem_batch_number(batch, GUARD_LIFE_MS);
}

void tandem_holds_forget(tandem_engine *engine) {
    for (tandem_hold *hold = engine->guards.held; hold; hold = hold->next) hold->listed = false;
    engine->guards.held = NULL;
    engine->guards.count = 0;
}
