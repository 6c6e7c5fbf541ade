/* Deletes many keys without announcing each, which would flood the subscribers and their journals.
 *
 * One announcement empties every L1 instead, which also reaches the copies that Redis has no record
 * of. It comes first and last, like any other. In between it waits among the repeats and is put
 * off each second, so the instances make it themselves if this process dies. */
#include "admin/walk.h"
#include "engine/commands.h"
#include "wire/message.h"
#include "wire/scripts.h"

#include <stdio.h>

enum { POSTPONE_EVERY_MS = 1000, POSTPONE_BY_MS = 5000, MOST_KEYS_A_SCRIPT = 2000 };

typedef struct purge {
    tandem_walk walk;
    tandem_batch batch;
    tandem_builder repeat; /* its member of the sorted set */
    uint64_t postponed_ms;
} purge;

static tandem_batch *new_batch(purge *self) {
    tandem_batch_reset(&self->batch);
    self->batch.invalidates = true;
    return &self->batch;
}

static tandem_status run(purge *self) {
    return tandem_admin_run(self->walk.admin, NULL, &self->batch);
}

/* ---- Reaching L1 ---- */

static tandem_status announce(purge *self, bool repeats) {
    tandem_builder attributes = {0};
    tandem_wire_attributes(&attributes, (tandem_attributes){.repeats = repeats});
    tandem_announce(self->walk.admin->engine, new_batch(self), tandem_builder_bytes(&attributes),
                    TANDEM_KIND_LOCAL, TANDEM_LOCAL_NAME);
    self->batch.bytes.failed |= attributes.failed;
    tandem_builder_free(&attributes);
    return run(self);
}

/* The instances must hear of a repeat, unless it replaces one that they are waiting for. */
static tandem_status postpone(purge *self) {
    self->postponed_ms = tandem_now_ms();
    tandem_batch *batch = new_batch(self);
    tandem_batch_script(batch, &tandem_script_postpone, 1);
    tandem_add_record_key(self->walk.admin->engine, batch, TANDEM_LATER_NAME);
    tandem_batch_number(batch, POSTPONE_BY_MS);
    tandem_batch_argument(batch, TANDEM_LOCAL_NAME);
    tandem_batch_argument(batch, tandem_builder_bytes(&self->repeat));
    tandem_status status = run(self);
    if (status != TANDEM_OK) return status;
    const redisReply *reply = batch->commands[0].reply;
    const redisReply *replaced = tandem_reply_element(reply, 0, REDIS_REPLY_INTEGER);
    tandem_builder_reset(&self->repeat);
    tandem_builder_add(&self->repeat,
                       tandem_reply_bytes(tandem_reply_element(reply, 1, REDIS_REPLY_STRING)));
    return replaced && replaced->integer ? TANDEM_OK : announce(self, true);
}

/* If this fails, L1 is only emptied once more. */
static void withdraw_repeat(purge *self) {
    tandem_batch *batch = new_batch(self);
    tandem_batch_command(batch, "ZREM");
    tandem_add_record_key(self->walk.admin->engine, batch, TANDEM_LATER_NAME);
    tandem_batch_argument(batch, tandem_builder_bytes(&self->repeat));
    run(self);
}

static tandem_status announce_the_end(purge *self) {
    tandem_status status = tandem_admin_connect(self->walk.admin);
    if (status == TANDEM_OK) status = announce(self, false);
    if (status == TANDEM_OK) withdraw_repeat(self);
    return status;
}

/* ---- Deleting ---- */

/* On Cluster a command's keys must share a slot. */
static size_t keys_a_command(const purge *self) {
    return self->batch.sharded ? 1 : MOST_KEYS_A_SCRIPT;
}

static tandem_status postpone_if_due(purge *self) {
    return tandem_now_ms() - self->postponed_ms >= POSTPONE_EVERY_MS ? postpone(self) : TANDEM_OK;
}

static void add_stamps(purge *self, tandem_batch *batch, const tandem_stamps *names) {
    for (size_t i = 0; i < names->count; i++) {
        if (i % keys_a_command(self) == 0) tandem_batch_command(batch, "UNLINK");
        tandem_add_stamp_key(self->walk.admin->engine, batch, tandem_stamps_name(names, i));
    }
}

static tandem_status unlink_stamps(void *context, const tandem_stamps *names) {
    purge *self = context;
    tandem_status status = postpone_if_due(self);
    if (status != TANDEM_OK) return status;
    add_stamps(self, new_batch(self), names);
    return run(self);
}

/* Their stamps go too, so that what is built on them dies even if the purge gets no further. */
static tandem_status unlink_records(void *context, const tandem_stamps *names) {
    purge *self = context;
    tandem_status status = postpone_if_due(self);
    if (status != TANDEM_OK) return status;
    tandem_batch *batch = new_batch(self);
    for (size_t i = 0, most = keys_a_command(self); i < names->count; i++) {
        if (i % most == 0)
            tandem_batch_script(batch, &tandem_script_unlink, tandem_min(most, names->count - i));
        tandem_add_record_key(self->walk.admin->engine, batch, tandem_stamps_name(names, i));
    }
    add_stamps(self, batch, names);
    status = run(self);
    for (size_t i = 0; i < batch->count; i++) {
        const redisReply *reply = batch->commands[i].reply;
        const redisReply *deleted = tandem_reply_element(reply, 0, REDIS_REPLY_INTEGER);
        const redisReply *guarded = tandem_reply_element(reply, 1, REDIS_REPLY_INTEGER);
        self->walk.progress.deleted += deleted ? (uint64_t)deleted->integer : 0;
        self->walk.progress.guarded += guarded ? (uint64_t)guarded->integer : 0;
    }
    return status;
}

/* Stamps have a pass of their own, once no old record is left to build on: a stamp outlives its
 * record, and a loader may take a new one until the moment that the record goes. */
static tandem_status unlink_all(purge *self) {
    self->walk.passes = 2;
    tandem_status status = tandem_walk_pass(&self->walk, TANDEM_KIND_KEY, unlink_records, self);
    if (status != TANDEM_OK) return status;
    return tandem_walk_pass(&self->walk, TANDEM_KIND_KEY_STAMP, unlink_stamps, self);
}

static tandem_status purge_and_announce(purge *self) {
    tandem_status status = postpone(self);
    bool has_begun = status == TANDEM_OK;
    if (has_begun) status = unlink_all(self);
    if (status == TANDEM_OK) {
        status = announce_the_end(self);
        return status == TANDEM_OK ? tandem_walk_confirm(&self->walk) : status;
    }
    char cause[TANDEM_MESSAGE_SIZE];
    (void)snprintf(cause, sizeof cause, "%s", tandem_last_error());
    if (has_begun)
        announce_the_end(self);
    else if (self->repeat.buffer.size)
        withdraw_repeat(self);
    return tandem_fail(status, "%s", cause);
}

tandem_status tandem_admin_purge(tandem_admin *admin, const tandem_sweep *sweep) {
    if (!sweep) return tandem_check_pointer(sweep, "sweep");
    purge self = {0};
    tandem_status status = tandem_walk_begin(&self.walk, admin, sweep);
    if (status != TANDEM_OK) return status;
    self.batch = tandem_admin_batch(admin);
    status = purge_and_announce(&self);
    tandem_batch_free(&self.batch);
    tandem_builder_free(&self.repeat);
    return tandem_walk_end(&self.walk, status);
}

tandem_status tandem_admin_count(tandem_admin *admin, const tandem_sweep *sweep) {
    tandem_walk walk;
    tandem_status status = tandem_walk_begin(&walk, admin, sweep);
    if (status != TANDEM_OK) return status;
    status = tandem_walk_pass(&walk, TANDEM_KIND_KEY, NULL, NULL);
    return tandem_walk_end(&walk, status == TANDEM_OK ? tandem_walk_confirm(&walk) : status);
}
