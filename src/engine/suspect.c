#include "engine/suspect.h"

#include "engine/keep.h"
#include "engine/mismatch.h"
#include "engine/scope.h"
#include "engine/write.h"
#include "local/lookup.h"

enum { MOST_SUSPECTS = 256, NEW_MS = 50 };

typedef struct tandem_suspicion {
    tandem_write write; /* its operation makes the second look, and then the repair */
    struct tandem_suspicion *prev, *next;
    uint64_t due_ms, position;
    tandem_copy copies[TANDEM_TIERS];
    const tandem_copy *guilty;
    bool has_outwaited_bus;

    tandem_builder name;
    tandem_mark *scope; /* retained, since its namespace may be closed meanwhile */
    tandem_ask ask;     /* declares nothing: a record lists all that it dies with */
    tandem_sought sought;
    tandem_fetch fetch;
} suspect;

/* ---- Copies ---- */

uint64_t tandem_digest_value(const tandem_engine *engine, tandem_bytes value, bool not_found) {
    if (not_found) return 0;
    return tandem_hash(value.size ? value : tandem_str(""), engine->settings.local.seed) | 1;
}

typedef struct copier {
    tandem_copy copy;
    uint64_t now_ms;
} copier;

static bool note_entry(void *context, const tandem_sighting *entry) {
    copier *self = context;
    if (self->now_ms >= tandem_min(entry->expires_ms, entry->proven_until_ms)) return false;
    tandem_copy *copy = &self->copy;
    copy->identity = copy->made_ms = entry->made_ms;
    copy->is_new = (int64_t)(self->now_ms - entry->made_ms) < NEW_MS;
    copy->version = entry->details ? entry->details->version : 0;
    tandem_token none = {{0}};
    tandem_record_add_stamp(&copy->stamps, TANDEM_ROOT_NAME, &none);
    for (size_t i = 0; i < entry->mark_count; i++)
        tandem_record_add_stamp(&copy->stamps,
                                (tandem_bytes){entry->marks[i]->name, entry->marks[i]->name_size},
                                &none);
    return true;
}

tandem_copy tandem_copy_in_l1(tandem_engine *engine, const tandem_query *query, uint64_t now_ms) {
    copier self = {.now_ms = now_ms};
    tandem_buffer value = {0};
    tandem_status status =
        tandem_local_get(&engine->local, query, now_ms, &value, note_entry, &self);
    self.copy.is_served =
        (status == TANDEM_OK || status == TANDEM_NOT_FOUND) && !self.copy.stamps.failed;
    self.copy.digest = tandem_digest_value(engine, (tandem_bytes){value.data, value.size},
                                           status == TANDEM_NOT_FOUND);
    tandem_buffer_free(&value);
    return self.copy;
}

tandem_copy tandem_copy_in_redis(const tandem_engine *engine, const tandem_sought *fetched) {
    const tandem_result *result = &fetched->result;
    if (fetched->finding != TANDEM_FOUND_VALUE || result->expired) return (tandem_copy){0};
    const tandem_record *record = &result->record;
    tandem_copy copy = {.is_new = (int64_t)(result->got_ms - result->made_ms) < NEW_MS,
                        .digest = tandem_digest_value(engine, record->value, record->not_found),
                        .identity = tandem_record_checksum(fetched->head),
                        .made_ms = result->made_ms,
                        .version = record->version};
    tandem_builder_add(&copy.stamps, record->stamps);
    copy.is_served = !copy.stamps.failed;
    return copy;
}

/* ---- The list ---- */

static suspect *suspect_of(tandem_op *op) { return TANDEM_OWNER(op, suspect, write.op); }

static void destroy(tandem_op *op) {
    suspect *held = suspect_of(op);
    if (held->scope)
        tandem_marks_release(&held->write.erase.engine->local.commons.marks, &held->scope, 1);
    for (size_t i = 0; i < TANDEM_TIERS; i++) tandem_builder_free(&held->copies[i].stamps);
    tandem_fetch_free(&held->fetch);
    tandem_builder_free(&held->name);
    tandem_write_free(&held->write);
    free(held);
}

/* With the lock held. */
static bool has_room_for(const tandem_engine *engine, uint64_t key_hash) {
    size_t count = 0;
    for (const suspect *each = engine->suspects.held; each; each = each->next, count++)
        if (each->sought.hash == key_hash) return false;
    return count < MOST_SUSPECTS;
}

bool tandem_may_suspect(tandem_engine *engine, uint64_t key_hash) {
    pthread_mutex_lock(&engine->suspects.lock);
    bool may = has_room_for(engine, key_hash);
    pthread_mutex_unlock(&engine->suspects.lock);
    return may;
}

/* Lists it, or else destroys it. */
static void hold(tandem_op *op) {
    suspect *held = suspect_of(op);
    tandem_engine *engine = held->write.erase.engine;
    pthread_mutex_lock(&engine->suspects.lock);
    bool fits = has_room_for(engine, held->sought.hash);
    if (fits) DL_APPEND(engine->suspects.held, held);
    pthread_mutex_unlock(&engine->suspects.lock);
    if (!fits) destroy(op);
}

/* ---- The second look ---- */

static tandem_need report(tandem_op *op, uint64_t now_ms) {
    suspect *held = suspect_of(op);
    tandem_report_mismatch(&held->write.erase.engine->report, held->sought.name,
                           tandem_builder_bytes(&held->guilty->stamps),
                           now_ms - held->guilty->made_ms);
    return TANDEM_NEED_NOTHING;
}

static tandem_need convict(suspect *held, size_t tier, uint64_t now_ms) {
    held->guilty = &held->copies[tier];
    held->write.then = report;
    tandem_erase_add_name(&held->write.erase, held->sought.name, 0);
    return tandem_write_run(&held->write.op, now_ms);
}

/* Takes `now`. Identities count milliseconds, so a copy that was new when it was first seen could
 * have been invalidated and made again under the same one. The journal tells. */
static bool has_survived(suspect *held, size_t tier, tandem_copy now) {
    tandem_engine *engine = held->write.erase.engine;
    const tandem_copy *then = &held->copies[tier];
    tandem_builder_free(&now.stamps);
    if (!then->is_served || !now.is_served || now.identity != then->identity ||
        now.digest != then->digest)
        return false;
    return !then->is_new ||
           !tandem_covered(engine, tandem_journal_since(&engine->journal, held->position),
                           held->sought.hash,
                           &(tandem_record){.stamps = tandem_builder_bytes(&then->stamps)});
}

/* An invalidation that Redis has may take max_staleness more to reach L1. */
static tandem_need look_in_l1(suspect *held, uint64_t now_ms) {
    tandem_engine *engine = held->write.erase.engine;
    tandem_name_parts parts;
    tandem_wire_parse_name(held->sought.name, &parts);
    tandem_query query = {.place = tandem_place_of(&engine->local.commons, held->scope, parts.text),
                          .schema = held->ask.schema ^ engine->settings.schema};
    if (!has_survived(held, TANDEM_IN_L1, tandem_copy_in_l1(engine, &query, now_ms)))
        return TANDEM_NEED_NOTHING;
    if (!engine->settings.has_redis || held->has_outwaited_bus)
        return convict(held, TANDEM_IN_L1, now_ms);
    held->due_ms = now_ms + engine->local.max_staleness_ms;
    held->has_outwaited_bus = true;
    held->write.op.destroy = hold;
    return TANDEM_NEED_NOTHING;
}

static tandem_need take_record(tandem_op *op, uint64_t now_ms) {
    suspect *held = suspect_of(op);
    if (!tandem_fetch_advance(&held->fetch, &op->batch, now_ms)) return TANDEM_NEED_REDIS;
    tandem_copy copy = tandem_copy_in_redis(held->write.erase.engine, &held->sought);
    tandem_fetch_free(&held->fetch);
    return has_survived(held, TANDEM_IN_REDIS, copy) ? convict(held, TANDEM_IN_REDIS, now_ms)
                                                     : look_in_l1(held, now_ms);
}

static tandem_need look_again(tandem_op *op, uint64_t now_ms) {
    suspect *held = suspect_of(op);
    tandem_engine *engine = held->write.erase.engine;
    if (!held->copies[TANDEM_IN_REDIS].is_served || held->has_outwaited_bus)
        return look_in_l1(held, now_ms);
    tandem_start start = tandem_engine_start(engine, now_ms);
    tandem_fetch_begin(&held->fetch, engine, &held->sought, 1, &start, tandem_op_batch(op));
    return tandem_op_await(op, TANDEM_NEED_REDIS, take_record);
}

/* ---- Coming and going ---- */

void tandem_suspect(tandem_engine *engine, const tandem_sought *key,
                    tandem_copy copies[TANDEM_TIERS], uint64_t position, uint64_t now_ms) {
    static const tandem_scope no_scope;
    suspect *held = calloc(1, sizeof *held);
    if (!held) return;
    tandem_write_init(&held->write, engine);
    held->due_ms = now_ms + engine->settings.verify_grace_ms + engine->settings.replica_lag_ms;
    held->position = position;
    memcpy(held->copies, copies, sizeof held->copies);
    memset(copies, 0, sizeof held->copies);
    tandem_builder_add(&held->name, key->name);
    const tandem_scope *scope = key->ask->scope;
    if (scope->depth) {
        tandem_label label = tandem_label_of(engine, tandem_builder_bytes(&scope->name));
        held->scope = tandem_marks_find(&engine->local.commons.marks, &label);
    }
    held->ask = (tandem_ask){.scope = &no_scope, .schema = key->ask->schema};
    held->sought = (tandem_sought){
        .ask = &held->ask, .name = tandem_builder_bytes(&held->name), .hash = key->hash};
    if (held->name.failed)
        destroy(&held->write.op);
    else
        hold(&held->write.op);
}

/* Takes those that are due by then off the list. */
static suspect *take_due(tandem_engine *engine, uint64_t until_ms) {
    suspect *due = NULL, *each, *next;
    pthread_mutex_lock(&engine->suspects.lock);
    DL_FOREACH_SAFE (engine->suspects.held, each, next) {
        if (each->due_ms > until_ms) continue;
        DL_DELETE(engine->suspects.held, each);
        LL_PREPEND(due, each);
    }
    pthread_mutex_unlock(&engine->suspects.lock);
    return due;
}

void tandem_suspects_if_due(tandem_engine *engine, uint64_t now_ms) {
    if (!engine->settings.verify_one_in) return;
    suspect *due = take_due(engine, now_ms), *each, *next;
    LL_FOREACH_SAFE (due, each, next) {
        tandem_op *op = &each->write.op;
        tandem_batch_free(&op->batch);
        *op = (tandem_op){.step = look_again, .destroy = destroy, .batch.sharded = engine->sharded};
        engine->spawn(engine, op);
    }
}

void tandem_suspects_drop(tandem_engine *engine) {
    suspect *all = take_due(engine, TANDEM_NEVER), *each, *next;
    LL_FOREACH_SAFE (all, each, next) destroy(&each->write.op);
}
