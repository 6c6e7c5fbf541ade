/* Opens one cache, runs the jobs on its standard input, and answers each. See probes.py. */
#include "calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

/* Reading the clock costs as much as a hit, so a long job times only some of its calls. */
enum { MOST_SAMPLES = 1 << 15, MOST_THREADS = 64, FLUSH_MS = 60000, NS = 1000000000 };

static double samples[MOST_SAMPLES];

typedef struct runner {
    wide_caller caller;
    wide_call *call;
    size_t index;
    uint64_t began_ns;
    pthread_t thread;
} runner;

static size_t stride_of(const wide_job *job) { return (job->calls / MOST_SAMPLES + 1) | 1; }

static void *run_share(void *argument) {
    runner *share = argument;
    wide_caller *caller = &share->caller;
    const wide_job *job = caller->job;
    size_t stride = stride_of(job);
    wide_caller_begin(caller);
    for (size_t i = share->index; i < job->calls; i += job->threads) {
        uint64_t due_ns = share->began_ns + (i + 1) * job->pace_ns;
        if (job->pace_ns && due_ns > bench_now_ns())
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                            &(struct timespec){(time_t)(due_ns / NS), (long)(due_ns % NS)}, NULL);
        wide_caller_aim(caller, i);
        uint64_t began_ns = i % stride ? 0 : bench_now_ns();
        share->call(caller);
        if (began_ns) samples[i / stride] = (double)(bench_now_ns() - began_ns);
    }
    wide_caller_end(caller);
    return NULL;
}

static void print_stats(tandem_cache *cache) {
    tandem_stats stats = tandem_get_stats(cache);
#define PRINT(name, help) printf(",\"" #name "\":%" PRIu64, stats.name);
    TANDEM_STATS(PRINT, PRINT)
    puts("}");
    fflush(stdout);
}

/* The first share is the main thread's, so that a job can move from one thread to others. */
static void run(wide_caller model, wide_call *call) {
    const wide_job *job = model.job;
    runner shares[MOST_THREADS];
    clock_t cpu = clock();
    uint64_t began_ns = bench_now_ns();
    for (size_t i = job->threads; i--;) {
        model.random = (unsigned)(job->first + i);
        shares[i] = (runner){.caller = model, .call = call, .index = i, .began_ns = began_ns};
        if (!i)
            run_share(shares);
        else if (pthread_create(&shares[i].thread, NULL, run_share, &shares[i]))
            bench_fail("cannot start a thread");
    }
    for (size_t i = 1; i < job->threads; i++) pthread_join(shares[i].thread, NULL);
    bench_ok(tandem_flush(model.cache, FLUSH_MS));
    printf("{\"ns\":%" PRIu64 ",\"cpu_ns\":%ld", bench_now_ns() - began_ns,
           (clock() - cpu) * (NS / CLOCKS_PER_SEC));
    size_t count = (job->calls - 1) / stride_of(job) + 1;
    bench_spread_of(samples, count);
    printf(",\"p99_ns\":%.0f", samples[count * 99 / 100]);
    print_stats(model.cache);
}

int main(int argc, char **argv) {
    if (argc != 3) bench_fail("usage: tandem-probe URL LOCAL_MAX_BYTES");
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = "wide";
    config.redis_url = *argv[1] ? argv[1] : NULL;
    config.local_max_bytes = strtoll(argv[2], NULL, 10);
    config.local_ttl_ms = config.ttl_ms;
    wide_job job;
    wide_caller model = {.job = &job};
    if (config.redis_url) model.port = (int)strtol(strrchr(argv[1], ':') + 1, NULL, 10);
    bench_ok(tandem_open(&config, &model.cache));
    /* NOLINTNEXTLINE(cert-err34-c): probes.py writes the numbers */
    for (char verb[16];
         scanf("%15s %zu %zu %zu %zu %zu %zu %zu %zu %zu %zu %zu", verb, &job.calls, &job.keys,
               &job.first, &job.key_size, &job.size, &job.least_size, &job.tags, &job.batch,
               &job.threads, &job.writes, &job.pace_ns) > 0;) {
        if (!job.calls || job.threads > MOST_THREADS) bench_fail("a job is out of range");
        run(model, wide_call_named(verb));
    }
    return tandem_close(model.cache) != TANDEM_OK;
}
