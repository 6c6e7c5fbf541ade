/* Calls that reach Redis. The loader costs nothing, so the time is all Tandem's. */
#include "get.h"

static const bench_plan many = {.rounds = BENCH_MAX_ROUNDS, .operations = 200, .threads = 1};

/* Each round takes seconds to set up, and times a single call. */
static const bench_plan singly = {.rounds = 5, .operations = 1, .threads = 1};

typedef struct caller {
    bench_instance instance;
    bench_sequence order;
    bench_side get;
} caller;

/* The time includes that of the fills, although a caller does not wait for them. */
static void read_keys(void *context, size_t first, size_t count) {
    caller *self = context;
    tandem_buffer value = {0};
    for (size_t i = first; i < first + count; i++)
        bench_instance_read(&self->instance, &self->order.keys[i], &self->order.tags[i], &value);
    bench_instance_flush(&self->instance);
    bench_value_check(value.data, value.size);
    tandem_buffer_free(&value);
}

static void invalidate_keys(void *context, size_t first, size_t count) {
    const caller *self = context;
    for (size_t i = first; i < first + count; i++)
        bench_ok(tandem_invalidate(self->instance.view, bench_bytes(&self->order.keys[i])));
}

static void invalidate_own_tags(void *context, size_t first, size_t count) {
    const caller *self = context;
    for (size_t i = first; i < first + count; i++)
        bench_ok(tandem_invalidate_tag(self->instance.view, bench_bytes(&self->order.tags[i].own)));
}

/* That every key has to be loaded again also shows that the round before killed them all. */
static void load_all_keys(void *context, size_t first, size_t count) {
    (void)first, (void)count;
    caller *self = context;
    bench_instance_fill(&self->instance, 0, BENCH_KEYS);
    for (size_t i = 0; i < BENCH_WARM_UP_CALLS; i++)
        bench_ok(tandem_invalidate_tag(self->instance.view, tandem_str("unused")));
}

static void invalidate_shared_tag(void *context, size_t first, size_t count) {
    (void)first, (void)count;
    const caller *self = context;
    bench_ok(tandem_invalidate_tag(self->instance.view, tandem_str(BENCH_SHARED_TAG)));
}

static void start_afresh(caller *self, size_t tag_count) {
    bench_instance_close(&self->instance);
    self->instance = (bench_instance){.url = self->instance.url, .tag_count = tag_count};
    bench_instance_open(&self->instance);
}

static void measure(caller *self, const char *work, double target, bench_plan plan,
                    bench_side side) {
    side.context = self;
    side.instance = &self->instance;
    bench_print_time(work, "GET", bench_compare(plan, side, self->get), target);
}

static void measure_reads(caller *self) {
    bench_instance_fill(&self->instance, 0, BENCH_KEYS);
    bench_instance_close(&self->instance);
    bench_instance_open(&self->instance);
    measure(self, "L2 hit, 2 tags", 1.25, many,
            (bench_side){.run = read_keys, .each = {.redis_hits = 1}});

    bench_side miss = {.run = read_keys, .each = {.loads = 1, .fills = 1}};
    start_afresh(self, 0);
    measure(self, "miss, load and fill", 3, many, miss);
    start_afresh(self, 2);
    measure(self, "miss, load and fill, 2 tags", 3, many, miss);
}

/* What each call covers is live in both tiers. */
static void measure_invalidations(caller *self) {
    const tandem_stats each = {.invalidations = 1};
    start_afresh(self, 0);
    measure(self, "invalidate a key", 1.5, many,
            (bench_side){.run = invalidate_keys, .prepare = read_keys, .each = each});
    start_afresh(self, 3);
    measure(self, "invalidate a tag on one entry", 1.5, many,
            (bench_side){.run = invalidate_own_tags, .prepare = read_keys, .each = each});
    start_afresh(self, 1);
    measure(self, "invalidate a tag on 100,000 entries", 1.5, singly,
            (bench_side){.run = invalidate_shared_tag, .prepare = load_all_keys, .each = each});
}

void bench_redis_rows(const char *url) {
    caller self = {.instance = {.url = url, .tag_count = 2}, .order = bench_sequence_shuffled()};
    bench_getter *getter = bench_getter_create(url, self.order.keys);
    self.get = bench_getter_side(getter);
    bench_instance_open(&self.instance);
    measure_reads(&self);
    measure_invalidations(&self);
    bench_instance_close(&self.instance);
    bench_getter_destroy(getter);
    bench_sequence_free(self.order);
}
