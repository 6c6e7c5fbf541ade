#include "simulation/call.h"

#include "engine/scope.h"
#include "simulation/oracle.h"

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
    if (status == TANDEM_OK)
        status = tandem_load_set_value(load, (tandem_bytes){&call->id, sizeof call->id});
    else if (tandem_is_error(status))
        status = tandem_load_fail(load, "the database is down");
    call->read.status = status;
    sim_schedule_soon(&call->task.event);
}

static void begin_load(sim_call *call) {
    sim_trace("%c's loader for #%u begins", call->task.instance->letter, call->id);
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
    free_operation(call);
    call->ended = true;
    sim_trace("%c's #%u returns \"%s\", of #%u", task->instance->letter, call->id,
              tandem_status_text(call->status), (call->maker ? call->maker : call)->id);
    oracle_call_ends(call);
    if (service.on_end) service.on_end(call);
}

static void translate_ask(sim_call *call, const sim_instance *instance) {
    const sim_ask *ask = &call->ask;
    bool is_listed = ask->name == KEY_LISTED || ask->name == NAMESPACE;
    call->engine_ask = (tandem_ask){.scope = is_listed ? &instance->lists : &instance->whole,
                                    .tags = call->tags,
                                    .schema = ask->schema,
                                    .ttl_ms = instance->engine.settings.ttl_ms,
                                    .fresh = ask->fresh};
    for (sim_name tag = TAG_T; tag <= TAG_U; tag++)
        if (ask->tags & WITH(tag)) call->tags[call->engine_ask.tag_count++] = bytes_of(tag);
}

static tandem_op *init_read(sim_call *call, tandem_engine *engine) {
    const sim_call *outer = call->ask.inside;
    REQUIRE(!outer || outer->loading);
    tandem_request request = {.ask = call->engine_ask,
                              .loads = !call->ask.no_loader,
                              .outer = outer ? outer->read.load : NULL,
                              .value = &call->value};
    tandem_read_init(&call->read, engine, &request, bytes_of(call->ask.name));
    return &call->read.op;
}

static tandem_op *init_write(sim_call *call, tandem_engine *engine) {
    sim_name name = call->ask.name;
    const tandem_scope *scope = call->engine_ask.scope;
    tandem_write_init(&call->write, engine);
    tandem_write_add(&call->write, name < SIM_KEYS         ? tandem_key_parts(scope, bytes_of(name))
                                   : WITH(name) & SIM_TAGS ? tandem_tag_parts(bytes_of(name))
                                                           : tandem_scope_parts(scope));
    if (call->verb == CALL_SET)
        tandem_write_store(&call->write, &call->engine_ask,
                           (tandem_bytes){&call->id, sizeof call->id});
    return &call->write.op;
}

sim_call *sim_begin(sim_instance *instance, sim_verb verb, sim_ask ask) {
    static const char *const verbs[] = {"read", "invalidate", "set"};
    REQUIRE(service.count < SIM_MAX_CALLS);
    sim_call *call = allocate(sizeof *call);
    call->verb = verb;
    call->ask = ask;
    call->id = (uint32_t)service.count;
    service.calls[service.count++] = call;
    sim_trace("%c's #%u: %s %s%s, tags %#x, late %#x, schema %u, inside #%u", instance->letter,
              call->id, verbs[verb], sim_text_of(ask.name), ask.fresh ? " fresh" : "", ask.tags,
              ask.late_tags, ask.schema, (ask.inside ? ask.inside : call)->id);
    translate_ask(call, instance);
    tandem_op *op = (verb == CALL_READ ? init_read : init_write)(call, &instance->engine);
    sim_task_start(&call->task, instance, op, yield);
    oracle_call_begins(call);
    return call;
}

void sim_forget_calls(void) {
    while (service.count) {
        sim_call *call = service.calls[--service.count];
        if (!call->ended) free_operation(call);
        sim_cancel(&call->task.event);
        sim_cancel(&call->loader);
        tandem_buffer_free(&call->value);
        free(call->facts);
        free(call);
    }
    service.on_load = service.on_end = NULL;
    oracle_reset();
}
