#include "engine/write.h"

#include "engine/apply.h"
#include "engine/renew.h"
#include "engine/retry.h"

static tandem_step erase_first;

static tandem_write *write_of(tandem_op *op) { return TANDEM_OWNER(op, tandem_write, op); }

static tandem_need finish_store(tandem_op *op, uint64_t now_ms) {
    (void)now_ms;
    tandem_claim *claim = &write_of(op)->claim;
    bool written, awaited = tandem_claim_finish(claim, &op->batch, &written);
    if (written)
        tandem_count(&claim->engine->report, fills);
    else
        tandem_count(&claim->engine->report, fills_dropped);
    return awaited ? tandem_op_await(op, TANDEM_NEED_REDIS, tandem_op_end) : TANDEM_NEED_NOTHING;
}

static tandem_need store(tandem_write *write, uint64_t now_ms) {
    tandem_claim *claim = &write->claim;
    tandem_batch *batch = tandem_op_batch(&write->op);
    tandem_builder stamps = {0};
    tandem_record record = tandem_claim_record(claim, write->value, false, &stamps);
    record.ttl_ms = tandem_claim_life(claim, false);
    if (claim->sound && tandem_claim_has_tokens(claim, true) && !stamps.failed)
        tandem_claim_write(claim, batch, record, now_ms, now_ms);
    else
        tandem_claim_release(claim, batch);
    tandem_builder_free(&stamps);
    tandem_claim_start_renewing(claim, now_ms);
    return tandem_op_await(&write->op, TANDEM_NEED_REDIS, finish_store);
}

static tandem_status store_locally(tandem_write *write, uint64_t now_ms) {
    tandem_claim *claim = &write->claim;
    tandem_engine *engine = claim->engine;
    uint64_t life_ms = tandem_min(tandem_claim_life(claim, false), engine->settings.local_ttl_ms);
    tandem_builder stamps = {0};
    tandem_result result = {.record = tandem_claim_record(claim, write->value, false, &stamps),
                            .start.began_ms = now_ms,
                            .expires_ms = now_ms + life_ms,
                            .trusted = true};
    tandem_status status = stamps.failed ? tandem_no_memory() : TANDEM_OK;
    if (status == TANDEM_OK && life_ms)
        status = tandem_replace(engine, write->ask->scope, tandem_claim_name(claim), &result);
    else
        tandem_apply(engine, tandem_claim_name(claim));
    tandem_builder_free(&stamps);
    return status;
}

/* A name that could not even be written down is covered by a clear. */
static void apply_all(tandem_write *write) {
    const tandem_erase *erase = &write->erase;
    tandem_engine *engine = erase->engine;
    size_t count = erase->names.count;
    bool queued = false;
    for (size_t i = 0; i < count + tandem_stamps_failed(&erase->names); i++) {
        tandem_bytes name = i < count ? tandem_stamps_name(&erase->names, i) : TANDEM_ROOT_NAME;
        if (!engine->settings.has_redis || (i < count && tandem_erase_acknowledged(erase, i))) {
            tandem_apply(engine, name);
        } else {
            tandem_defer(engine, name);
            queued = true;
        }
    }
    if (queued) write->status = tandem_fail(TANDEM_QUEUED, "%s", tandem_erase_error(erase));
}

static tandem_need take_round(tandem_op *op, uint64_t now_ms) {
    tandem_write *write = write_of(op);
    tandem_erase *erase = &write->erase;
    tandem_erase_take(erase, &op->batch);
    if (erase->lease && tandem_erase_acknowledged(erase, 0)) {
        const tandem_command *lease = &op->batch.commands[erase->each[0].first];
        tandem_claim_take(&write->claim, &op->batch, lease);
        /* The connection had gone stale, so the lease was sent twice. */
        if (lease->unanswered && write->attempts == 1) return erase_first(op, now_ms);
    }
    erase->lease = NULL;
    if (tandem_erase_next(erase, tandem_op_batch(op))) return TANDEM_NEED_REDIS;
    apply_all(write);
    if (write->claim.held && write->status != TANDEM_QUEUED) return store(write, now_ms);
    if (write->claimed) tandem_count(&erase->engine->report, fills_dropped);
    return TANDEM_NEED_NOTHING;
}

static tandem_need erase_first(tandem_op *op, uint64_t now_ms) {
    tandem_write *write = write_of(op);
    tandem_batch *batch = tandem_op_batch(op);
    write->attempts++;
    write->erase.round = 0;
    if (write->claimed && write->status == TANDEM_OK) {
        tandem_claim_begin(&write->claim, batch, now_ms);
        write->erase.lease = &write->claim.lease;
    }
    if (tandem_erase_next(&write->erase, batch))
        return tandem_op_await(op, TANDEM_NEED_REDIS, take_round);
    apply_all(write);
    return TANDEM_NEED_NOTHING;
}

static tandem_need begin(tandem_op *op, uint64_t now_ms) {
    tandem_write *write = write_of(op);
    tandem_engine *engine = write->erase.engine;
    const tandem_stamps *names = &write->erase.names;
    atomic_fetch_add_explicit(&engine->report.invalidations, names->count, memory_order_relaxed);
    write->claimed = write->ask && names->count;
    if (write->ask &&
        !(write->claimed && tandem_claim_init(&write->claim, engine, write->ask,
                                              tandem_stamps_name(names, 0), op->batch.sharded)))
        write->status = tandem_no_memory();
    if (engine->settings.has_redis) return erase_first(op, now_ms);
    if (write->claimed && write->status == TANDEM_OK)
        write->status = store_locally(write, now_ms);
    else
        apply_all(write);
    return TANDEM_NEED_NOTHING;
}

void tandem_write_init(tandem_write *write, tandem_engine *engine) {
    *write = (tandem_write){.op = {.step = begin, .batch.sharded = engine->sharded}};
    tandem_erase_init(&write->erase, engine);
}

void tandem_write_free(tandem_write *write) {
    if (write->claimed) tandem_claim_free(&write->claim);
    tandem_erase_free(&write->erase);
    tandem_batch_free(&write->op.batch);
}
