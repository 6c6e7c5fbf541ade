#include "engine/stage.h"

#include <fnmatch.h>

/* Enough to keep apart the names that the tests use. */
enum { CLUSTER_SHARDS = 31, MAX_TRAPS = 8 };

static trap traps[MAX_TRAPS];
static size_t trap_count;

static struct {
    void (*intruder)(void);
    const pthread_mutex_t *harmless;
    size_t gap, gaps_passed;
} intrusion;

/* ---- Tests ---- */

static void spring_traps(sim_packet *packet) {
    for (trap *each = traps; each < traps + trap_count; each++) {
        if (each->sprung || each->from != packet->from || each->returning != packet->returning ||
            (each->server && each->server != packet->server) ||
            fnmatch(each->pattern, packet->label, 0))
            continue;
        each->sprung = packet->event.held = true;
        each->packet = packet;
        return;
    }
}

static int set_up(size_t shard_count) {
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread */
    timeline = (sim_timeline){.traces = getenv("TANDEM_TRACE") != NULL};
    tandem_settings settings = sim_default_settings();
    settings.local.max_staleness_ms = STALENESS_MS;
    sim_world_create(&settings, shard_count);
    world.meddle = spring_traps;
    trap_count = 0;
    sim_run_for(0);
    return 0;
}

static void tear_down(void) {
    timeline.between_locks = NULL;
    sim_forget_calls();
    sim_world_destroy();
}

int stage_one_primary(__attribute__((unused)) void **state) { return set_up(1); }
int stage_cluster(__attribute__((unused)) void **state) { return set_up(CLUSTER_SHARDS); }

int stage_end(__attribute__((unused)) void **state) {
    tear_down();
    if (*timeline.failure) print_error("%s\n", timeline.failure);
    return *timeline.failure;
}

static void start_over(void) {
    assert_string_equal(timeline.failure, "");
    tear_down();
    set_up(world.shard_count);
}

void for_each(unsigned names, void (*scene)(sim_name name)) {
    for (sim_name name = 0; name < SIM_NAMES; name++) {
        if (!(names & WITH(name))) continue;
        scene(name);
        start_over();
    }
}

void pass(uint64_t duration_ms) {
    sim_run_for(duration_ms);
    assert_string_equal(timeline.failure, "");
}

/* ---- Calls ---- */

sim_call *begin(sim_instance *instance, sim_verb verb, sim_ask ask) {
    sim_call *call = sim_begin(instance, verb, ask);
    pass(0);
    return call;
}

sim_call *begin_loading(sim_instance *instance, sim_ask ask) {
    ask.slow = true;
    sim_call *call = begin(instance, CALL_READ, ask);
    assert_true(call->loading);
    return call;
}

void assert_returned(const sim_call *call, tandem_status status) {
    assert_true(call->ended);
    assert_int_equal(call->status, status);
}

void finish_with(sim_call *call, tandem_status status) {
    assert_true(call->loading);
    sim_finish_load(call, status);
    pass(0);
    assert_returned(call, status);
}

void finish(sim_call *call) { finish_with(call, TANDEM_OK); }

void invalidate(sim_instance *instance, sim_name name) {
    assert_returned(BEGIN_INVALIDATING(instance, name), TANDEM_OK);
}

void queue_invalidation(sim_instance *instance, sim_name name) {
    instance->isolated = true;
    assert_returned(BEGIN_INVALIDATING(instance, name), TANDEM_QUEUED);
    instance->isolated = false;
}

bool is_current(const sim_call *read) { return read->maker && oracle_is_current(read->maker); }

bool redis_supplies(sim_name key) {
    const sim_call *get = READ(C, .name = key, .fresh = true, .no_loader = true);
    assert_true(get->ended);
    return get->status != TANDEM_MISS;
}

bool l1_answers(sim_instance *instance, sim_name key) {
    const sim_call *get = READ(instance, .name = key, .no_loader = true);
    return get->maker && get->source == TANDEM_FROM_LOCAL;
}

/* ---- The network ---- */

trap *hold(const sim_instance *from, const char *pattern) {
    assert_true(trap_count < MAX_TRAPS);
    traps[trap_count] = (trap){.from = from, .pattern = pattern};
    return &traps[trap_count++];
}

trap *hold_reply(const sim_instance *from, const char *pattern) {
    trap *held = hold(from, pattern);
    held->returning = true;
    return held;
}

static void handle(trap *held, void (*action)(sim_packet *packet)) {
    assert_non_null(held->packet);
    action(held->packet);
    pass(0);
}

static void let_go(sim_packet *packet) { packet->event.held = false; }

void time_out(trap *held) { handle(held, sim_time_out); }
void send_again(trap *held) { handle(held, sim_send_again); }

void release(trap *held) {
    handle(held, let_go);
    held->packet = NULL;
}

void stall(sim_instance *instance) { sim_stall(&instance->bus, true); }

void resume(sim_instance *instance) {
    sim_stall(&instance->bus, false);
    pass(0);
}

void unsubscribe(sim_instance *instance) {
    instance->bus.barred = true;
    sim_hang_up(&instance->bus);
    pass(0);
}

void resubscribe(sim_instance *instance) {
    instance->bus.barred = false;
    pass(BEAT_MS);
    assert_true(instance->bus.attached);
}

sim_server *primary_of(const char *name) {
    char key[64];
    FORMAT(key, "%s%s", A->engine.prefix.buffer.data, name);
    return world.primaries[sim_shard_of(tandem_str(key))];
}

/* ---- Between two statements ---- */

static void intrude(void) {
    timeline.between_locks = NULL;
    intrusion.intruder();
    sim_run_for(0);
}

static void count_gap(void) {
    bool is_open = !timeline.locks_held ||
                   (timeline.locks_held == 1 && timeline.first_lock == intrusion.harmless);
    if (is_open && intrusion.gaps_passed++ == intrusion.gap) intrude();
}

void let_in(void (*intruder)(void), const pthread_mutex_t *harmless) {
    intrusion.intruder = intruder;
    intrusion.harmless = harmless;
    intrusion.gaps_passed = 0;
    timeline.between_locks = count_gap;
}

void shut_out(void) {
    if (timeline.between_locks) intrude();
}

void at_every_gap(void (*scene)(void)) {
    intrusion.gap = 0;
    do {
        scene();
        start_over();
    } while (intrusion.gaps_passed > intrusion.gap++);
    assert_true(intrusion.gap > 2);
}
