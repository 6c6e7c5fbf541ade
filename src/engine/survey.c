#include "engine/survey.h"

#include "engine/keep.h"
#include "engine/miss.h"
#include "engine/tap.h"

static tandem_need take(tandem_op *op, uint64_t now_ms) {
    tandem_survey *survey = TANDEM_OWNER(op, tandem_survey, op);
    return tandem_fetch_advance(&survey->fetch, &op->batch, now_ms) ? TANDEM_NEED_NOTHING
                                                                    : TANDEM_NEED_REDIS;
}

static tandem_need ask(tandem_op *op, uint64_t now_ms) {
    tandem_survey *survey = TANDEM_OWNER(op, tandem_survey, op);
    if (!survey->count) return TANDEM_NEED_NOTHING;
    tandem_start start = tandem_engine_start(survey->engine, now_ms);
    tandem_fetch_begin(&survey->fetch, survey->engine, survey->keys, survey->count, &start,
                       &op->batch);
    return tandem_op_await(op, TANDEM_NEED_REDIS, take);
}

void tandem_survey_init(tandem_survey *survey, tandem_engine *engine, tandem_sought *keys,
                        size_t count) {
    *survey = (tandem_survey){.op = {.step = ask, .batch.sharded = engine->sharded},
                              .engine = engine,
                              .keys = keys,
                              .count = count};
}

void tandem_survey_free(tandem_survey *survey) {
    tandem_fetch_free(&survey->fetch);
    tandem_batch_free(&survey->op.batch);
}

bool tandem_survey_answers(tandem_engine *engine, const tandem_sought *key,
                           const tandem_request *request, tandem_verdict *verdict) {
    if (key->finding == TANDEM_FOUND_VALUE) {
        tandem_keep(engine, key->ask, key->name, key->hash, &key->result);
        *verdict = tandem_hand_over(engine, request, key->name, &key->result, TANDEM_FROM_REDIS);
        return true;
    }
    if (request->loads) return false;
    tandem_count_miss(engine, key, key->result.start.began_ms);
    if (tandem_is_tapped(engine))
        tandem_tap_read(engine, request, key->name, NULL, TANDEM_FROM_NOWHERE);
    *verdict = (tandem_verdict){.status = TANDEM_MISS, .info = TANDEM_NO_INFO};
    return true;
}
