#include "engine/floor.h"

#include "engine/commands.h"
#include "local/lookup.h"
#include "wire/scripts.h"

static uint64_t usual_life(const tandem_engine *engine) {
    return engine->settings.ttl_ms + engine->settings.stale_ttl_ms;
}

void tandem_floor_raise_in_redis(const tandem_engine *engine, tandem_batch *batch,
                                 tandem_bytes name, uint64_t version, uint64_t life_ms) {
    tandem_batch_script(batch, &tandem_script_floor, 1);
    tandem_add_key_as(engine, batch, TANDEM_KIND_FLOOR, name);
    tandem_batch_number(batch, version - 1);
    tandem_batch_number(batch, tandem_max(life_ms, usual_life(engine)));
}

tandem_floor tandem_floor_answer(const tandem_batch *batch, size_t index) {
    const redisReply *reply = tandem_batch_reply(batch, index, REDIS_REPLY_INTEGER);
    if (reply && reply->integer == TANDEM_FLOOR_IS_HIGHER) return TANDEM_FLOOR_IS_HIGHER;
    return reply && reply->integer == TANDEM_FLOOR_RAISED ? TANDEM_FLOOR_RAISED
                                                          : TANDEM_FLOOR_UNKNOWN;
}

/* A name may be longer than a key, so its hash stands for it. */
static tandem_place place_of(tandem_engine *engine, const uint64_t *hash) {
    return tandem_place_of(&engine->local.commons, engine->floors,
                           (tandem_bytes){hash, sizeof *hash});
}

bool tandem_floor_allows(tandem_engine *engine, tandem_bytes name, uint64_t version,
                         uint64_t now_ms) {
    if (!version) return true;
    uint64_t hash = tandem_name_hash(engine, name);
    tandem_query query = {.place = place_of(engine, &hash)};
    return tandem_local_glimpse(&engine->local, &query, now_ms).version <= version;
}

bool tandem_floor_raise_locked(tandem_engine *engine, tandem_bytes name, uint64_t version,
                               uint64_t now_ms) {
    if (!version) return true;
    if (!tandem_floor_allows(engine, name, version, now_ms)) return false;
    uint64_t hash = tandem_name_hash(engine, name), end_ms = now_ms + usual_life(engine);
    tandem_label label = tandem_floors_label(engine);
    tandem_item item = {.place = place_of(engine, &hash),
                        .labels = &label,
                        .label_count = 1,
                        .era = engine->local.era,
                        .began_ms = now_ms,
                        .expires_ms = end_ms,
                        .made_ms = now_ms,
                        .details = &(tandem_details){.version = version, .kept_until_ms = end_ms}};
    tandem_entry *entry;
    if (tandem_local_prepare(&engine->local, &item, &entry) == TANDEM_OK)
        tandem_local_put(&engine->local, &item, entry, NULL, NULL);
    return true;
}

bool tandem_floor_raise(tandem_engine *engine, tandem_bytes name, uint64_t version,
                        uint64_t now_ms) {
    if (!version) return true;
    pthread_mutex_lock(&engine->apply_lock);
    bool allowed = tandem_floor_raise_locked(engine, name, version, now_ms);
    pthread_mutex_unlock(&engine->apply_lock);
    return allowed;
}
