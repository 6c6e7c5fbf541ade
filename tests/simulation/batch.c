/* Reads that are made together. The oracle judges each key as a call of its own. See call.h. */
#include "engine/many.h"
#include "engine/survey.h"
#include "simulation/call.h"

typedef struct sim_batch {
    sim_task task;
    sim_call **calls;
    size_t count;

    tandem_survey survey;
    tandem_sought sought[SIM_MAX_BATCH];

    tandem_many many;
    tandem_bytes keys[SIM_MAX_BATCH];
    tandem_buffer values[SIM_MAX_BATCH];
    tandem_status statuses[SIM_MAX_BATCH];
    tandem_info infos[SIM_MAX_BATCH];
} sim_batch;

static sim_batch *create(void) {
    sim_batch *batch = allocate(sizeof *batch);
    batch->calls = &service.calls[service.count];
    return batch;
}

static sim_call *add(sim_batch *batch, sim_instance *instance, sim_ask ask) {
    REQUIRE(batch->count < SIM_MAX_BATCH);
    sim_call *call = sim_create_call(instance, CALL_READ, ask);
    call->batch = batch;
    batch->count++;
    return call;
}

void sim_forget_batch(sim_call *call) {
    sim_batch *batch = call->batch;
    if (!batch || batch->calls[0] != call) return;
    sim_cancel(&batch->task.event);
    if (batch->many.engine) tandem_many_free(&batch->many);
    tandem_survey_free(&batch->survey);
    for (size_t i = 0; i < batch->count; i++) tandem_buffer_free(&batch->values[i]);
    free(batch);
}

/* ---- A survey, then separate reads ---- */

static void end_survey(sim_task *task, tandem_need need) {
    sim_batch *batch = TANDEM_OWNER(task, sim_batch, task);
    for (size_t i = 0; i < batch->count; i++) {
        sim_call *call = batch->calls[i];
        tandem_read *read = &call->read;
        if (tandem_survey_answers(read->engine, &batch->sought[i], &read->request,
                                  &read->verdict)) {
            sim_yield(&call->task, need);
        } else {
            tandem_read_hint(read, &batch->survey.fetch, &batch->sought[i]);
            sim_task_start(&call->task, task->instance, &read->op, sim_yield);
        }
    }
}

void sim_begin_survey(sim_instance *instance, const sim_ask *asks, size_t count) {
    sim_batch *batch = create();
    for (size_t i = 0; i < count; i++) {
        sim_call *call = add(batch, instance, asks[i]);
        sim_init_read(call);
        REQUIRE(tandem_survey_suits(&instance->engine, &call->read.request));
        batch->sought[i] = call->read.sought;
    }
    tandem_survey_init(&batch->survey, &instance->engine, batch->sought, count);
    sim_task_start(&batch->task, instance, &batch->survey.op, end_survey);
}

/* ---- One operation, with one loader for all ---- */

static tandem_load *load_of(const tandem_many *many, tandem_bytes key) {
    for (size_t i = 0; i < many->load_count; i++)
        if (tandem_bytes_equal(tandem_load_key(many->loads[i]), key)) return many->loads[i];
    return NULL;
}

/* A key that has its answer already is being refreshed. */
static void begin_loads(sim_batch *batch) {
    sim_call *lead = NULL;
    for (size_t i = batch->count; i--;) {
        sim_call *call = batch->calls[i];
        tandem_load *load = load_of(&batch->many, batch->keys[i]);
        if (!load) continue;
        if (!lead) lead = call;
        if (call->loaded) sim_fail("the batch loads #%u twice", call->id);
        call->ask.refreshes = batch->statuses[i] != TANDEM_MISS;
        sim_begin_load(call, load, lead);
    }
    REQUIRE(lead);
    lead->outer = batch->many.common;
    sim_run_loader(lead);
}

/* Every value is built on all that the loader read. */
static void share_parts(sim_value *value, const sim_value *lead) {
    value->names |= lead->names & SIM_TAGS;
    value->vague = lead->vague;
    value->secret = lead->secret;
    value->part_count = lead->part_count;
    for (size_t i = 0; i < lead->part_count; i++) value->parts[i] = lead->parts[i];
}

void sim_finish_loads(sim_call *lead, tandem_status status) {
    sim_batch *batch = lead->batch;
    bool fails = tandem_is_error(status);
    for (size_t i = 0; i < batch->count; i++) {
        sim_call *call = batch->calls[i];
        if (!call->loading) continue;
        share_parts(&call->made, &lead->made);
        sim_end_load(call, call == lead || fails ? status : TANDEM_OK);
    }
    batch->many.loaded = fails ? status : TANDEM_OK;
    sim_schedule_soon(&batch->task.event);
}

static void yield_many(sim_task *task, tandem_need need) {
    sim_batch *batch = TANDEM_OWNER(task, sim_batch, task);
    if (need == TANDEM_NEED_LOAD) {
        begin_loads(batch);
        return;
    }
    for (size_t i = 0; i < batch->count; i++)
        sim_end_read(batch->calls[i], (tandem_verdict){batch->statuses[i], batch->infos[i], false},
                     &batch->values[i]);
}

void sim_begin_many(sim_instance *instance, sim_ask ask, unsigned keys) {
    REQUIRE(keys && !ask.wants_latest && (keys == WITH(KEY_LISTED) || !(keys & WITH(KEY_LISTED))));
    sim_batch *batch = create();
    for (ask.name = 0; ask.name < SIM_KEYS; ask.name++) {
        if (!(keys & WITH(ask.name))) continue;
        batch->keys[batch->count] = tandem_str(sim_text_of(ask.name));
        batch->statuses[batch->count] = TANDEM_MISS;
        add(batch, instance, ask)->is_of_many = true;
    }
    tandem_order order = {.request = sim_request_of(batch->calls[0]),
                          .keys = batch->keys,
                          .count = batch->count,
                          .values = batch->values,
                          .statuses = batch->statuses,
                          .infos = batch->infos};
    tandem_many_init(&batch->many, &instance->engine, &order);
    sim_task_start(&batch->task, instance, &batch->many.op, yield_many);
}
