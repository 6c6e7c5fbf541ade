/* Batches and asynchronous calls. Times are for one key. */
#include "get.h"

#include <poll.h>
#include <tandem/async.h>

typedef struct caller {
    bench_instance instance;
    const bench_name *order;
    size_t length; /* of `order` */
    tandem_async *async;
    tandem_buffer values[BENCH_BATCH];
} caller;

static tandem_bytes key_at(const caller *self, size_t number) {
    return bench_bytes(&self->order[number % self->length]);
}

/* Both sides of the L1 rows gather their keys, and give each its own buffer. */
static void read_batches(caller *self, size_t first, size_t count, bool singly) {
    tandem_bytes keys[BENCH_BATCH];
    tandem_status statuses[BENCH_BATCH];
    for (size_t at = first; at < first + count; at += BENCH_BATCH) {
        const bench_name *names = &self->order[at % (self->length - BENCH_BATCH + 1)];
        for (size_t i = 0; i < BENCH_BATCH; i++) keys[i] = bench_bytes(&names[i]);
        for (size_t i = 0; singly && i < BENCH_BATCH; i++)
            statuses[i] = tandem_get(self->instance.view, keys[i], NULL, &self->values[i]);
        if (!singly)
            bench_ok(tandem_get_many(self->instance.view, keys, BENCH_BATCH, NULL, self->values,
                                     statuses));
    }
    bench_value_check(self->values[0].data, self->values[0].size);
}

static void read_together(void *context, size_t first, size_t count) {
    read_batches(context, first, count, false);
}

static void read_singly(void *context, size_t first, size_t count) {
    read_batches(context, first + BENCH_DRAWS / 2, count, true);
}

static void start_read(caller *self, size_t number) {
    if (tandem_async_get(self->async, self->instance.view, key_at(self, number), NULL, self->values,
                         NULL, NULL) != TANDEM_PENDING)
        bench_fail("an asynchronous read did not go to Redis");
}

static void read_asynchronously(void *context, size_t first, size_t count) {
    caller *self = context;
    size_t started = 0;
    while (started < BENCH_IN_FLIGHT) start_read(self, first + started++);
    for (size_t done = 0; done < count;) {
        poll(&(struct pollfd){.fd = tandem_async_fd(self->async), .events = POLLIN}, 1, -1);
        for (tandem_event event; tandem_async_next(self->async, &event); done++) {
            bench_value_check(event.value.data, event.value.size);
            if (started < count) start_read(self, first + started++);
        }
    }
}

static void reopen(caller *self) {
    bench_instance_close(&self->instance);
    bench_instance_open(&self->instance);
}

static void measure_l1(caller *self, const char *work, size_t ranks, double exponent) {
    bench_sequence drawn = bench_sequence_drawn(ranks, exponent);
    self->order = drawn.keys;
    self->length = BENCH_DRAWS;
    bench_side together = {self, read_together, NULL, &self->instance, {.local_hits = 1}};
    bench_side singly = together;
    singly.run = read_singly;
    bench_print_time(work, "single hits",
                     bench_compare((bench_plan){BENCH_MAX_ROUNDS, 50000, 1}, together, singly), 1);
    bench_sequence_free(drawn);
}

/* No key comes twice, so the rounds share the keys out. */
static void measure_l2(caller *self, bench_getter *getter) {
    bench_side side = {self, read_together, NULL, &self->instance, {.redis_hits = 1}};
    reopen(self);
    bench_print_time("batch of 100 L2 hits, each", "MGET",
                     bench_compare((bench_plan){47, 2000, 1}, side, bench_getter_mget_side(getter)),
                     1.5);
    reopen(self);
    bench_ok(tandem_async_open(self->instance.root, &self->async));
    side.run = read_asynchronously;
    bench_print_throughput("64 asynchronous L2 hits in flight", "pipelined",
                           bench_compare((bench_plan){29, (size_t)BENCH_IN_FLIGHT * 50, 1}, side,
                                         bench_getter_pipelined_side(getter)),
                           0.6);
    tandem_async_close(self->async);
}

void bench_batch_rows(const char *url) {
    bench_sequence shuffled = bench_sequence_shuffled();
    bench_getter *getter = bench_getter_create(url, shuffled.keys);
    caller self = {.instance.url = url};
    bench_instance_open(&self.instance);
    bench_instance_fill(&self.instance, 0, BENCH_KEYS);
    measure_l1(&self, "batch of 100 L1 hits, each, Zipf", BENCH_KEYS, 0.99);
    measure_l1(&self, "batch of 100 L1 hits, each, hot set", 500, 0);
    self.order = shuffled.keys;
    self.length = BENCH_KEYS;
    measure_l2(&self, getter);
    for (size_t i = 0; i < BENCH_BATCH; i++) tandem_buffer_free(&self.values[i]);
    bench_instance_close(&self.instance);
    bench_getter_destroy(getter);
    bench_sequence_free(shuffled);
}
