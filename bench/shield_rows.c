/* What reaches the database: in a stampede, and from reads of rows that do not exist. */
#include "get.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <tandem/filter.h>
#include <unistd.h>

enum { PROCESSES = 8, THREADS = 125, CALLERS = PROCESSES * THREADS, STAMPEDES = 9 };
enum { ABSENT_READS = 1000000, LOAD_US = 200000 };

/* Shared by the processes. */
typedef struct herd {
    pthread_barrier_t ready;
    atomic_size_t callers, loads;
    _Atomic uint64_t loaded_ns[STAMPEDES];
    double waits_ms[STAMPEDES * CALLERS];
} herd;

typedef struct member {
    herd *all;
    tandem_cache *cache;
    size_t round;
} member;

static tandem_status load_slowly(tandem_load *load, void *context) {
    const member *self = context;
    self->all->loads++;
    usleep(LOAD_US);
    self->all->loaded_ns[self->round] = bench_now_ns();
    return tandem_load_set_value(load, bench_value(BENCH_VALUE_SIZE));
}

static void *stampede(void *context) {
    member self = *(const member *)context;
    tandem_buffer value = {0};
    for (; self.round < STAMPEDES; self.round++) {
        bench_name key = bench_key_of(self.round);
        pthread_barrier_wait(&self.all->ready);
        bench_ok(
            tandem_get_or_load(self.cache, bench_bytes(&key), NULL, load_slowly, &self, &value));
        uint64_t waited_ns = bench_now_ns() - self.all->loaded_ns[self.round];
        self.all->waits_ms[self.all->callers++] = (double)waited_ns / 1e6;
    }
    pthread_barrier_wait(&self.all->ready);
    tandem_buffer_free(&value);
    return NULL;
}

static _Noreturn void run_process(bench_instance *instance, herd *all) {
    bench_instance_open(instance);
    member each = {all, instance->view, 0};
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, stampede, &each)) bench_fail("cannot start a thread");
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    _Exit(EXIT_SUCCESS);
}

static void measure_stampede(const char *url) {
    herd *all = mmap(NULL, sizeof *all, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED) bench_fail("cannot map shared memory");
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&all->ready, &shared, CALLERS);
    bench_instance instance = {.url = url};
    bench_instance_open(&instance); /* for its name */
    bench_instance_close(&instance);
    for (size_t i = 0; i < PROCESSES; i++) {
        pid_t child = fork();
        if (child < 0) bench_fail("cannot fork");
        if (!child) run_process(&instance, all);
    }
    for (int status; wait(&status) > 0;)
        if (status) bench_fail("a process of the stampede failed");
    bench_print_figure("1,000 callers in 8 processes miss a key",
                       (double)all->loads / (int)STAMPEDES, "load", 1);
    bench_print_figure("  median return after the loader's end",
                       bench_spread_of(all->waits_ms, all->callers).median, "ms", 5);
    munmap(all, sizeof *all);
}

static tandem_status find_nothing(tandem_load *load, void *context) {
    (void)load, (void)context;
    return TANDEM_NOT_FOUND;
}

static tandem_filter *build_filter(tandem_cache *cache) {
    tandem_filter *filter;
    tandem_build *build;
    bench_ok(tandem_filter_open(cache, &filter));
    bench_ok(tandem_build_begin(filter, BENCH_KEYS, 0.01, &build));
    for (size_t id = 0; id < BENCH_KEYS; id++) {
        bench_name key = bench_key_of(id);
        bench_ok(tandem_build_put(build, bench_bytes(&key)));
    }
    bench_ok(tandem_build_publish(build, 600000));
    return filter;
}

/* Reads each absent id that `passed` does not list, and lists those that reach the loader. */
static size_t read_absent(tandem_cache *cache, tandem_filter *filter, bool *passed) {
    tandem_info info;
    tandem_options options = {.size = sizeof options, .filter = filter, .info = &info};
    tandem_buffer value = {0};
    size_t loads = 0;
    for (size_t i = 0; i < ABSENT_READS; i++) {
        bench_name key = bench_key_of(BENCH_KEYS + i);
        if (passed[i]) continue;
        if (tandem_get_or_load(cache, bench_bytes(&key), &options, find_nothing, NULL, &value) !=
            TANDEM_NOT_FOUND)
            bench_fail("an absent id was not reported so");
        passed[i] = info.source != TANDEM_FROM_FILTER;
        loads += passed[i];
    }
    return loads;
}

static void measure_filter(const char *url) {
    bench_sequence order = bench_sequence_shuffled();
    bench_getter *getter = bench_getter_create(url, order.keys);
    bench_instance instance = {.url = url};
    bench_instance_open(&instance);
    tandem_filter *filter = build_filter(instance.view);
    bool *passed = bench_allocate(ABSENT_READS, sizeof *passed);
    size_t loads = read_absent(instance.view, filter, passed);
    bench_print_figure("absent ids that pass a 1% filter",
                       100.0 * (double)loads / (int)ABSENT_READS, "%", 1.2);

    bench_instance_flush(&instance);
    long long commands = bench_getter_commands(getter);
    uint64_t began_ns = bench_now_ns();
    read_absent(instance.view, filter, passed);
    bench_print_figure("  each of the others takes",
                       (double)(bench_now_ns() - began_ns) / (double)(ABSENT_READS - loads), "ns",
                       0);
    bench_print_figure("  Redis commands meanwhile, heartbeats included",
                       (double)(bench_getter_commands(getter) - commands), "", 0);
    free(passed);
    tandem_filter_close(filter);
    bench_instance_close(&instance);
    bench_getter_destroy(getter);
    bench_sequence_free(order);
}

void bench_shield_rows(const char *url) {
    measure_stampede(url);
    measure_filter(url);
}
