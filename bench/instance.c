#include "instance.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { PATIENCE_MS = 30000 };

/* Enough threads to keep Redis busy while each waits for its reply. */
enum { FILL_HELPERS = 11 };

static void await_subscription(const bench_instance *instance) {
    for (int waited_ms = 0; !tandem_get_stats(instance->root).subscribed; waited_ms++) {
        if (waited_ms == PATIENCE_MS) bench_fail("Tandem did not subscribe to Redis");
        usleep(1000);
    }
}

void bench_instance_open(bench_instance *instance) {
    if (!instance->name[0])
        snprintf(instance->name, sizeof instance->name, "bench-%08" PRIx32,
                 (uint32_t)(bench_now_ns() / 1000));
    if (!instance->value_size) instance->value_size = BENCH_VALUE_SIZE;
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = instance->name;
    config.redis_url = instance->url;
    config.local_ttl_ms = config.ttl_ms;
    config.capture_path = instance->capture_path;
    config.capture_secret = "the benchmark's secret";
    bench_ok(tandem_open(&config, &instance->root));
    instance->view = instance->root;
    if (instance->namespaced)
        bench_ok(tandem_namespace(instance->root, tandem_str("tenant:acme"), &instance->view));
    if (instance->url) await_subscription(instance);
}

void bench_instance_close(bench_instance *instance) {
    if (instance->namespaced) bench_ok(tandem_close(instance->view));
    bench_ok(tandem_close(instance->root));
}

void bench_instance_flush(const bench_instance *instance) {
    bench_ok(tandem_flush(instance->root, PATIENCE_MS));
}

tandem_status bench_loader(tandem_load *load, void *instance) {
    return tandem_load_set_value(load, bench_value(((bench_instance *)instance)->value_size));
}

typedef struct filling {
    bench_instance *instance;
    atomic_size_t next;
    size_t end;
} filling;

static void *load_keys(void *context) {
    filling *work = context;
    tandem_buffer value = {0};
    bench_tags tags = {0};
    for (size_t id; (id = work->next++) < work->end;) {
        bench_name key = bench_key_of(id);
        if (work->instance->tag_count) tags = bench_tags_of(id);
        bench_instance_read(work->instance, &key, &tags, &value);
    }
    tandem_buffer_free(&value);
    return NULL;
}

void bench_instance_fill(bench_instance *instance, size_t first, size_t count) {
    tandem_stats before = tandem_get_stats(instance->root);
    filling work = {instance, first, first + count};
    pthread_t helpers[FILL_HELPERS];
    size_t started = 0;
    while (instance->url && started < FILL_HELPERS &&
           pthread_create(&helpers[started], NULL, load_keys, &work) == 0)
        started++;
    load_keys(&work);
    while (started) pthread_join(helpers[--started], NULL);
    bench_instance_flush(instance);
    bench_instance_check(instance, &before,
                         &(tandem_stats){.loads = 1, .fills = instance->url != NULL}, count);
}

static void check_growth(const char *name, uint64_t grown, uint64_t each, size_t count) {
    if (grown != each * count)
        bench_fail("%zu operations added %" PRIu64 " to the statistic %s, not %" PRIu64, count,
                   grown, name, each * count);
}

void bench_instance_check(const bench_instance *instance, const tandem_stats *before,
                          const tandem_stats *each, size_t count) {
    tandem_stats after = tandem_get_stats(instance->root);
#define CHECK(name) check_growth(#name, after.name - before->name, each->name, count)
    CHECK(redis_errors);
    CHECK(local_hits);
    CHECK(redis_hits);
    CHECK(loads);
    CHECK(fills);
    CHECK(invalidations);
}
