#include "workload.h"

#include <math.h>
#include <stdio.h>

enum { TAG_GROUPS = 1000 };

static bench_name name_of(const char *prefix, size_t number) {
    bench_name name = {0};
    name.size = (uint8_t)snprintf(name.text, sizeof name.text, "%s:%zu", prefix, number);
    return name;
}

bench_name bench_key_of(size_t id) { return name_of("user", id); }

bench_tags bench_tags_of(size_t id) {
    return (bench_tags){name_of("group", id % TAG_GROUPS), name_of("row", id)};
}

static double draw(unsigned short *random) {
    return erand48(random); /* NOLINT(concurrency-mt-unsafe): only the main thread draws */
}

static size_t *shuffled_ids(void) {
    unsigned short random[3] = {1, 2, 3};
    size_t *ids = bench_allocate(BENCH_KEYS, sizeof *ids);
    for (size_t i = 0; i < BENCH_KEYS; i++) {
        size_t other = (size_t)(draw(random) * (double)(i + 1));
        ids[i] = ids[other];
        ids[other] = i;
    }
    return ids;
}

/* Frees `ids`. */
static bench_sequence sequence_from(size_t *ids, size_t length) {
    bench_sequence sequence = {bench_allocate(length, sizeof(bench_name)),
                               bench_allocate(length, sizeof(bench_tags))};
    for (size_t i = 0; i < length; i++) {
        sequence.keys[i] = bench_key_of(ids[i]);
        sequence.tags[i] = bench_tags_of(ids[i]);
    }
    free(ids);
    return sequence;
}

bench_sequence bench_sequence_shuffled(void) { return sequence_from(shuffled_ids(), BENCH_KEYS); }

static size_t draw_rank(unsigned short *random, const double *cumulative, size_t count) {
    double point = draw(random) * cumulative[count - 1];
    size_t low = 0, high = count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (cumulative[middle] > point)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bench_sequence bench_sequence_drawn(size_t ranks, double exponent) {
    double *cumulative = bench_allocate(ranks, sizeof *cumulative), total = 0;
    for (size_t rank = 0; rank < ranks; rank++)
        cumulative[rank] = total += pow((double)(rank + 1), -exponent);

    unsigned short random[3] = {4, 5, 6};
    size_t *by_rank = shuffled_ids(), *ids = bench_allocate(BENCH_DRAWS, sizeof *ids);
    for (size_t i = 0; i < BENCH_DRAWS; i++) ids[i] = by_rank[draw_rank(random, cumulative, ranks)];
    free(by_rank);
    free(cumulative);
    return sequence_from(ids, BENCH_DRAWS);
}

void bench_sequence_free(bench_sequence sequence) {
    free(sequence.keys);
    free(sequence.tags);
}

tandem_bytes bench_value(size_t size) {
    static const char value[2 * BENCH_VALUE_SIZE] = "the value of every key";
    return (tandem_bytes){value, size};
}

void bench_value_check(const char *copy, size_t size) {
    if (size != BENCH_VALUE_SIZE || memcmp(copy, bench_value(size).data, size) != 0)
        bench_fail("a read gave the wrong value");
}
