/* What the options promise. See oracle.h. */
#include "simulation/oracle.h"

static bool was_acknowledged_before(const sim_call *write, const sim_call *read) {
    return write->verb != CALL_READ && write->verb != CALL_COMMIT &&
           write->facts->acknowledged_ms && write->facts->acknowledged_ms < read->facts->began_ms;
}

/* ---- Loads ---- */

static void check_limit(const sim_call *call) {
    uint64_t limit = call->task.instance->engine.limiter.limits.running, running = 0;
    for (size_t i = 0; i < service.count; i++) {
        const sim_call *other = service.calls[i];
        running += other->task.instance == call->task.instance && other->loading &&
                   !other->ask.inside && other->lead == other && other != call->lead;
    }
    if (limit && running >= limit && !call->ask.inside)
        sim_fail("the loader of #%u is past max_concurrent_loads", call->id);
}

static void check_route(const sim_call *call) {
    const sim_instance *instance = call->task.instance;
    if (call->route != TANDEM_USE_REPLICA || instance->misled_until_ms) return;
    unsigned names = (call->made.names & ~SIM_TAGS) | call->ask.tags;
    for (size_t i = 0; i < call->id; i++) {
        const sim_call *write = service.calls[i];
        if (was_acknowledged_before(write, call) && names & WITH(write->ask.name) &&
            write->facts->began_ms + instance->engine.settings.replica_lag_ms > timeline.now_ms)
            sim_fail("#%u is sent to a replica that may lack #%u", call->id, write->id);
    }
}

void oracle_check_options_of_load(const sim_call *call) {
    check_limit(call);
    check_route(call);
}

/* ---- Reads ---- */

static void check_life(const sim_call *read) {
    const sim_call *maker = read->maker;
    uint64_t life_ms = maker->engine_ask.ttl_ms + read->engine_ask.stale_ttl_ms + CLOCK_SLACK_MS;
    if (maker->ended && maker->facts->ended_ms + life_ms < read->facts->began_ms)
        sim_fail("read #%u got the value of #%u, which had expired", read->id, maker->id);
}

static void check_floors(const sim_call *read) {
    uint64_t version = read->maker->made.version;
    if (!version || read->source != TANDEM_FROM_REDIS || world.may_forget) return;
    for (size_t i = 0; i < read->id; i++) {
        const sim_call *write = service.calls[i];
        if (was_acknowledged_before(write, read) && write->status == TANDEM_OK &&
            write->ask.name == read->ask.name && write->made.version > version &&
            timeline.now_ms < write->facts->began_ms + write->engine_ask.ttl_ms)
            sim_fail("Redis gave read #%u a lower version than #%u stated", read->id, write->id);
    }
}

static void check_guards(const sim_call *read) {
    if (read->source != TANDEM_FROM_REDIS || world.may_forget) return;
    for (size_t i = 0; i < read->id; i++) {
        const sim_call *guard = service.calls[i];
        if (guard->hold.listed && guard->ask.name == read->ask.name && guard->status == TANDEM_OK &&
            was_acknowledged_before(guard, read) &&
            timeline.now_ms < guard->facts->began_ms + SURE_GUARD_LIFE_MS)
            sim_fail("Redis answered read #%u under the guard of #%u", read->id, guard->id);
    }
}

void oracle_check_options_of_read(const sim_call *read) {
    const sim_call *maker = read->maker;
    check_guards(read);
    if (!maker || maker == read) return;
    if (maker->made.secret || read->ask.bypass ||
        (read->ask.skip_local && read->source == TANDEM_FROM_LOCAL))
        sim_fail("a mode should have kept the value of #%u from read #%u", maker->id, read->id);
    if (maker->made.version < read->engine_ask.min_version)
        sim_fail("read #%u got the value of #%u, which is below min_version", read->id, maker->id);
    check_life(read);
    check_floors(read);
}
