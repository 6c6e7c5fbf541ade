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

void sim_end_load(sim_call *call, tandem_status status) {
    REQUIRE(call->loading);
    sim_trace("%c's loader for #%u returns \"%s\"", call->task.instance->letter, call->id,
              tandem_status_text(status));
    call->loading = false;
    call->made.absent = status == TANDEM_NOT_FOUND;
    tandem_load *load = call->load;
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
    call->load_status = status;
}

void sim_finish_load(sim_call *call, tandem_status status) {
    if (call->is_of_many) {
        sim_finish_loads(call, status);
        return;
    }
    sim_end_load(call, status);
    call->read.status = call->load_status;
    sim_schedule_soon(&call->task.event);
}

void sim_begin_load(sim_call *call, tandem_load *load, const sim_call *lead) {
    sim_trace("%c's loader for #%u begins", call->task.instance->letter, call->id);
    const tandem_bytes *positions;
    call->load = call->outer = load;
    call->lead = lead;
    call->route = tandem_load_route(load, &positions, &(size_t){0});
    oracle_load_begins(call);
    call->loading = call->loaded = true;
}

void sim_run_loader(sim_call *lead) {
    if (!lead->ask.slow)
        sim_finish_load(lead, TANDEM_OK);
    else if (service.on_load)
        service.on_load(lead);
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

static void end_call(sim_call *call, tandem_status status) {
    call->status = status;
    call->ended = true;
    sim_trace("%c's #%u returns \"%s\", of #%u", call->task.instance->letter, call->id,
              tandem_status_text(status), (call->maker ? call->maker : call)->id);
    oracle_call_ends(call);
    if (service.on_end) service.on_end(call);
}

void sim_end_read(sim_call *call, tandem_verdict verdict, const tandem_buffer *value) {
    if (verdict.status == TANDEM_OK) call->maker = maker_of(value);
    call->source = verdict.info.source;
    call->wants_refresh = verdict.wants_refresh;
    end_call(call, verdict.status);
}

void sim_yield(sim_task *task, tandem_need need) {
    sim_call *call = TANDEM_OWNER(task, sim_call, task);
    if (need == TANDEM_NEED_LOAD) {
        sim_begin_load(call, call->read.load, call);
        sim_run_loader(call);
        return;
    }
    free_operation(call);
    if (call->verb == CALL_READ)
        sim_end_read(call, call->read.verdict, &call->value);
    else
        end_call(call, call->write.status);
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

tandem_request sim_request_of(sim_call *call) {
    const sim_call *inside = call->ask.inside;
    REQUIRE(!inside || inside->loading);
    return (tandem_request){.ask = call->engine_ask,
                            .loads = !call->ask.no_loader,
                            .refreshes = call->ask.refreshes,
                            .outer = inside ? inside->outer : NULL,
                            .value = &call->value};
}

tandem_op *sim_init_read(sim_call *call) {
    tandem_request request = sim_request_of(call);
    tandem_read_init(&call->read, &call->task.instance->engine, &request, bytes_of(call->ask.name));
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

static tandem_op *init_write(sim_call *call) {
    tandem_engine *engine = &call->task.instance->engine;
    tandem_write *write = &call->write;
    tandem_write_init(write, engine);
    write->erase.repeat_after_ms = call->ask.repeat_after_ms;
    if (call->verb == CALL_INSERT)
        tandem_write_add(write,
                         (tandem_name_parts){.kind = TANDEM_KIND_MEMBER, .text = sim_row_of(call)});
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

sim_call *sim_create_call(sim_instance *instance, sim_verb verb, sim_ask ask) {
    static const char *const verbs[] = {"read",  "invalidate", "set",   "insert",
                                        "guard", "unguard",    "commit"};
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
    sim_call *call = sim_create_call(instance, verb, ask);
    if (call->ended) return call;
    tandem_op *op = (verb == CALL_READ ? sim_init_read : init_write)(call);
    sim_task_start(&call->task, instance, op, sim_yield);
    return call;
}

void sim_forget_calls(void) {
    while (service.count) {
        sim_call *call = service.calls[--service.count];
        if (!call->ended && !call->is_of_many) free_operation(call);
        sim_cancel(&call->task.event);
        sim_cancel(&call->loader);
        sim_forget_batch(call);
        sim_abandon_guard(call);
        tandem_builder_free(&call->hold.name);
        tandem_buffer_free(&call->value);
        free(call->facts);
        free(call);
    }
    service.on_load = service.on_end = NULL;
    oracle_reset();
}
