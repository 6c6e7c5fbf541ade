#include "drivers/group.h"

#define EACH(list, op) DL_FOREACH2(list, op, driver.next)

void tandem_group_add(tandem_group *group, tandem_op *op) {
    tandem_sleeper_adopt(&group->sleeper, op);
    op->driver.need = TANDEM_NEED_NOTHING;
    DL_APPEND2(group->running, op, driver.prev, driver.next);
}

/* Steps those whose need has been met, and gives a bit for each kind of need that is left. */
static unsigned step_all(tandem_group *group) {
    unsigned needs = 0;
    tandem_op *op, *next;
    DL_FOREACH_SAFE2(group->running, op, next, driver.next) {
        if (op->driver.need == TANDEM_NEED_NOTHING) op->driver.need = op->step(op, tandem_now_ms());
        needs |= 1U << op->driver.need;
        if (op->driver.need != TANDEM_NEED_NOTHING && op->driver.need != TANDEM_NEED_LOAD) continue;
        DL_DELETE2(group->running, op, driver.prev, driver.next);
        if (op->driver.need == TANDEM_NEED_LOAD)
            DL_APPEND2(group->loading, op, driver.prev, driver.next);
        else
            group->ended(group, op);
    }
    return needs;
}

static bool joins(const tandem_batch *merged, const tandem_op *op) {
    return op->driver.need == TANDEM_NEED_REDIS && !op->batch.bytes.failed &&
           op->batch.sharded == merged->sharded;
}

static void append(tandem_batch *merged, const tandem_batch *batch) {
    size_t offset = merged->bytes.buffer.size;
    tandem_builder_add(&merged->bytes, tandem_builder_bytes(&batch->bytes));
    merged->invalidates |= batch->invalidates;
    for (size_t i = 0; i < batch->count && !merged->bytes.failed; i++) {
        tandem_batch_command(merged, NULL);
        if (merged->bytes.failed) return;
        tandem_command *command = &merged->commands[merged->count - 1];
        *command = batch->commands[i];
        command->start += offset;
        command->end += offset;
        command->key_start += offset;
        command->key_end += offset;
    }
}

static void take_replies(tandem_batch *batch, tandem_batch *merged, size_t first) {
    batch->generation = merged->generation;
    for (size_t i = 0; i < batch->count; i++) {
        tandem_command *answered = &merged->commands[first + i];
        batch->commands[i] = *answered;
        answered->reply = NULL;
    }
}

static void exchange(tandem_group *group) {
    tandem_batch merged = {.sharded = group->runtime->engine.sharded};
    tandem_op *op;
    EACH(group->running, op) if (joins(&merged, op)) append(&merged, &op->batch);
    tandem_client_run(&group->runtime->client, &merged, TANDEM_FOR_CALLER);
    size_t first = 0;
    EACH(group->running, op) {
        if (joins(&merged, op) && !merged.bytes.failed) {
            take_replies(&op->batch, &merged, first);
            first += op->batch.count;
        }
        if (op->driver.need == TANDEM_NEED_REDIS) op->driver.need = TANDEM_NEED_NOTHING;
    }
    tandem_batch_free(&merged);
}

static void make_trip(tandem_group *group) {
    bool failed = !tandem_runtime_trip(group->runtime);
    tandem_op *op;
    EACH(group->running, op) {
        if (op->driver.need != TANDEM_NEED_TRIP) continue;
        op->trip_failed = failed;
        op->driver.need = TANDEM_NEED_NOTHING;
    }
}

static void wait_for_any(tandem_group *group) {
    uint64_t until_ms = TANDEM_NEVER;
    tandem_op *op;
    EACH(group->running, op) until_ms = tandem_min(until_ms, op->wake_at_ms);
    tandem_sleeper_sleep(&group->sleeper, until_ms);
    uint64_t now_ms = tandem_now_ms();
    EACH(group->running, op) {
        if (atomic_exchange(&op->driver.woken, false) || now_ms >= op->wake_at_ms)
            op->driver.need = TANDEM_NEED_NOTHING;
    }
}

tandem_op *tandem_group_run(tandem_group *group) {
    tandem_op *op;
    EACH(group->loading, op) op->driver.need = TANDEM_NEED_NOTHING;
    DL_CONCAT2(group->running, group->loading, driver.prev, driver.next);
    group->loading = NULL;
    tandem_runtime_prepare(group->runtime);
    for (;;) {
        unsigned needs = step_all(group);
        if (needs & 1U << TANDEM_NEED_REDIS)
            exchange(group);
        else if (needs & 1U << TANDEM_NEED_TRIP)
            make_trip(group);
        else if (group->loading || !group->running)
            return group->loading;
        else
            wait_for_any(group);
    }
}
