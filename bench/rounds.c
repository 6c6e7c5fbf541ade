#include "rounds.h"

#include <sched.h>
#include <stdatomic.h>

typedef struct runner {
    const bench_side *side;
    size_t first, count;
    atomic_size_t *absent; /* runners that are not yet at the start line */
    uint64_t began_ns, ended_ns;
    pthread_t thread;
} runner;

static void *run(void *context) {
    runner *self = context;
    /* Spins: waking from a barrier would give one thread a head start with no contention. */
    atomic_fetch_sub(self->absent, 1);
    while (atomic_load(self->absent)) sched_yield();

    self->began_ns = bench_now_ns();
    self->side->run(self->side->context, self->first, self->count);
    self->ended_ns = bench_now_ns();
    return NULL;
}

static cpu_set_t nth_allowed_cpu(size_t n) {
    cpu_set_t allowed, chosen;
    if (sched_getaffinity(0, sizeof allowed, &allowed)) bench_fail("cannot list the CPUs");
    n %= (size_t)CPU_COUNT(&allowed);
    CPU_ZERO(&chosen);
    for (size_t cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ == n) CPU_SET(cpu, &chosen);
    return chosen;
}

/* Left to the scheduler, threads this short-lived often take turns on one CPU. */
static void run_pinned(runner *runners, size_t count) {
    for (size_t i = 0; i < count; i++) {
        cpu_set_t cpu = nth_allowed_cpu(i);
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setaffinity_np(&attributes, sizeof cpu, &cpu);
        if (pthread_create(&runners[i].thread, &attributes, run, &runners[i]))
            bench_fail("cannot start a thread");
        pthread_attr_destroy(&attributes);
    }
    for (size_t i = 0; i < count; i++) pthread_join(runners[i].thread, NULL);
}

/* From the first runner's start to the last one's end. */
static uint64_t time_runners(bench_plan plan, const bench_side *side, size_t first) {
    atomic_size_t absent = plan.threads;
    runner runners[BENCH_MAX_THREADS];
    for (size_t i = 0; i < plan.threads; i++)
        runners[i] = (runner){.side = side,
                              .first = first + i * plan.operations,
                              .count = plan.operations,
                              .absent = &absent};
    if (plan.threads == 1)
        run(runners);
    else
        run_pinned(runners, plan.threads);

    uint64_t began_ns = UINT64_MAX, ended_ns = 0;
    for (size_t i = 0; i < plan.threads; i++) {
        if (runners[i].began_ns < began_ns) began_ns = runners[i].began_ns;
        if (runners[i].ended_ns > ended_ns) ended_ns = runners[i].ended_ns;
    }
    return ended_ns - began_ns;
}

/* Nanoseconds for one operation. */
static double time_round(bench_plan plan, const bench_side *side, size_t round) {
    size_t count = plan.operations * plan.threads, first = round * count;
    if (side->prepare) side->prepare(side->context, first, count);
    tandem_stats before = {0};
    if (side->instance) before = tandem_get_stats(side->instance->root);
    uint64_t elapsed_ns = time_runners(plan, side, first);
    if (side->instance) bench_instance_check(side->instance, &before, &side->each, count);
    return (double)elapsed_ns / (double)count;
}

bench_result bench_compare(bench_plan plan, bench_side tandem, bench_side baseline) {
    double ours[BENCH_MAX_ROUNDS], theirs[BENCH_MAX_ROUNDS], ratios[BENCH_MAX_ROUNDS];
    /* Always in this order: a side that ran twice in a row would find the CPU's caches warm. */
    for (size_t round = 0; round < plan.rounds; round++) {
        ours[round] = time_round(plan, &tandem, round);
        theirs[round] = time_round(plan, &baseline, round);
        ratios[round] = ours[round] / theirs[round];
    }
    return (bench_result){bench_spread_of(ours, plan.rounds).median,
                          bench_spread_of(theirs, plan.rounds).median,
                          bench_spread_of(ratios, plan.rounds)};
}
