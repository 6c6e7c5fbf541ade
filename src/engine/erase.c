#include "engine/erase.h"

#include "engine/commands.h"
#include "engine/scope.h"
#include "redis/slots.h"
#include "wire/scripts.h"

enum { ANNOUNCE_TAGS, DELETE, DELETE_KEY_STAMPS, ANNOUNCE, ROUNDS };

void tandem_erase_init(tandem_erase *erase, tandem_engine *engine) {
    *erase = (tandem_erase){.engine = engine, .names = tandem_no_stamps(engine)};
}

void tandem_erase_free(tandem_erase *erase) {
    tandem_stamps_free(&erase->names);
    free(erase->each);
    free(erase->error);
}

static void add_script(const tandem_erase *erase, tandem_batch *batch, tandem_bytes name) {
    const tandem_engine *engine = erase->engine;
    bool is_key = tandem_name_kind(name) == TANDEM_KIND_KEY, alone = !batch->sharded;
    tandem_batch_script(batch, &tandem_script_erase, (size_t)is_key + alone);
    if (is_key) tandem_add_record_key(engine, batch, name);
    if (alone) tandem_add_stamp_key(engine, batch, name);
    tandem_batch_argument(batch, alone ? tandem_builder_bytes(&engine->channel) : tandem_str(""));
    tandem_add_message(batch, tandem_name_kind(name), name);
    if (!erase->lease) return;
    tandem_batch_argument(batch, (tandem_bytes){erase->lease, sizeof *erase->lease});
    tandem_batch_number(batch, TANDEM_LEASE_MS);
}

static void delete_stamp(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name) {
    tandem_batch_command(batch, "DEL");
    tandem_add_stamp_key(engine, batch, name);
}

static void delete_roots(const tandem_engine *engine, tandem_batch *batch) {
    tandem_builder name = {0};
    for (unsigned slot = 0; slot < TANDEM_SLOT_COUNT && !batch->bytes.failed; slot++) {
        tandem_builder_reset(&name);
        tandem_slot_root_name(&name, slot);
        batch->bytes.failed = name.failed;
        if (!name.failed) delete_stamp(engine, batch, tandem_builder_bytes(&name));
    }
    tandem_builder_free(&name);
}

static void add_commands(const tandem_erase *erase, tandem_batch *batch, tandem_bytes name) {
    tandem_kind kind = tandem_name_kind(name);
    bool is_key = kind == TANDEM_KIND_KEY;
    if (!batch->sharded || (erase->round == DELETE && is_key))
        add_script(erase, batch, name);
    else if (erase->round == DELETE && kind == TANDEM_KIND_ROOT)
        delete_roots(erase->engine, batch);
    else if (erase->round == (is_key ? DELETE_KEY_STAMPS : DELETE))
        delete_stamp(erase->engine, batch, name);
    else if (erase->round == ANNOUNCE || (erase->round == ANNOUNCE_TAGS && kind == TANDEM_KIND_TAG))
        tandem_announce(erase->engine, batch, kind, name);
}

bool tandem_erase_next(tandem_erase *erase, tandem_batch *batch) {
    if (!erase->each && erase->names.count)
        erase->each = calloc(erase->names.count, sizeof *erase->each);
    size_t before = batch->count;
    int rounds = batch->sharded ? ROUNDS : 1;
    for (; erase->each && erase->round < rounds; erase->round++) {
        for (size_t i = 0; i < erase->names.count; i++) {
            struct tandem_erasure *each = &erase->each[i];
            each->first = batch->count;
            if (!each->failed) add_commands(erase, batch, tandem_stamps_name(&erase->names, i));
            each->end = batch->count;
        }
        batch->invalidates = true;
        if (batch->count > before || batch->bytes.failed) return true;
    }
    return false;
}

/* If the servers changed meanwhile, the one that answered may have been deposed. */
void tandem_erase_take(tandem_erase *erase, const tandem_batch *batch) {
    for (struct tandem_erasure *each = erase->each; each < erase->each + erase->names.count;
         each++) {
        each->failed |= batch->bytes.failed || (!batch->generation && each->first < each->end);
        for (size_t i = each->first; i < each->end && !each->failed; i++)
            each->failed = !tandem_batch_reply(batch, i, REDIS_REPLY_INTEGER);
        if (each->failed && !erase->error) erase->error = strdup(tandem_batch_error(batch));
    }
    erase->round++;
}

bool tandem_erase_acknowledged(const tandem_erase *erase, size_t position) {
    return erase->each && !erase->each[position].failed;
}

const char *tandem_erase_error(const tandem_erase *erase) {
    return erase->error ? erase->error : "out of memory";
}
