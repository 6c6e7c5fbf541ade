#include "engine/build.h"

#include "engine/commands.h"
#include "engine/scope.h"
#include "wire/scripts.h"

enum { LOG_LIFE_MS = 3600000 };

static tandem_building *building_of(tandem_op *op) { return TANDEM_OWNER(op, tandem_building, op); }

static tandem_need end(tandem_building *building, const char *failure) {
    building->status = failure ? tandem_fail(TANDEM_UNAVAILABLE, "%s", failure) : TANDEM_OK;
    return TANDEM_NEED_NOTHING;
}

static const char lost_track[] =
    "the cache was cleared during the build, or lost track of the rows added: build again";

/* It takes the incarnation of the log's server, so that a failover which loses adds kills it. */
static tandem_need take_log(tandem_op *op, uint64_t now_ms) {
    (void)now_ms;
    tandem_building *building = building_of(op);
    tandem_answer root = tandem_answer_at(&op->batch, 0);
    const redisReply *log = tandem_batch_reply(&op->batch, 1, REDIS_REPLY_ARRAY);
    const redisReply *id = tandem_reply_element(log, 0, REDIS_REPLY_STRING);
    const redisReply *size = tandem_reply_element(log, 1, REDIS_REPLY_INTEGER);
    if (!root.command || !root.value || root.value->len != sizeof building->stamp || !size || !id ||
        id->len != sizeof building->log_id)
        return end(building, tandem_batch_error(&op->batch));
    memcpy(building->stamp, root.value->str, sizeof building->stamp);
    memcpy(building->stamp, &op->batch.commands[1].incarnation, TANDEM_INCARNATION_SIZE);
    memcpy(building->log_id, id->str, sizeof building->log_id);
    building->log_size = (uint64_t)size->integer;
    building->clock = root.command->clock;
    return end(building, NULL);
}

static tandem_need start_log(tandem_op *op, uint64_t now_ms) {
    tandem_building *building = building_of(op);
    tandem_engine *engine = building->sieve->engine;
    tandem_bytes path = tandem_builder_bytes(&building->sieve->path);
    if (!engine->settings.has_redis) {
        tandem_recorder_start(building->sieve, &building->recorder, now_ms);
        return end(building, NULL);
    }
    tandem_builder name = {0};
    tandem_sieve_name(&name, TANDEM_KIND_FILTER, path);
    tandem_declare_root(engine, &building->root, tandem_builder_bytes(&name), op->batch.sharded);
    op->batch.bytes.failed = name.failed || !building->root.count;
    tandem_builder_free(&name);
    tandem_obtain_stamps(engine, &op->batch, &building->root, LOG_LIFE_MS);
    tandem_batch_script(&op->batch, &tandem_script_filter_begin, 1);
    tandem_sieve_add_key(engine, &op->batch, TANDEM_KIND_FILTER_LOG, path);
    tandem_batch_number(&op->batch, LOG_LIFE_MS);
    tandem_batch_nonce(&op->batch);
    return tandem_op_await(op, TANDEM_NEED_REDIS, take_log);
}

void tandem_building_begin(tandem_building *building) {
    building->op =
        (tandem_op){.step = start_log, .batch.sharded = building->sieve->engine->sharded};
    building->root = tandem_no_stamps(building->sieve->engine);
}

static tandem_need take_outcome(tandem_op *op, uint64_t now_ms) {
    (void)now_ms;
    const redisReply *published = tandem_batch_reply(&op->batch, 1, REDIS_REPLY_INTEGER);
    if (!published) return end(building_of(op), tandem_batch_error(&op->batch));
    return end(building_of(op), published->integer ? NULL : lost_track);
}

/* What has been logged so far goes in here, so that the script has little left to do. */
static void take_logged(tandem_building *building, tandem_bytes logged) {
    for (uint64_t hash; tandem_bloom_parse_hash(logged, &hash);) {
        tandem_bloom_put(&building->bloom, hash);
        building->log_size += TANDEM_BLOOM_HASH_TEXT_SIZE;
        logged = tandem_bytes_after(logged, TANDEM_BLOOM_HASH_TEXT_SIZE);
    }
}

static tandem_need publish(tandem_op *op, uint64_t now_ms) {
    tandem_building *building = building_of(op);
    tandem_engine *engine = building->sieve->engine;
    tandem_bytes path = tandem_builder_bytes(&building->sieve->path);
    uint64_t end_ms = now_ms + building->ttl_ms;
    take_logged(building,
                tandem_reply_bytes(tandem_batch_reply(&op->batch, 0, REDIS_REPLY_STRING)));
    tandem_bloom_seal(&building->bloom, building->stamp, end_ms + building->clock.least_ms);
    tandem_batch *batch = tandem_op_batch(op);
    tandem_extend_stamp(engine, batch, tandem_stamps_name(&building->root, 0), building->ttl_ms);
    tandem_batch_script(batch, &tandem_script_filter_publish, 3);
    tandem_sieve_add_key(engine, batch, TANDEM_KIND_FILTER, path);
    tandem_sieve_add_key(engine, batch, TANDEM_KIND_FILTER_LOG, path);
    tandem_add_stamp_key(engine, batch, tandem_stamps_name(&building->root, 0));
    tandem_batch_argument(batch, (tandem_bytes){building->log_id, sizeof building->log_id});
    tandem_batch_number(batch, building->log_size);
    tandem_batch_argument(batch,
                          (tandem_bytes){building->bloom.bytes.data, building->bloom.bytes.size});
    tandem_batch_number(batch, building->ttl_ms);
    return tandem_op_await(op, TANDEM_NEED_REDIS, take_outcome);
}

static tandem_need read_log(tandem_op *op, uint64_t now_ms) {
    tandem_building *building = building_of(op);
    tandem_sieve *sieve = building->sieve;
    if (!sieve->engine->settings.has_redis) {
        bool whole = tandem_recorder_finish(sieve, &building->recorder, &building->bloom,
                                            now_ms + building->ttl_ms);
        return end(building, whole ? NULL : lost_track);
    }
    tandem_batch *batch = tandem_op_batch(op);
    tandem_batch_command(batch, "GETRANGE");
    tandem_sieve_add_key(sieve->engine, batch, TANDEM_KIND_FILTER_LOG,
                         tandem_builder_bytes(&sieve->path));
    tandem_batch_number(batch, building->log_size);
    tandem_batch_argument(batch, tandem_str("-1"));
    return tandem_op_await(op, TANDEM_NEED_REDIS, publish);
}

void tandem_building_publish(tandem_building *building, uint64_t ttl_ms) {
    building->op.step = read_log;
    building->ttl_ms = ttl_ms;
}

void tandem_building_free(tandem_building *building) {
    tandem_recorder_finish(building->sieve, &building->recorder, NULL, 0);
    tandem_buffer_free(&building->bloom.bytes);
    tandem_stamps_free(&building->root);
    tandem_batch_free(&building->op.batch);
}
