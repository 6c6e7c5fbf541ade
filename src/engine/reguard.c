#include "engine/reguard.h"

#include "engine/write.h"

/* A guard that has just ended is missing too, and must not come back. */
static tandem_need restore_if_lost(tandem_op *op, uint64_t now_ms) {
    tandem_erase *erase = &tandem_write_of(op)->erase;
    const redisReply *held = tandem_batch_reply(&op->batch, 0, REDIS_REPLY_INTEGER);
    if (!held || held->integer || !tandem_is_held(erase->engine, &erase->guard.owner))
        return TANDEM_NEED_NOTHING;
    return tandem_write_run(op, now_ms);
}

static tandem_need renew(tandem_op *op, uint64_t now_ms) {
    (void)now_ms;
    tandem_erase *erase = &tandem_write_of(op)->erase;
    if (!erase->names.count) return TANDEM_NEED_NOTHING;
    tandem_guard_command(erase->engine, &op->batch, tandem_stamps_name(&erase->names, 0),
                         TANDEM_GUARD_RENEW, &erase->guard.owner);
    return tandem_op_await(op, TANDEM_NEED_REDIS, restore_if_lost);
}

void tandem_guards_renew(tandem_engine *engine, uint64_t now_ms) {
    if (!engine->guards.count || !engine->settings.has_redis) return;
    tandem_write *renewals = NULL, *write;
    pthread_mutex_lock(&engine->guards.lock);
    for (tandem_hold *hold = engine->guards.held; hold; hold = hold->next) {
        write = now_ms >= hold->renew_at_ms ? tandem_write_create(engine) : NULL;
        if (!write) continue;
        hold->renew_at_ms = now_ms + TANDEM_RENEW_EVERY_MS;
        tandem_write_guard(write, hold, TANDEM_GUARD_ADD);
        write->op.step = renew;
        LL_PREPEND(renewals, write);
    }
    pthread_mutex_unlock(&engine->guards.lock);
    while ((write = renewals)) {
        renewals = write->next;
        engine->spawn(engine, &write->op);
    }
}
