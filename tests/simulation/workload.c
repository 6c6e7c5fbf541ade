/* Random calls, with loaders that take time, fail, find nothing and read other keys. */
#include "simulation/scenario.h"

enum { CALLS = 60 };

/* But for the first three, each is a chance in percent. */
static struct {
    unsigned calls_left, key_count, gap_ms;
    unsigned chase, write, set, tag_write, clear;
    unsigned tags, late_tags, fresh, no_loader, other_schema;
    unsigned nested, slow, absent, failing;
    unsigned survey, many, mode, versioned, guard, repeat, insert;
} mix;

static sim_event next_call;

static unsigned any_tags(unsigned percent) {
    return sim_chance(percent) ? (1 + sim_draw(3)) << TAG_T : 0;
}

static sim_ask any_ask(sim_name key) {
    sim_ask ask = {.name = key, .slow = true};
    ask.tags = any_tags(mix.tags);
    ask.schema = sim_chance(mix.other_schema);
    ask.versioned = sim_chance(mix.versioned);
    return ask;
}

static sim_ask any_read(sim_name key) {
    sim_ask ask = any_ask(key);
    ask.late_tags = any_tags(mix.late_tags);
    ask.fresh = sim_chance(mix.fresh);
    ask.no_loader = sim_chance(mix.no_loader);
    ask.skip_local = sim_chance(mix.mode);
    ask.no_store = sim_chance(mix.mode);
    ask.declines = sim_chance(mix.mode);
    ask.lag = ask.versioned && sim_chance(30) ? 1 + sim_draw(2) : 0;
    ask.wants_latest = sim_chance(mix.versioned / 4);
    return ask;
}

/* A batch has one namespace and one min_version. */
static void begin_many(sim_instance *instance, sim_ask ask, sim_name least) {
    unsigned others = sim_draw(WITH(mix.key_count)) & ~(WITH(least) - 1) & ~WITH(KEY_LISTED);
    ask.wants_latest = false;
    sim_begin_many(instance, ask, WITH(ask.name) | (ask.name == KEY_LISTED ? 0 : others));
}

static void begin_read(sim_instance *instance, sim_name key, sim_call *inside) {
    sim_ask ask = any_read(key);
    ask.inside = inside;
    ask.bypass = sim_chance(mix.mode);
    if (sim_chance(mix.many))
        begin_many(instance, ask, inside ? inside->ask.name + 1 : KEY_K);
    else
        sim_begin(instance, CALL_READ, ask);
}

static void begin_survey(sim_instance *instance) {
    sim_ask asks[SIM_MAX_BATCH];
    for (size_t i = 0; i < SIM_MAX_BATCH; i++) asks[i] = any_read(sim_draw(mix.key_count));
    sim_begin_survey(instance, asks, SIM_MAX_BATCH);
}

/* A loader reads only later keys than its own, so there are no cycles. */
static void run_loader(sim_event *event) {
    sim_call *call = TANDEM_OWNER(event, sim_call, loader);
    unsigned later_keys = mix.key_count - 1 - call->ask.name;
    if (later_keys && call->made.part_count < 2 && sim_chance(mix.nested))
        begin_read(call->task.instance, call->ask.name + 1 + sim_draw(later_keys), call);
    else if (sim_chance(mix.failing))
        sim_finish_load(call, TANDEM_LOAD_FAILED);
    else
        sim_finish_load(call, sim_chance(mix.absent) ? TANDEM_NOT_FOUND : TANDEM_OK);
}

/* Its process commits, and then either ends the guard or dies. */
static void end_transaction(sim_event *event) {
    sim_call *guard = TANDEM_OWNER(event, sim_call, loader);
    sim_ask ask = {.name = guard->ask.name, .guard = guard};
    sim_begin(guard->task.instance, CALL_COMMIT, ask);
    if (sim_chance(30))
        sim_abandon_guard(guard);
    else
        sim_begin(guard->task.instance, CALL_UNGUARD, ask);
}

static void work_a_while(sim_call *call, void (*then)(sim_event *event)) {
    sim_cancel(&call->loader); /* each key of an inner batch asks for this */
    call->loader = sim_event_in(call->task.instance, then);
    bool is_slow = call->verb == CALL_GUARD || sim_chance(mix.slow);
    sim_schedule(&call->loader, timeline.now_ms + (is_slow ? any_duration() : sim_draw(4)));
}

static void begin_write(sim_instance *instance, sim_name key) {
    sim_ask ask = any_ask(key);
    sim_verb verb = sim_chance(mix.guard) ? CALL_GUARD : CALL_INVALIDATE;
    if (sim_chance(mix.set)) verb = CALL_SET;
    if (sim_chance(mix.insert)) verb = CALL_INSERT;
    if (verb == CALL_INVALIDATE && sim_chance(mix.clear))
        ask = (sim_ask){.name = EVERYTHING};
    else if (verb == CALL_INVALIDATE && sim_chance(mix.tag_write))
        ask = (sim_ask){.name = TAG_T + sim_draw(3)};
    if (sim_chance(mix.repeat)) ask.repeat_after_ms = 1 + any_duration();
    sim_begin(instance, verb, ask);
}

static bool takes_a_call(unsigned percent) {
    bool takes = mix.calls_left && sim_chance(percent);
    mix.calls_left -= takes;
    return takes;
}

/* Races need a write during a load, and are seen by a read after it. */
static void on_load(sim_call *call) {
    work_a_while(call, run_loader);
    if (takes_a_call(mix.chase)) begin_write(any_instance(), call->ask.name);
}

static void on_end(sim_call *call) {
    if (call->ask.inside) work_a_while(call->ask.inside, run_loader);
    if (call->verb == CALL_GUARD) work_a_while(call, end_transaction);
    if (call->wants_refresh && !call->ask.refreshes) {
        sim_ask ask = call->ask;
        ask.refreshes = true;
        sim_begin(call->task.instance, CALL_READ, ask);
    }
    if ((call->loaded || call->verb != CALL_READ) && takes_a_call(mix.chase))
        begin_read(sim_chance(50) ? call->task.instance : any_instance(),
                   (sim_name)(call->ask.name % mix.key_count), NULL);
}

static void begin_call(sim_event *event) {
    if (!takes_a_call(100)) return;
    sim_instance *instance = any_instance();
    sim_name key = sim_draw(mix.key_count);
    if (sim_chance(mix.write))
        begin_write(instance, key);
    else if (sim_chance(mix.survey))
        begin_survey(instance);
    else
        begin_read(instance, key, NULL);
    sim_schedule(event, timeline.now_ms + (sim_chance(5) ? any_duration() : sim_draw(mix.gap_ms)));
}

void workload_start(void) {
    mix.calls_left = CALLS;
    mix.key_count = 1 + sim_draw(SIM_KEYS);
    mix.gap_ms = 2U << sim_draw(7);
    mix.chase = perhaps_up_to(60);
    mix.write = 2 + sim_draw(25);
    mix.set = perhaps_up_to(60);
    mix.tag_write = sim_draw(100);
    /* On Cluster a clear is 16,384 commands, which cost more than several whole runs. */
    mix.clear = !world.sharded || sim_chance(5) ? perhaps_up_to(25) : 0;
    mix.tags = perhaps_up_to(100);
    mix.late_tags = perhaps_up_to(100);
    mix.fresh = perhaps_up_to(50);
    mix.no_loader = perhaps_up_to(40);
    mix.other_schema = sim_chance(10) ? 20 : 0;
    mix.nested = perhaps_up_to(70);
    mix.slow = perhaps_up_to(60);
    mix.absent = sim_chance(15) ? 30 : 0;
    mix.failing = perhaps_up_to(15);
    mix.survey = perhaps_up_to(30);
    mix.many = perhaps_up_to(70);
    mix.mode = sim_chance(15) ? 10 : 0;
    mix.versioned = sim_chance(25) ? 90 : 0;
    mix.guard = sim_chance(20) ? 30 : 0;
    mix.repeat = sim_chance(10) ? 30 : 0;
    mix.insert = sim_chance(25) ? 70 : 0;
    if (mix.insert) filter_start();

    service.on_load = on_load;
    service.on_end = on_end;
    next_call = (sim_event){.run = begin_call};
    sim_schedule(&next_call, timeline.now_ms + sim_draw(50));
}

bool workload_has_begun_all(void) { return !mix.calls_left; }
