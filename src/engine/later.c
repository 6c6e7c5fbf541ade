#include "engine/later.h"

#include "engine/commands.h"
#include "engine/write.h"
#include "wire/scripts.h"

enum {
    MOST_BYTES_HERE = 16 << 20,
    MEMBERS_AT_ONCE = 1000,
    MEMBER_TIME_SIZE = 15,
    HIDDEN_MS = 3000,
    LOOK_AGAIN_MS = 1000,
};

/* ---- Those that wait here, in order of time ---- */

typedef struct tandem_delayed {
    struct tandem_delayed *prev, *next;
    uint64_t due_ms;
    size_t size;
    char name[];
} tandem_delayed;

/* Delays are mostly alike, so its place is near the end. */
static void insert(tandem_engine *engine, tandem_delayed *delayed) {
    tandem_delayed *first = engine->later.waiting, *before = first ? first->prev : NULL;
    while (before && before->due_ms > delayed->due_ms)
        before = before == first ? NULL : before->prev;
    DL_APPEND_ELEM(engine->later.waiting, before, delayed);
    engine->later.bytes += sizeof *delayed + delayed->size;
}

void tandem_later_add(tandem_engine *engine, tandem_bytes name, uint64_t due_ms) {
    pthread_mutex_lock(&engine->later.lock);
    tandem_delayed *delayed =
        engine->later.bytes < MOST_BYTES_HERE ? malloc(sizeof *delayed + name.size) : NULL;
    if (delayed) {
        *delayed = (tandem_delayed){.due_ms = due_ms, .size = name.size};
        memcpy(delayed->name, name.data, name.size);
        insert(engine, delayed);
    } else {
        engine->later.clear_at_ms = tandem_max(engine->later.clear_at_ms, due_ms);
    }
    pthread_mutex_unlock(&engine->later.lock);
}

static void drop_first(tandem_engine *engine) {
    tandem_delayed *first = engine->later.waiting;
    DL_DELETE(engine->later.waiting, first);
    engine->later.bytes -= sizeof *first + first->size;
    free(first);
}

void tandem_later_drop(tandem_engine *engine) {
    while (engine->later.waiting) drop_first(engine);
    engine->later.clear_at_ms = 0;
}

/* Invalidates those due by `until_ms`, and has Redis repeat them if that is still to come. */
static void spawn_own(tandem_engine *engine, uint64_t until_ms, uint64_t now_ms) {
    pthread_mutex_lock(&engine->later.lock);
    const tandem_delayed *first = engine->later.waiting;
    uint64_t last_ms = engine->later.clear_at_ms <= until_ms ? engine->later.clear_at_ms : 0;
    tandem_write *write =
        last_ms || (first && first->due_ms <= until_ms) ? tandem_write_create(engine) : NULL;
    if (write && last_ms) {
        tandem_erase_add_name(&write->erase, TANDEM_ROOT_NAME, 0);
        engine->later.clear_at_ms = 0;
    }
    for (; write && first && first->due_ms <= until_ms; first = engine->later.waiting) {
        tandem_erase_add_name(&write->erase, (tandem_bytes){first->name, first->size}, 0);
        last_ms = tandem_max(last_ms, first->due_ms);
        drop_first(engine);
    }
    pthread_mutex_unlock(&engine->later.lock);
    if (!write) return;
    write->erase.repeat_after_ms = last_ms - tandem_min(last_ms, now_ms);
    engine->spawn(engine, &write->op);
}

void tandem_later_hand_over(tandem_engine *engine, uint64_t now_ms) {
    if (engine->settings.has_redis) spawn_own(engine, TANDEM_NEVER, now_ms);
}

bool tandem_later_waits(tandem_engine *engine) {
    pthread_mutex_lock(&engine->later.lock);
    bool waits = engine->later.waiting || engine->later.clear_at_ms;
    pthread_mutex_unlock(&engine->later.lock);
    return waits && engine->settings.has_redis;
}

/* ---- Those in Redis ---- */

typedef struct look {
    tandem_write write;
    tandem_batch removal; /* of the members taken, to be sent once they are acknowledged */
} look;

static look *look_of(tandem_op *op) { return TANDEM_OWNER(op, look, write.op); }

static void look_by(tandem_engine *engine, uint64_t time_ms) {
    uint64_t planned_ms = engine->later.look_at_ms;
    while (time_ms < planned_ms)
        if (atomic_compare_exchange_weak(&engine->later.look_at_ms, &planned_ms, time_ms)) return;
}

static tandem_need remove_members(tandem_op *op, uint64_t now_ms) {
    look *taken = look_of(op);
    if (taken->write.status != TANDEM_OK) {
        look_by(taken->write.erase.engine, now_ms + HIDDEN_MS);
        return TANDEM_NEED_NOTHING;
    }
    tandem_batch spent = op->batch;
    op->batch = taken->removal;
    taken->removal = spent;
    return tandem_op_await(op, TANDEM_NEED_REDIS, tandem_op_end);
}

static tandem_need take_members(tandem_op *op, uint64_t now_ms) {
    look *taken = look_of(op);
    tandem_engine *engine = taken->write.erase.engine;
    const redisReply *reply = tandem_batch_reply(&op->batch, 0, REDIS_REPLY_ARRAY);
    const redisReply *wait = tandem_reply_element(reply, 0, REDIS_REPLY_INTEGER);
    if (!wait || wait->integer >= 0)
        look_by(engine, now_ms + (wait ? (uint64_t)wait->integer : LOOK_AGAIN_MS));
    if (!wait || reply->elements == 1) return TANDEM_NEED_NOTHING;

    taken->removal.sharded = op->batch.sharded;
    tandem_batch_command(&taken->removal, "ZREM");
    tandem_add_record_key(engine, &taken->removal, TANDEM_LATER_NAME);
    for (size_t i = 1; i < reply->elements; i++) {
        tandem_bytes member = tandem_reply_bytes(reply->element[i]);
        tandem_batch_argument(&taken->removal, member);
        tandem_erase_add_name(&taken->write.erase,
                              tandem_bytes_after(member, tandem_min(member.size, MEMBER_TIME_SIZE)),
                              0);
    }
    taken->write.then = remove_members;
    return tandem_write_run(op, now_ms);
}

static tandem_need ask_members(tandem_op *op, uint64_t now_ms) {
    (void)now_ms;
    tandem_batch_script(&op->batch, &tandem_script_due, 1);
    tandem_add_record_key(look_of(op)->write.erase.engine, &op->batch, TANDEM_LATER_NAME);
    tandem_batch_number(&op->batch, MEMBERS_AT_ONCE);
    tandem_batch_number(&op->batch, HIDDEN_MS);
    return tandem_op_await(op, TANDEM_NEED_REDIS, take_members);
}

static void destroy(tandem_op *op) {
    look *taken = look_of(op);
    tandem_write_free(&taken->write);
    tandem_batch_free(&taken->removal);
    free(taken);
}

void tandem_later_if_due(tandem_engine *engine, uint64_t now_ms) {
    spawn_own(engine, now_ms, now_ms);
    if (!engine->session.id || now_ms < engine->later.look_at_ms) return;
    look *taken = calloc(1, sizeof *taken);
    if (!taken) return;
    engine->later.look_at_ms = TANDEM_NEVER;
    tandem_write_init(&taken->write, engine);
    taken->write.op.step = ask_members;
    taken->write.op.destroy = destroy;
    engine->spawn(engine, &taken->write.op);
}
