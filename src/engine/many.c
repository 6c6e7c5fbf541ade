#include "engine/many.h"

#include "engine/scope.h"
#include "engine/survey.h"

/* Redis does nothing else during an MGET, and takes about a millisecond over this many. */
enum { KEYS_PER_SURVEY = 4096 };

static tandem_step sift;

void tandem_many_settle(tandem_many *many, size_t index, tandem_verdict verdict) {
    const tandem_order *order = &many->order;
    if (!order->statuses) return;
    order->statuses[index] = tandem_report_verdict(verdict, &order->values[index],
                                                   order->infos ? &order->infos[index] : NULL);
    if (tandem_is_error(verdict.status) && index < many->failed_index) {
        many->status = verdict.status;
        many->failed_index = index;
        free(many->message);
        many->message = strdup(tandem_last_error());
    }
    if (order->sample_step && index % order->sample_step == order->first_sample &&
        tandem_is_verifiable(&verdict))
        tandem_builder_add(&many->sampled,
                           (tandem_bytes){&order->keys[index], sizeof *order->keys});
    else if (verdict.wants_refresh && order->refreshes_later)
        tandem_builder_add(&many->due, (tandem_bytes){&order->keys[index], sizeof *order->keys});
    else if (verdict.wants_refresh)
        tandem_convoy_add(many, index, true, NULL);
}

static tandem_need take_survey(tandem_op *op, uint64_t now_ms) {
    tandem_many *many = TANDEM_OWNER(op, tandem_many, op);
    if (!tandem_fetch_advance(&many->survey.fetch, &op->batch, now_ms)) return TANDEM_NEED_REDIS;
    tandem_request request = many->order.request;
    for (size_t i = 0; i < many->survey.count; i++) {
        size_t index = many->survey.indexes[i];
        tandem_verdict verdict;
        request.value = &many->order.values[index];
        if (tandem_survey_answers(many->engine, &many->survey.keys[i], &request, &verdict))
            tandem_many_settle(many, index, verdict);
        else
            tandem_convoy_add(many, index, false, &many->survey.keys[i]);
    }
    tandem_fetch_free(&many->survey.fetch);
    return sift(op, now_ms);
}

/* False if it is to have a read of its own instead. */
static bool add_to_survey(tandem_many *many, size_t index) {
    if (!many->survey.keys || !many->survey.indexes) return false;
    const tandem_ask *ask = &many->order.request.ask;
    size_t name_at = many->survey.names.buffer.size;
    tandem_wire_name(&many->survey.names, tandem_key_parts(ask->scope, many->order.keys[index]));
    if (many->survey.names.failed) return false;
    tandem_sought *key = &many->survey.keys[many->survey.count];
    key->ask = ask;
    key->name.size = many->survey.names.buffer.size - name_at;
    many->survey.indexes[many->survey.count++] = index;
    return true;
}

static tandem_need begin_survey(tandem_many *many, uint64_t now_ms) {
    tandem_sought *keys = many->survey.keys;
    const char *name = many->survey.names.buffer.data;
    for (size_t i = 0; i < many->survey.count; name += keys[i++].name.size) {
        keys[i].name.data = name;
        keys[i].hash = tandem_name_hash(many->engine, keys[i].name);
    }
    tandem_start start = tandem_engine_start(many->engine, now_ms);
    tandem_fetch_begin(&many->survey.fetch, many->engine, keys, many->survey.count, &start,
                       tandem_op_batch(&many->op));
    return tandem_op_await(&many->op, TANDEM_NEED_REDIS, take_survey);
}

static tandem_need sift(tandem_op *op, uint64_t now_ms) {
    tandem_many *many = TANDEM_OWNER(op, tandem_many, op);
    const tandem_order *order = &many->order;
    tandem_request request = order->request;
    tandem_builder_reset(&many->survey.names);
    many->survey.count = 0;
    while (many->survey.next < order->count && many->survey.count < many->survey.capacity) {
        size_t i = many->survey.next++;
        if (order->statuses[i] != TANDEM_MISS) continue;
        request.value = &order->values[i];
        tandem_verdict verdict;
        if (!request.outer &&
            tandem_glance(many->engine, &request, order->keys[i], NULL, now_ms, &verdict))
            tandem_many_settle(many, i, verdict);
        else if (!add_to_survey(many, i))
            tandem_convoy_add(many, i, false, NULL);
    }
    return many->survey.count ? begin_survey(many, now_ms) : tandem_convoy_run(op, now_ms);
}

static tandem_need begin(tandem_op *op, uint64_t now_ms) {
    tandem_many *many = TANDEM_OWNER(op, tandem_many, op);
    const tandem_order *order = &many->order;
    if (order->request.refreshes) {
        for (size_t i = 0; i < order->count; i++) tandem_convoy_add(many, i, true, NULL);
        return tandem_convoy_run(op, now_ms);
    }
    many->survey.capacity = tandem_min(order->count, KEYS_PER_SURVEY);
    if (tandem_survey_suits(many->engine, &order->request)) {
        many->survey.keys = malloc(many->survey.capacity * sizeof *many->survey.keys);
        many->survey.indexes = malloc(many->survey.capacity * sizeof *many->survey.indexes);
    }
    return sift(op, now_ms);
}

void tandem_many_init(tandem_many *many, tandem_engine *engine, const tandem_order *order) {
    *many = (tandem_many){.op = {.step = begin, .batch.sharded = engine->sharded},
                          .engine = engine,
                          .order = *order,
                          .failed_index = SIZE_MAX,
                          .group.whole = &many->op,
                          .turn.op = &many->op};
    tandem_load_retain(order->request.outer);
}

tandem_builder tandem_many_take_due(tandem_many *many, tandem_ask *ask) {
    ask->verifies = !many->due.buffer.size;
    tandem_builder *keys = ask->verifies ? &many->sampled : &many->due, taken = *keys;
    *keys = (tandem_builder){0};
    if (taken.failed) taken.buffer.size = 0;
    return taken;
}

void tandem_many_free(tandem_many *many) {
    tandem_convoy_free(many);
    tandem_load_release(many->order.request.outer);
    tandem_fetch_free(&many->survey.fetch);
    tandem_builder_free(&many->survey.names);
    free(many->survey.indexes);
    free(many->survey.keys);
    free(many->message);
    tandem_builder_free(&many->due);
    tandem_builder_free(&many->sampled);
    tandem_batch_free(&many->op.batch);
}
