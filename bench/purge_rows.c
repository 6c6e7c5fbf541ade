/* What a purge of a million keys does to another client of the same Redis.
 *
 * That client sends at random moments, as many users would. One that sent each request on the heels
 * of the last would meet each of Redis's busy spells only once, however long it was. */
#include "get.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <tandem/admin.h>
#include <unistd.h>

enum { PURGED_KEYS = 1000000, MEAN_PAUSE_US = 500, IDLE_SECONDS = 5, MOST_SAMPLES = 1 << 20 };

typedef struct bystander {
    bench_side side;
    pthread_t thread;
    atomic_bool stops;
    double *latencies_ns;
    size_t count;
} bystander;

static void *send_requests(void *context) {
    bystander *self = context;
    unsigned short seed[3] = {1, 2, 3};
    while (!self->stops && self->count < MOST_SAMPLES) {
        /* NOLINTNEXTLINE(concurrency-mt-unsafe): its state is this thread's own */
        usleep((useconds_t)(-log(1 - erand48(seed)) * (double)MEAN_PAUSE_US));
        uint64_t began_ns = bench_now_ns();
        self->side.run(self->side.context, self->count, 1);
        self->latencies_ns[self->count++] = (double)(bench_now_ns() - began_ns);
    }
    return NULL;
}

static void start_sending(bystander *self) {
    self->stops = false;
    self->count = 0;
    if (pthread_create(&self->thread, NULL, send_requests, self)) bench_fail("no thread starts");
}

static double stop_and_give_p99(bystander *self) {
    self->stops = true;
    pthread_join(self->thread, NULL);
    bench_spread_of(self->latencies_ns, self->count);
    return self->latencies_ns[self->count * 99 / 100];
}

static bool keep_progress(void *latest, const tandem_sweep_progress *progress) {
    *(tandem_sweep_progress *)latest = *progress;
    return true;
}

/* With the default pace. */
static void purge(const bench_instance *instance) {
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = instance->name;
    config.redis_url = instance->url;
    tandem_sweep_progress done;
    tandem_sweep sweep = {sizeof sweep, .progress = keep_progress, .context = &done};
    tandem_admin *admin;
    bench_ok(tandem_admin_open(&config, &admin));
    bench_ok(tandem_admin_purge(admin, &sweep));
    if (done.deleted != PURGED_KEYS)
        bench_fail("the purge deleted %.0f keys", (double)done.deleted);
    tandem_admin_close(admin);
}

static void check_untouched(bench_instance *instance) {
    bench_instance_close(instance);
    bench_instance_open(instance);
    tandem_stats before = tandem_get_stats(instance->root);
    tandem_buffer value = {0};
    for (size_t id = 0; id < BENCH_KEYS; id++) {
        bench_name key = bench_key_of(id);
        bench_instance_read(instance, &key, &(bench_tags){0}, &value);
    }
    bench_instance_check(instance, &before, &(tandem_stats){.redis_hits = 1}, BENCH_KEYS);
    tandem_buffer_free(&value);
}

void bench_purge_rows(const char *url) {
    bench_instance purged = {.url = url}, neighbour = {.url = url};
    bench_instance_open(&purged);
    bench_instance_fill(&purged, 0, PURGED_KEYS);
    snprintf(neighbour.name, sizeof neighbour.name, "%.30s2", purged.name);
    bench_instance_open(&neighbour);
    bench_instance_fill(&neighbour, 0, BENCH_KEYS);
    bench_sequence shuffled = bench_sequence_shuffled();
    bench_getter *getter = bench_getter_create(url, shuffled.keys);
    bystander other = {.side = bench_getter_side(getter),
                       .latencies_ns = bench_allocate(MOST_SAMPLES, sizeof(double))};

    start_sending(&other);
    sleep(IDLE_SECONDS); /* NOLINT(concurrency-mt-unsafe): it uses no signal on Linux */
    double idle_ns = stop_and_give_p99(&other);
    uint64_t began_ns = bench_now_ns();
    start_sending(&other);
    purge(&purged);
    double busy_ns = stop_and_give_p99(&other), ratio = busy_ns / idle_ns;
    double seconds = (double)(bench_now_ns() - began_ns) / 1e9;
    check_untouched(&neighbour);
    bench_print_time("another client's p99, purging a million keys", "idle",
                     (bench_result){busy_ns, idle_ns, {ratio, ratio, ratio}}, 3);
    bench_print_figure("that purge", seconds, "s", 0);

    free(other.latencies_ns);
    bench_getter_destroy(getter);
    bench_sequence_free(shuffled);
    bench_instance_close(&neighbour);
    bench_instance_close(&purged);
}
