/* A batch of reads, and a loader that gives each key as its own value. */
#ifndef TANDEM_TESTS_BATCH_RIG_H
#define TANDEM_TESTS_BATCH_RIG_H

#include "checks.h"

typedef struct batch {
    size_t count;
    char (*names)[32];
    tandem_bytes *keys;
    tandem_buffer *values;
    tandem_status *statuses;

    test_gate *gate;      /* if any, the loader passes it */
    tandem_status ending; /* what the loader returns */
    atomic_int calls, loaded;
} batch;

/* A batch that is freed at the end of its block. */
#define BATCH __attribute__((cleanup(batch_free))) batch

static inline void batch_free(batch *b) {
    for (size_t i = 0; i < b->count; i++) tandem_buffer_free(&b->values[i]);
    free(b->names);
    free(b->keys);
    free(b->values);
    free(b->statuses);
}

/* The keys "PREFIX:FIRST" to "PREFIX:LAST", upwards or downwards. */
static inline batch batch_of(const char *prefix, int first, int last) {
    batch b = {.count = (size_t)abs(last - first) + 1};
    b.names = allocate(b.count * sizeof *b.names);
    b.keys = allocate(b.count * sizeof *b.keys);
    b.values = allocate(b.count * sizeof *b.values);
    b.statuses = allocate(b.count * sizeof *b.statuses);
    for (int i = 0; i < (int)b.count; i++)
        b.keys[i] =
            tandem_str(FORMAT(b.names[i], "%s:%d", prefix, first + (last < first ? -i : i)));
    return b;
}

static inline bool same_bytes(tandem_bytes a, tandem_bytes b) {
    return a.size == b.size && !memcmp(a.data, b.data, a.size);
}

/* The key "absent" has no row, and "broken" fails alone. */
static inline tandem_status load_batch(tandem_load *const *loads, size_t count, void *context) {
    batch *b = context;
    b->calls++;
    b->loaded += (int)count;
    if (b->gate) gate_pass(b->gate);
    for (size_t i = 0; i < count; i++) {
        tandem_bytes key = tandem_load_key(loads[i]);
        if (same_bytes(key, tandem_str("broken")))
            tandem_load_fail(loads[i], ROW_FAILURE);
        else if (!same_bytes(key, tandem_str("absent")))
            tandem_load_set_value(loads[i], key);
    }
    return b->ending;
}

static inline tandem_status batch_get(tandem_cache *cache, batch *b, tandem_options *options) {
    return tandem_get_many(cache, b->keys, b->count, options, b->values, b->statuses);
}

static inline tandem_status batch_read(tandem_cache *cache, batch *b, tandem_options *options) {
    return tandem_get_many_or_load(cache, b->keys, b->count, options, load_batch, b, b->values,
                                   b->statuses);
}

/* How many keys have this status, and the value that goes with it. */
static inline size_t batch_count(const batch *b, tandem_status status) {
    size_t count = 0;
    for (size_t i = 0; i < b->count; i++) {
        tandem_bytes value = {b->values[i].data, b->values[i].size};
        count += b->statuses[i] == status &&
                 (status == TANDEM_OK ? same_bytes(value, b->keys[i]) : !value.size);
    }
    return count;
}

#define assert_batch(call, b, status)                                                              \
    (assert_ok(call), assert_int_equal(batch_count(b, status), (b)->count))
#define assert_batch_reads(cache, b, options)                                                      \
    assert_batch(batch_read(cache, b, options), b, TANDEM_OK)
#define assert_batch_gets(cache, b, options, status)                                               \
    assert_batch(batch_get(cache, b, options), b, status)

/* Invalidates the batch's keys in one call. Each target must get the status of the call. */
static inline tandem_status batch_invalidate(tandem_cache *cache, const batch *b) {
    tandem_target *targets = allocate(b->count * sizeof *targets);
    for (size_t i = 0; i < b->count; i++)
        targets[i] = (tandem_target){.name = b->keys[i], .status = TANDEM_PENDING};
    tandem_status status = tandem_invalidate_many(cache, targets, b->count, NULL);
    for (size_t i = 0; i < b->count && status < TANDEM_INVALID; i++)
        assert_int_equal(targets[i].status, status);
    free(targets);
    return status;
}

#endif
