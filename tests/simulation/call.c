#include "simulation/call.h"

#include "engine/scope.h"
#include "engine/survey.h"
#include "simulation/oracle.h"

typedef struct sim_batch {
    sim_task task;
    tandem_survey survey;
    tandem_sought keys[SIM_MAX_BATCH];
    sim_call **calls;
} sim_batch;

sim_service service;

const char *sim_text_of(sim_name name) {
    static const char *const texts[SIM_NAMES] = {"k", "inner", "listed",    "other",
                                                 "t", "u",     "namespace", "everything"};
    return texts[name];
}

static tandem_bytes bytes_of(sim_name name) { return tandem_str(sim_text_of(name)); }

void sim_finish_load(sim_call *call, tandem_status status) {
    REQUIRE(call->loading);
    sim_trace("%c's loader for #%u returns \"%s\"", call->task.instance->letter, call->id,
              tandem_status_text(status));
    call->loading = false;
    call->made.absent = status == TANDEM_NOT_FOUND;
    tandem_load *load = call->read.load;
    for (sim_name tag = TAG_T; tag <= TAG_U; tag++)
        if (call->ask.late_tags & WITH(tag))
            REQUIRE(tandem_load_add_tag(load, bytes_of(tag)) == TANDEM_OK);
    if (call->made.version)
        REQUIRE(tandem_load_set_version(load, (int64_t)call->made.version - 1) == TANDEM_OK);
    if (call->ask.declines) tandem_load_decline(load);
    if (status == TANDEM_OK)
        status = tandem_load_set_value(load, (tandem_bytes){&call->id, sizeof call->id});
    else if (tandem_is_error(status))
        status = tandem_load_fail(load, "the database is down");
    call->read.status = status;
    sim_schedule_soon(&call->task.event);
}

static void begin_load(sim_call *call) {
    sim_trace("%c's loader for #%u begins", call->task.instance->letter, call->id);
    const tandem_bytes *positions;
    call->route = tandem_load_route(call->read.load, &positions, &(size_t){0});
    oracle_load_begins(call);
    call->loading = call->loaded = true;
    if (!call->ask.slow)
        sim_finish_load(call, TANDEM_OK);
    else if (service.on_load)
        service.on_load(call);
}

static void free_operation(sim_call *call) {
    if (call->verb == CALL_READ)
        tandem_read_free(&call->read);
    else
        tandem_write_free(&call->write);
}

/* A value is the number of the call that made it. */
static const sim_call *maker_of(const tandem_buffer *value) {
    uint32_t id;
    REQUIRE(value->size == sizeof id);
    memcpy(&id, value->data, sizeof id);
    REQUIRE(id < service.count);
    return service.calls[id];
}

static void yield(sim_task *task, tandem_need need) {
    sim_call *call = TANDEM_OWNER(task, sim_call, task);
    if (need == TANDEM_NEED_LOAD) {
        begin_load(call);
        return;
    }
    call->status = call->verb == CALL_READ ? call->read.status : call->write.status;
    if (call->verb == CALL_READ && call->status == TANDEM_OK) call->maker = maker_of(&call->value);
    if (call->verb == CALL_READ) call->source = call->read.verdict.info.source;
    free_operation(call);
    call->ended = true;
    sim_trace("%c's #%u returns \"%s\", of #%u", task->instance->letter, call->id,
              tandem_status_text(call->status), (call->maker ? call->maker : call)->id);
    oracle_call_ends(call);
    if (service.on_end) service.on_end(call);
}

static void translate_ask(sim_call *call, const sim_instance *instance) {
    const sim_ask *ask = &call->ask;
    const tandem_settings *settings = &instance->engine.settings;
    bool is_listed = ask->name == KEY_LISTED || ask->name == NAMESPACE;
    call->engine_ask =
        (tandem_ask){.scope = is_listed ? &instance->lists : &instance->whole,
                     .tags = call->tags,
                     .schema = ask->schema,
                     .ttl_ms = ask->ttl_ms ? ask->ttl_ms : settings->ttl_ms,
                     .stale_ttl_ms = ask->stale_ttl_ms ? ask->stale_ttl_ms : settings->stale_ttl_ms,
                     .min_version = ask->wants_latest ? oracle_version_of(ask->name) : 0,
                     .skip_local = ask->skip_local,
                     .no_store = ask->no_store,
                     .bypass = ask->bypass,
                     .fresh = ask->fresh};
    for (sim_name tag = TAG_T; tag <= TAG_U; tag++)
        if (ask->tags & WITH(tag)) call->tags[call->engine_ask.tag_count++] = bytes_of(tag);
}

static tandem_op *init_read(sim_call *call, tandem_engine *engine) {
    const sim_call *outer = call->ask.inside;
    REQUIRE(!outer || outer->loading);
    tandem_request request = {.ask = call->engine_ask,
                              .loads = !call->ask.no_loader,
                              .refreshes = call->ask.refreshes,
                              .outer = outer ? outer->read.load : NULL,
                              .value = &call->value};
    tandem_read_init(&call->read, engine, &request, bytes_of(call->ask.name));
    return &call->read.op;
}

static tandem_name_parts parts_of(const sim_call *call) {
    sim_name name = call->ask.name;
    if (name < SIM_KEYS) return tandem_key_parts(call->engine_ask.scope, bytes_of(name));
    return WITH(name) & SIM_TAGS ? tandem_tag_parts(bytes_of(name))
                                 : tandem_scope_parts(call->engine_ask.scope);
}

void sim_abandon_guard(sim_call *guard) {
    tandem_hold_end(&guard->task.instance->engine, &guard->hold);
}

static tandem_op *init_write(sim_call *call, tandem_engine *engine) {
    tandem_write *write = &call->write;
    tandem_write_init(write, engine);
    write->erase.repeat_after_ms = call->ask.repeat_after_ms;
    tandem_erase_add(&write->erase, parts_of(call), call->made.version);
    if (call->verb == CALL_SET) {
        tandem_write_store(write, &call->engine_ask, (tandem_bytes){&call->id, sizeof call->id});
    } else if (call->verb == CALL_GUARD) {
        REQUIRE(tandem_hold_begin(engine, &call->hold, parts_of(call), timeline.now_ms));
        tandem_write_guard(write, &call->hold, TANDEM_GUARD_ADD);
    } else if (call->verb == CALL_UNGUARD) {
        sim_abandon_guard(call->ask.guard);
        tandem_write_guard(write, &call->ask.guard->hold, TANDEM_GUARD_REMOVE);
    }
    return &write->op;
}

static sim_call *create(sim_instance *instance, sim_verb verb, sim_ask ask) {
    static const char *const verbs[] = {"read", "invalidate", "set", "guard", "unguard", "commit"};
    REQUIRE(service.count < SIM_MAX_CALLS);
    sim_call *call = allocate(sizeof *call);
    call->task.instance = instance;
    call->verb = verb;
    call->ask = ask;
    call->id = (uint32_t)service.count;
    service.calls[service.count++] = call;
    sim_trace("%c's #%u: %s %s%s%s, tags %#x, late %#x, schema %u, inside #%u", instance->letter,
              call->id, ask.refreshes ? "refresh" : verbs[verb], sim_text_of(ask.name),
              ask.fresh ? " fresh" : "", ask.versioned ? " versioned" : "", ask.tags, ask.late_tags,
              ask.schema, (ask.inside ? ask.inside : call)->id);
    translate_ask(call, instance);
    call->ended = verb == CALL_COMMIT;
    oracle_call_begins(call);
    return call;
}

sim_call *sim_begin(sim_instance *instance, sim_verb verb, sim_ask ask) {
    sim_call *call = create(instance, verb, ask);
    if (call->ended) return call;
    tandem_op *op = (verb == CALL_READ ? init_read : init_write)(call, &instance->engine);
    sim_task_start(&call->task, instance, op, yield);
    return call;
}

static void end_survey(sim_task *task, tandem_need need) {
    sim_batch *batch = TANDEM_OWNER(task, sim_batch, task);
    for (size_t i = 0; i < batch->survey.count; i++) {
        sim_call *call = batch->calls[i];
        tandem_read *read = &call->read;
        if (tandem_survey_answers(read->engine, &batch->keys[i], &read->request, &read->verdict)) {
            yield(&call->task, need);
        } else {
            tandem_read_hint(read, &batch->keys[i]);
            sim_task_start(&call->task, task->instance, &read->op, yield);
        }
    }
}

void sim_begin_batch(sim_instance *instance, const sim_ask *asks, size_t count) {
    REQUIRE(count && count <= SIM_MAX_BATCH);
    sim_batch *batch = allocate(sizeof *batch);
    batch->calls = &service.calls[service.count];
    for (size_t i = 0; i < count; i++) {
        sim_call *call = create(instance, CALL_READ, asks[i]);
        init_read(call, &instance->engine);
        REQUIRE(tandem_survey_suits(&instance->engine, &call->read.request));
        batch->keys[i] = call->read.sought;
    }
    batch->calls[0]->batch = batch;
    tandem_survey_init(&batch->survey, &instance->engine, batch->keys, count);
    sim_task_start(&batch->task, instance, &batch->survey.op, end_survey);
}

void sim_forget_calls(void) {
    while (service.count) {
        sim_call *call = service.calls[--service.count];
        if (!call->ended) free_operation(call);
        sim_cancel(&call->task.event);
        sim_cancel(&call->loader);
        if (call->batch) {
            sim_cancel(&call->batch->task.event);
            tandem_survey_free(&call->batch->survey);
            free(call->batch);
        }
        sim_abandon_guard(call);
        tandem_builder_free(&call->hold.name);
        tandem_buffer_free(&call->value);
        free(call->facts);
        free(call);
    }
    service.on_load = service.on_end = NULL;
    oracle_reset();
}
