#include "simulation/oracle.h"

static struct {
    sim_versions database;
    const sim_call *last_load[SIM_KEYS];
    bool may_load_twice; /* some call had an option that allows it */
} model;

void oracle_reset(void) { memset(&model, 0, sizeof model); }

uint64_t oracle_version_of(sim_name key) { return model.database.of[key] + 1; }

/* ---- Values ---- */

/* The name of a write in `floor` that the value is dead to, or SIM_NAMES. */
static sim_name killer_of(const sim_call *maker, const sim_versions *floor) {
    const sim_value *value = &maker->made;
    if (maker->verb == CALL_SET && !maker->ended) return SIM_NAMES;
    for (sim_name name = 0; name < SIM_NAMES; name++)
        if (value->names & WITH(name) && value->seen.of[name] < floor->of[name]) return name;
    sim_name killer = SIM_NAMES;
    for (size_t i = 0; i < value->part_count && killer == SIM_NAMES; i++)
        killer = killer_of(value->parts[i], floor);
    return killer;
}

bool oracle_is_current(const sim_call *maker) {
    return killer_of(maker, &model.database) == SIM_NAMES;
}

static unsigned names_over(const sim_ask *ask) {
    return WITH(ask->name) | ask->tags | ask->late_tags | WITH(EVERYTHING) |
           (ask->name == KEY_LISTED ? WITH(NAMESPACE) : 0);
}

static bool has_tags(const sim_call *maker, const sim_ask *ask) {
    return !(ask->tags & ~maker->made.names);
}

static bool suits(const sim_call *maker, const sim_ask *ask) {
    return maker->ask.name == ask->name && maker->ask.schema == ask->schema &&
           (maker->made.vague || has_tags(maker, ask));
}

/* ---- Writes ---- */

/* One that was queued, or sent to a deposed primary, holds once its instance has made it good. */
void oracle_notice_retries(void) {
    for (size_t i = 0; i < service.count; i++) {
        sim_call *call = service.calls[i];
        if (call->verb == CALL_READ || call->verb == CALL_COMMIT || !call->ended ||
            call->facts->acknowledged_ms)
            continue;
        const sim_instance *instance = call->task.instance;
        if (!instance->engine.queue.length && !instance->lost_invalidations &&
            instance->misled_until_ms < timeline.now_ms)
            call->facts->acknowledged_ms = timeline.now_ms;
    }
}

static void end_write(sim_call *call) {
    const sim_instance *instance = call->task.instance;
    call->made.seen = model.database;
    world.disturbances++;
    if (call->status != TANDEM_OK && call->status != TANDEM_QUEUED)
        sim_fail("P6: write #%u failed", call->id);
    if (call->status == TANDEM_OK && instance->misled_until_ms < call->facts->began_ms)
        call->facts->acknowledged_ms = timeline.now_ms;
}

/* A commit under a guard needs no invalidation. */
static void commit_under(const sim_call *guard, sim_facts *commit) {
    if (guard->status == TANDEM_OK && guard->facts->acknowledged_ms && !world.may_forget &&
        timeline.now_ms < guard->facts->began_ms + SURE_GUARD_LIFE_MS)
        commit->acknowledged_ms = timeline.now_ms;
}

/* ---- Reads ---- */

static void raise_floor(sim_versions *floor, const sim_call *write) {
    uint32_t *version = &floor->of[write->ask.name];
    if (*version < write->facts->version) *version = write->facts->version;
}

/* An instance is promised nothing of others' writes until it has learned of a deposed primary. */
static bool has_held_for(const sim_call *write, const sim_instance *instance, uint64_t time_ms) {
    uint64_t since_ms = tandem_max(write->facts->acknowledged_ms, instance->misled_until_ms);
    return write->facts->acknowledged_ms && since_ms <= timeline.now_ms - time_ms;
}

static bool is_own(const sim_call *write, const sim_instance *instance) {
    return write->task.instance == instance && write->verb != CALL_COMMIT;
}

static bool is_past_staleness(const sim_call *write, const sim_instance *instance) {
    const tandem_settings *settings = &instance->engine.settings;
    return has_held_for(write, instance,
                        settings->local.max_staleness_ms + settings->outage_staleness_ms);
}

bool oracle_binds(const sim_call *write, const sim_instance *instance) {
    return write->ended && (is_own(write, instance) || is_past_staleness(write, instance));
}

static void set_floors(const sim_call *read) {
    const sim_instance *instance = read->task.instance;
    sim_versions *floors = read->facts->floors;
    oracle_notice_retries();
    for (size_t i = 0; i < service.count; i++) {
        const sim_call *write = service.calls[i];
        if (write->verb == CALL_READ || !write->ended) continue;
        if (is_own(write, instance)) raise_floor(&floors[OWN_WRITES], write);
        if (!has_held_for(write, instance, 0)) continue;
        raise_floor(&floors[NO_RESURRECTION], write);
        if (read->ask.fresh || read->ask.inside) raise_floor(&floors[FRESH_ON_DEMAND], write);
        if (is_past_staleness(write, instance)) raise_floor(&floors[BOUNDED_STALENESS], write);
    }
}

/* The first promise that giving this value would break, or FLOORS. */
static size_t promise_against(const sim_call *read, const sim_call *maker) {
    size_t promise = read->source == TANDEM_FROM_REDIS ? NO_RESURRECTION : OWN_WRITES;
    while (promise < FLOORS && killer_of(maker, &read->facts->floors[promise]) == SIM_NAMES)
        promise++;
    return promise;
}

static void check_value(const sim_call *read) {
    const sim_call *maker = read->maker;
    size_t promise = promise_against(read, maker);
    if (!suits(maker, &read->ask))
        sim_fail("read #%u got the value of #%u, which has another key or schema, or lacks a tag",
                 read->id, maker->id);
    else if (promise < FLOORS)
        sim_fail("P%zu: read #%u got the value of #%u, which died with \"%s\"", promise + 1,
                 read->id, maker->id, sim_text_of(killer_of(maker, &read->facts->floors[promise])));
}

/* "Not found" does not say which load it came from, so any will do. */
static void check_absence(const sim_call *read) {
    for (size_t i = 0; i < service.count; i++) {
        const sim_call *maker = service.calls[i];
        if (maker->made.absent && suits(maker, &read->ask) &&
            promise_against(read, maker) == FLOORS)
            return;
    }
    sim_fail("P1 to P4: read #%u got a dead \"not found\"", read->id);
}

static bool may_give(const sim_call *read, tandem_status status) {
    const tandem_limits *limits = &read->task.instance->engine.limiter.limits;
    if (status == TANDEM_MISS) return read->ask.no_loader || read->ask.refreshes;
    if (status == TANDEM_OVERLOADED) return limits->running || limits->per_second;
    return status == TANDEM_OUTDATED ? read->ask.wants_latest : status == TANDEM_LOAD_FAILED;
}

static void end_read(const sim_call *read) {
    if (read->status == TANDEM_OK)
        check_value(read);
    else if (read->status == TANDEM_NOT_FOUND)
        check_absence(read);
    else if (!may_give(read, read->status))
        sim_fail("P6: read #%u gave no answer", read->id);
    oracle_check_options_of_read(read);
}

static void build_on(sim_value *outer, const sim_call *read) {
    outer->names |= read->loaded ? read->made.names & SIM_TAGS : read->ask.tags;
    outer->vague |= read->made.vague;
    outer->vague |= read->maker ? read->maker->made.vague : read->status == TANDEM_NOT_FOUND;
    if (!read->maker) return;
    outer->secret |= read->maker->made.secret;
    REQUIRE(outer->part_count < SIM_MAX_PARTS);
    outer->parts[outer->part_count++] = read->maker;
    outer->names |= read->maker->made.names & SIM_TAGS;
}

/* ---- One load ---- */

/* Until its heartbeat has noticed a lost root, an instance drops the fills that need trust. */
static bool is_at_ease(const sim_instance *instance) {
    if (timeline.now_ms < world.forgot_ms + instance->engine.local.max_staleness_ms) return false;
    const sim_bus *bus = &instance->bus;
    return instance->engine.session.id && bus->generation == instance->generation && !bus->inbox &&
           !bus->silent && !instance->engine.queue.length && !instance->lost_invalidations &&
           instance->paused_until_ms < timeline.now_ms &&
           !memcmp((const void *)instance->routes, (void *)world.primaries, sizeof world.primaries);
}

static bool is_calm(void) {
    for (size_t i = 0; i < SIM_INSTANCES; i++)
        if (!is_at_ease(world.instances[i])) return false;
    for (size_t i = 0; i < service.count; i++)
        if (service.calls[i]->verb != CALL_READ && !service.calls[i]->ended) return false;
    return true;
}

/* An instance that notices a flush applies an invalidation that nobody made, a stamp may reach
 * its end during a load, and the lease of a load that is refused may have ousted a record. */
static uint64_t count_disturbances(void) {
    uint64_t count = world.disturbances;
    for (size_t i = 0; i < SIM_INSTANCES; i++)
        count += world.instances[i]->engine.applied + world.instances[i]->engine.report.overloads;
    for (sim_server *server = world.servers; server; server = server->next)
        count += server->redis.expirations;
    return count;
}

static bool is_undisturbed(const sim_call *call) {
    const tandem_settings *settings = &call->task.instance->engine.settings;
    uint64_t patience_ms =
        tandem_min(tandem_min(settings->wait_timeout_ms, settings->max_load_ms),
                   tandem_min(call->engine_ask.ttl_ms, settings->not_found_ttl_ms) / 2);
    return call->facts->began_calm && call->facts->disturbances == count_disturbances() &&
           timeline.now_ms + CLOCK_SLACK_MS < call->facts->began_ms + patience_ms;
}

static bool refresh_one_record(const sim_call *call, const sim_call *other) {
    if (!other->loading) return false;
    const tandem_claim *a = &call->load->claim, *b = &other->load->claim;
    return a->refreshes && b->refreshes && !memcmp(a->refreshed, b->refreshed, sizeof a->refreshed);
}

void oracle_load_begins(sim_call *call) {
    const sim_call *other = model.last_load[call->ask.name];
    model.last_load[call->ask.name] = call;
    call->made.seen = model.database;
    if (call->ask.versioned) {
        uint64_t version = oracle_version_of(call->ask.name);
        call->made.version = version - tandem_min(call->ask.lag, version - 1);
    }
    oracle_check_options_of_load(call);
    /* A read inside a loader does not wait while loads are in line. */
    world.disturbances += call->ask.inside && call->task.instance->engine.limiter.waiting;
    if (!other || model.may_load_twice || !is_undisturbed(call) || !is_undisturbed(other)) return;
    if ((call->ask.refreshes || other->ask.refreshes) && !refresh_one_record(call, other)) return;
    bool is_kept = other->route == TANDEM_USE_PRIMARY; /* a late tag may disprove another route */
    if (other->loading || (is_kept && !tandem_is_error(other->load_status) &&
                           suits(other, &call->ask) && has_tags(other, &call->ask)))
        sim_fail("P5: #%u loads what #%u has loaded or is loading", call->id, other->id);
}

/* ---- Calls ---- */

void oracle_call_begins(sim_call *call) {
    call->facts = allocate(sizeof *call->facts);
    *call->facts = (sim_facts){
        .began_ms = timeline.now_ms, .disturbances = count_disturbances(), .began_calm = is_calm()};
    call->made.names = names_over(&call->ask);
    const sim_ask *ask = &call->ask;
    call->made.secret = ask->no_store || ask->bypass || ask->declines;
    model.may_load_twice |= call->made.secret || ask->lag || ask->wants_latest ||
                            ask->repeat_after_ms || call->verb == CALL_GUARD;
    if (call->verb == CALL_READ) {
        set_floors(call);
        return;
    }
    call->facts->version = ++model.database.of[ask->name];
    if (ask->versioned) call->made.version = oracle_version_of(ask->name);
    if (call->verb == CALL_COMMIT) commit_under(ask->guard, call->facts);
    world.disturbances++;
}

void oracle_call_ends(sim_call *call) {
    call->facts->ended_ms = timeline.now_ms;
    if (call->verb == CALL_READ)
        end_read(call);
    else
        end_write(call);
    if (call->ask.inside) build_on(&call->ask.inside->made, call);
}
