/* Keys, tags and values, and the order in which they are read. The same on every run. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "bench.h"

#define BENCH_SHARED_TAG "catalog"

/* Far more than a branch predictor can learn. */
enum { BENCH_DRAWS = 1 << 20 };

/* Held inline, so that fetching the next key adds no cache miss to either side of a comparison. */
typedef struct bench_name {
    char text[15];
    uint8_t size;
} bench_name;

/* An entry has the first few of: BENCH_SHARED_TAG, one of 1,000 groups, and a tag of its own. */
typedef struct bench_tags {
    bench_name group, own;
} bench_tags;

typedef struct bench_sequence {
    bench_name *keys;
    bench_tags *tags; /* apart, so that a reader with no tags does not stream through them */
} bench_sequence;

static inline tandem_bytes bench_bytes(const bench_name *name) {
    return (tandem_bytes){name->text, name->size};
}

bench_name bench_key_of(size_t id);
bench_tags bench_tags_of(size_t id);

/* Each key once. */
bench_sequence bench_sequence_shuffled(void);

/* BENCH_DRAWS draws from `ranks` keys, by Zipf's law; an exponent of 0 is uniform. The popular keys
 * are scattered among all the keys, so they are not neighbours in memory. */
bench_sequence bench_sequence_drawn(size_t ranks, double exponent);

void bench_sequence_free(bench_sequence sequence);

/* The value of every key, of up to twice BENCH_VALUE_SIZE bytes. */
tandem_bytes bench_value(size_t size);

/* Fails unless `copy` is the value of the usual size. */
void bench_value_check(const char *copy, size_t size);

#endif
