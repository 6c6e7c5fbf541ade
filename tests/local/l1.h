/* An L1 that is driven by strings, on a clock that the test moves. Any thread may use it. */
#ifndef TANDEM_TESTS_L1_H
#define TANDEM_TESTS_L1_H

#include "base/unit.h"
#include "local/lookup.h"

enum { L1_STALENESS_MS = 1000, L1_TTL_MS = 30000, L1_MAX_TAGS = 40, L1_ROOMY = 16 << 20 };

typedef struct l1 {
    tandem_local local;
    _Atomic uint64_t now_ms;
} l1;

/* When a read began. */
typedef struct l1_moment {
    uint64_t era, ms;
} l1_moment;

/* An entry to store, or to ask for. */
typedef struct l1_row {
    const char *key;
    const char *value; /* NULL: the key */
    bool not_found;
    const char *space;
    const char *tags[L1_MAX_TAGS];
    uint32_t schema;
    uint64_t ttl_ms;        /* from when the read began; 0: L1_TTL_MS */
    const l1_moment *began; /* NULL: now */
    int64_t age_ms;         /* of the value, when the read began */
    bool (*allow)(void *cache);
} l1_row;

#define ROW(...) (&(l1_row){.key = __VA_ARGS__})

/* The row whose key and value are `number`, in six digits. */
#define NUMBERED(number, ...) ROW(FORMAT((char[8]){0}, "%06u", (unsigned)(number)), __VA_ARGS__)

/* NULL if memory ran out. */
l1 *l1_create(const tandem_policy *policy, size_t max_bytes, size_t shard_count);
l1 *l1_create_with(tandem_local_settings settings);
void l1_destroy(l1 *cache);

/* For cmocka: a roomy L1 of four shards. */
int l1_set_up(void **state);
int l1_tear_down(void **state);
#define L1_TEST(test) cmocka_unit_test_setup_teardown(test, l1_set_up, l1_tear_down)

l1_moment l1_now(l1 *cache);

/* TANDEM_OK, the error of preparing it, or TANDEM_MISS if it was then not stored. */
tandem_status l1_put(l1 *cache, const l1_row *row);

/* One read, with no lock if the policy allows and `locked` is false. */
tandem_status l1_get(l1 *cache, const l1_row *row, bool locked, tandem_buffer *value);

/* Whether the row is served. Both ways of reading must agree, and give the row's value. */
bool l1_serves(l1 *cache, const l1_row *row);

void l1_remove(l1 *cache, const l1_row *row);
void l1_kill_tag(l1 *cache, const char *tag);
void l1_kill_space(l1 *cache, const char *space);

/* Sweeps often enough to finish any pass under way, and a whole one after it. */
void l1_sweep(l1 *cache);

tandem_stats l1_stats(l1 *cache);

/* Asserts that the queues, the tables and the sums over them all agree. */
void l1_check_structure(l1 *cache);

#endif
