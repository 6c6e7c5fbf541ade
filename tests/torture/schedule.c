#include "torture/schedule.h"

#include "support/require.h"
#include "support/wait.h"
#include "torture/draw.h"

#include <string.h>

static void admit(schedule *plan, const torture_options *options, const fault *table,
                  size_t count) {
    REQUIRE(plan->count + count <= MAX_FAULTS);
    for (size_t i = 0; i < count; i++)
        if (table[i].least <= options->topology && strstr(table[i].name, options->fault))
            plan->faults[plan->count++] = &table[i];
}

static void shuffle(size_t *deck, size_t count, uint64_t *random) {
    for (size_t i = 0; i < count; i++) {
        size_t other = draw(random, i + 1);
        deck[i] = deck[other];
        deck[other] = i;
    }
}

/* Up to four times max_staleness: by default, long enough for a lease to lapse. */
static void dwell(rig *run, schedule *plan, bool servers_are_up, uint64_t *random) {
    uint64_t staleness_ms = run->options.staleness_ms;
    int64_t duration_ms = (int64_t)(staleness_ms / 4 + draw(random, staleness_ms * 4));
    if (servers_are_up)
        watch_repeats(run, &plan->repeats, duration_ms);
    else
        sleep_ms(duration_ms);
}

static strike inject(rig *run, schedule *plan, size_t card, uint64_t *random) {
    strike blow = {run, plan->faults[card], .random = branch(*random, card)};
    blow.worker = draw(random, WORKER_COUNT);
    if (card < plan->client_count) {
        history_note(run->past, 0, "%s: worker %u", blow.kind->name, blow.worker);
    } else {
        blow.slot = draw_slot(run, random);
        blow.server = rig_primary(run, blow.slot);
        history_note(run->past, 0, "%s: port %d, slot %d", blow.kind->name, blow.server->port,
                     blow.slot);
    }
    blow.kind->inject(&blow);
    plan->strikes[card]++;
    return blow;
}

static void heal(strike *blow) {
    if (!blow->kind || !blow->kind->heal) return;
    history_note(blow->run->past, 0, "ending: %s", blow->kind->name);
    blow->kind->heal(blow);
}

/* Half of the server faults come with a client fault. An instance that starts beside a deposed
 * primary shows no sign of when it learned of the failover, so that pair is left out. */
static bool draw_companion(const schedule *plan, size_t card, uint64_t *random, size_t *companion) {
    if (card < plan->client_count || !plan->client_count || chance(random, 50)) return false;
    *companion = draw(random, plan->client_count);
    return !(plan->faults[card]->flags & FAULT_DEPOSES &&
             plan->faults[*companion]->starts_an_instance);
}

static void play(rig *run, schedule *plan, size_t card, uint64_t *random) {
    size_t companion = 0;
    bool has_companion = draw_companion(plan, card, random, &companion);
    event *round = history_begin(run->past, (event){.kind = EVENT_FAULT});
    round->flags = plan->faults[card]->flags & (has_companion ? FAULT_DEPOSES : UINT16_MAX);
    if (card >= plan->client_count) round->flags |= FAULT_ON_SERVER;
    strike first = inject(run, plan, card, random), second = {0};
    if (has_companion) second = inject(run, plan, companion, random);
    dwell(run, plan, card < plan->client_count, random);
    heal(&second);
    heal(&first);

    int64_t healed_ns = now_ns();
    rig_await_health(run);
    history_end(round, TANDEM_OK);
    if (round->ended_ns - healed_ns > plan->slowest_recovery_ns)
        plan->slowest_recovery_ns = round->ended_ns - healed_ns;
}

static bool is_over(const rig *run, int64_t began_ns) {
    return operations_done(run->shared) >= run->options.operations &&
           now_ns() - began_ns >= (int64_t)run->options.seconds * 1000 * MILLISECOND;
}

schedule run_schedule(rig *run) {
    schedule plan = {0};
    admit(&plan, &run->options, client_faults, client_fault_count);
    plan.client_count = plan.count;
    admit(&plan, &run->options, server_faults, server_fault_count);

    uint64_t random = branch(run->options.seed, run->options.topology);
    size_t deck[MAX_FAULTS] = {0};
    int64_t began_ns = now_ns();
    for (size_t round = 0; !is_over(run, began_ns); round++) {
        run->shared->round = round;
        if (plan.count && round % plan.count == 0) shuffle(deck, plan.count, &random);
        if (plan.count) play(run, &plan, deck[round % plan.count], &random);
        dwell(run, &plan, true, &random);
    }
    repeat_watch_free(&plan.repeats);
    plan.duration_ns = now_ns() - began_ns;
    return plan;
}
