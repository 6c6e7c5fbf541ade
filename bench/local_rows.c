/* Reads that L1 answers, with Redis attached. */
#include "rounds.h"
#include "tables.h"

#include <stdio.h>
#include <unistd.h>

enum { OPERATIONS = 1 << 17, HOT_KEYS = 500 };
_Static_assert(BENCH_DRAWS % OPERATIONS == 0, "a round must not run off the sequence");

typedef struct reader {
    bench_sequence sequence;
    bench_instance *instance;
    bench_tables *tables;
} reader;

static const bench_name *keys_from(const reader *self, size_t first) {
    return self->sequence.keys + first % BENCH_DRAWS;
}

static void check_and_free(tandem_buffer *value) {
    bench_value_check(value->data, value->size);
    tandem_buffer_free(value);
}

static void read_with_no_options(void *context, size_t first, size_t count) {
    bench_instance *instance = ((reader *)context)->instance;
    tandem_cache *view = instance->view;
    const bench_name *keys = keys_from(context, first);
    tandem_buffer value = {0};
    for (const bench_name *key = keys; key < keys + count; key++)
        bench_ok(tandem_get_or_load(view, bench_bytes(key), NULL, bench_loader, instance, &value));
    check_and_free(&value);
}

static void read_with_options(void *context, size_t first, size_t count) {
    const reader *self = context;
    const bench_name *keys = keys_from(self, first);
    const bench_tags *tags = self->sequence.tags + first % BENCH_DRAWS;
    tandem_buffer value = {0};
    for (size_t i = 0; i < count; i++)
        bench_instance_read(self->instance, &keys[i], &tags[i], &value);
    check_and_free(&value);
}

static void read_plain_table(void *context, size_t first, size_t count) {
    bench_tables_read_plain(((reader *)context)->tables, keys_from(context, first), count);
}

static void read_mutex_lru(void *context, size_t first, size_t count) {
    bench_tables_read_lru(((reader *)context)->tables, keys_from(context, first), count);
}

static bench_side side_of(reader *self, bench_step run) {
    return (bench_side){self, run, .instance = self->instance, .each = {.local_hits = 1}};
}

static const char *titled(char title[64], const char *work, const char *pattern) {
    snprintf(title, 64, "L1 hit, %s, %s", work, pattern);
    return title;
}

/* Frees `sequence`. */
static void measure(const char *pattern, bench_sequence sequence, bench_instance *untagged,
                    bench_instance *tagged, bench_tables *tables) {
    const bench_plan one = {BENCH_MAX_ROUNDS, OPERATIONS, 1}, two = {one.rounds, OPERATIONS, 2};
    reader plain = {sequence, untagged, NULL}, marked = {sequence, tagged, NULL};
    reader others = {sequence, NULL, tables};
    bench_side hit = side_of(&plain, read_with_no_options);
    char title[64];

    bench_print_time(titled(title, "one thread", pattern), "uthash",
                     bench_compare(one, hit, side_of(&others, read_plain_table)), 0.8);
    bench_print_throughput(titled(title, "two threads", pattern), "mutex LRU",
                           bench_compare(two, hit, side_of(&others, read_mutex_lru)), 3);
    bench_print_time(titled(title, "namespace and 3 tags", pattern), "untagged hit",
                     bench_compare(one, side_of(&marked, read_with_no_options), hit), 1.15);
    /* Both callers build the same options, so that the ratio is of the library's work. */
    bench_print_time(
        titled(title, "the same, tags declared", pattern), "untagged hit",
        bench_compare(one, side_of(&marked, read_with_options), side_of(&plain, read_with_options)),
        1.15);
    bench_sequence_free(sequence);
}

void bench_local_rows(const char *url) {
    bench_tables *tables = bench_tables_create();
    bench_instance untagged = {.url = url};
    bench_instance tagged = {.url = url, .tag_count = 3, .namespaced = true};
    bench_instance_open(&untagged);
    bench_instance_fill(&untagged, 0, BENCH_KEYS);
    bench_instance_open(&tagged);
    bench_instance_fill(&tagged, 0, BENCH_KEYS);

    measure("Zipf", bench_sequence_drawn(BENCH_KEYS, 0.99), &untagged, &tagged, tables);
    measure("hot set", bench_sequence_drawn(HOT_KEYS, 0), &untagged, &tagged, tables);

    bench_instance_close(&tagged);
    bench_instance_close(&untagged);
    bench_tables_destroy(tables);
}

/* Frees `sequence`. */
static void measure_capture(const char *pattern, bench_sequence sequence, bench_instance *on,
                            bench_instance *off) {
    reader captured = {sequence, on, NULL}, plain = {sequence, off, NULL};
    char title[64];
    bench_print_time(titled(title, "capture on", pattern), "capture off",
                     bench_compare((bench_plan){BENCH_MAX_ROUNDS, OPERATIONS, 1},
                                   side_of(&captured, read_with_no_options),
                                   side_of(&plain, read_with_no_options)),
                     1.1);
    bench_sequence_free(sequence);
}

void bench_capture_rows(const char *url) {
    char path[] = P_tmpdir "/tandem-bench-XXXXXX";
    int fd = mkstemp(path);
    if (fd < 0 || close(fd) != 0) bench_fail("cannot make a file in " P_tmpdir);
    bench_instance on = {.url = url, .capture_path = path}, off = {.url = url};
    bench_instance_open(&on);
    unlink(path);
    bench_instance_fill(&on, 0, BENCH_KEYS);
    bench_instance_open(&off);
    bench_instance_fill(&off, 0, BENCH_KEYS);

    measure_capture("Zipf", bench_sequence_drawn(BENCH_KEYS, 0.99), &on, &off);
    measure_capture("hot set", bench_sequence_drawn(HOT_KEYS, 0), &on, &off);

    bench_instance_close(&off);
    bench_instance_close(&on);
}
