/* Random trouble for packets, threads, subscriptions, processes and servers. */
#include "simulation/scenario.h"

enum { DEEPEST_PREEMPTION = 2 };

/* The rates are in thousandths. */
static struct {
    unsigned hop_ms, long_delay, loss, duplication, preemption;
    unsigned slow_paths, slow_ms, salt;
    unsigned kinds, gap_ms; /* of `faults` */
    unsigned successions_left, preempted;
} trouble;

static sim_event next_fault;

static bool happens(unsigned rate) { return rate && sim_draw(1000) < rate; }

/* ---- Packets and threads ---- */

/* A path is such as A's fills, or the replies to B's DELs. Some are slow for a whole run, which
 * opens a race's window again and again. */
static uint64_t lag_of(const sim_packet *packet) {
    tandem_bytes verb = {packet->label, strcspn(packet->label, " ")};
    uint64_t hash = tandem_hash(verb, trouble.salt + 2 * packet->from->index + packet->returning);
    return hash % 1000 < trouble.slow_paths ? sim_draw(trouble.slow_ms) : 0;
}

static uint64_t delay(void) {
    if (!happens(trouble.long_delay)) return sim_draw(trouble.hop_ms);
    world.disturbances++;
    return any_duration();
}

/* What the sender has given up on may still land, however late. */
static void meddle(sim_packet *packet) {
    if (!packet->task) return;
    uint64_t lag_ms = lag_of(packet);
    packet->event.due_ms += lag_ms;
    /* A whole load may then pass between the reading of a stamp and that of its record. */
    world.disturbances += lag_ms && world.sharded;
    if (happens(trouble.loss))
        sim_time_out(packet);
    else if (happens(trouble.duplication))
        sim_send_again(packet);
    else
        return;
    if (sim_chance(30))
        sim_drop(packet);
    else
        sim_schedule(&packet->event, timeline.now_ms + any_duration());
}

static void preempt(void) {
    if (timeline.locks_held || trouble.preempted == DEEPEST_PREEMPTION ||
        !happens(trouble.preemption))
        return;
    uint64_t duration_ms = sim_chance(10) ? any_duration() : sim_draw(20);
    sim_trace("a thread is preempted");
    world.disturbances += duration_ms >= 20;
    trouble.preempted++;
    sim_run_for(duration_ms);
    trouble.preempted--;
    sim_trace("the thread goes on");
}

/* ---- Instances ---- */

static sim_instance *victim(const char *happening) {
    sim_instance *instance = any_instance();
    sim_trace("%c %s", instance->letter, happening);
    return instance;
}

static void pause_process(void) {
    uint64_t until_ms = timeline.now_ms + any_duration();
    victim("is paused")->paused_until_ms = until_ms;
}

static void isolate(void) { victim("is cut off")->isolated = true; }
static void cut_subscription(void) { sim_hang_up(&victim("loses its subscription")->bus); }
static void stall_subscription(void) { sim_stall(&victim("stops listening")->bus, true); }
static void silence_subscription(void) { victim("is sent nothing more")->bus.silent = true; }
static void bar_subscription(void) { victim("may not subscribe")->bus.barred = true; }

static void repair(sim_instance *instance) {
    instance->isolated = instance->bus.barred = false;
    sim_stall(&instance->bus, false);
    if (instance->bus.silent) sim_hang_up(&instance->bus);
    if (!instance->bus.server) instance->bus.silent = false;
}

/* ---- Servers ---- */

static sim_server *any_primary(void) { return world.primaries[sim_draw(world.shard_count)]; }

static void evict(void) {
    fake_redis *redis = &any_primary()->redis;
    const fake_key *key = redis->keys;
    for (unsigned skipped = sim_draw(HASH_COUNT(key)); skipped; skipped--) key = key->hh.next;
    if (!key) return;
    sim_trace("%.*s is evicted", (int)key->hh.keylen, key->name);
    redis->slot = FAKE_ANY_SLOT;
    fake_delete(redis, (tandem_bytes){key->name, key->hh.keylen});
}

static void flush(void) {
    sim_trace("a server is flushed");
    fake_flush(&any_primary()->redis);
}

static void fill_memory(void) {
    sim_trace("a server is full");
    any_primary()->redis.full = true;
}

static void replace(sim_succession how) {
    sim_server *primary = any_primary();
    if (!trouble.successions_left || sim_chance(60)) {
        sim_replicate(primary);
        return;
    }
    trouble.successions_left--;
    sim_replace(primary, how);
}

static void restart(void) { replace(SIM_RESTART); }
static void promote(void) { replace(SIM_PROMOTE); }
static void depose(void) { replace(SIM_DEPOSE); }

/* ---- Choosing ---- */

static const struct {
    void (*strike)(void);
    bool loses_keys;
} faults[] = {
    {pause_process, false},
    {isolate, false},
    {cut_subscription, false},
    {stall_subscription, false},
    {silence_subscription, false},
    {bar_subscription, false},
    {evict, true},
    {flush, true},
    {fill_memory, true},
    {restart, true},
    {promote, true},
    {depose, true},
};

static void strike(sim_event *event) {
    unsigned kind = sim_draw(COUNT_OF(faults));
    if (trouble.kinds & 1U << kind) {
        world.disturbances++;
        if (faults[kind].loses_keys) world.forgot_ms = timeline.now_ms;
        faults[kind].strike();
    } else if (sim_chance(15)) {
        repair(victim("is repaired"));
        any_primary()->redis.full = false;
    }
    sim_schedule(event, timeline.now_ms + 1 + sim_draw(trouble.gap_ms));
}

void faults_start(void) {
    bool calm = sim_chance(15);
    trouble.hop_ms = 1 + sim_draw(4);
    trouble.preemption = perhaps_up_to(20);
    trouble.long_delay = calm ? 0 : perhaps_up_to(60);
    trouble.loss = calm ? 0 : perhaps_up_to(80);
    trouble.duplication = calm ? 0 : perhaps_up_to(80);
    trouble.slow_paths = calm ? 0 : sim_draw(400);
    trouble.slow_ms = 8U << sim_draw(6);
    trouble.salt = sim_draw(1U << 30);
    trouble.kinds = 0;
    world.may_forget = sim_chance(65);
    for (size_t kind = 0; kind < COUNT_OF(faults) && !calm; kind++)
        if (sim_chance(30) && (world.may_forget || !faults[kind].loses_keys))
            trouble.kinds |= 1U << kind;
    trouble.gap_ms = 16U << sim_draw(5);
    /* Each ends in clears: see workload.c for their cost. */
    trouble.successions_left = !world.sharded ? 4 : sim_chance(15) ? 2 : 0;

    for (size_t i = 0; i < SIM_INSTANCES && !calm; i++)
        world.instances[i]->bus.lag_ms = perhaps_up_to(8U << sim_draw(7));

    timeline.delay = delay;
    timeline.between_locks = preempt;
    world.meddle = meddle;
    next_fault = (sim_event){.run = strike};
    sim_schedule_soon(&next_fault);
}

void faults_stop(void) {
    sim_trace("the faults stop");
    sim_cancel(&next_fault);
    timeline.between_locks = NULL;
    world.meddle = NULL;
    trouble.long_delay = trouble.slow_paths = 0;
    for (size_t i = 0; i < SIM_INSTANCES; i++) repair(world.instances[i]);
    for (size_t i = 0; i < world.shard_count; i++) world.primaries[i]->redis.full = false;
}
