/* What L1 keeps: its bound in bytes, its policies, and the sweeping of what is dead. */
#include "checks.h"
#include "support/usage.h"

enum { BUDGET = 256 * KIB };

static tandem_cache *open_small(fixture *f, int64_t shards) {
    f->config.local_max_bytes = BUDGET;
    f->config.local_shards = shards;
    return open_cache(f);
}

static void load_range(tandem_cache *cache, const char *prefix, int count) {
    for (int i = 0; i < count; i++) read_bytes(cache, numbered(prefix, i), filler(100), NULL);
}

static bool has(fixture *f, tandem_cache *cache, const char *prefix, int number) {
    return tandem_get(cache, numbered(prefix, number), NULL, &f->value) == TANDEM_OK;
}

static void l1_fills_its_budget_and_never_passes_it(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_small(f, 4);
    size_t heap_before = heap_bytes();
    for (int i = 0; i < 3000; i++) {
        read_bytes(cache, numbered("key", i), filler((size_t)i * 37 % 1000),
                   with_tags("tag", i % 4));
        assert_in_range(STAT(cache, local_bytes), 0, BUDGET);
    }
    tandem_stats stats = tandem_get_stats(cache);
    assert_in_range(stats.local_bytes, BUDGET / 2, BUDGET);
    assert_int_equal(stats.local_entries + stats.local_evictions, 3000);
    assert_eventually(heap_bytes() < heap_before + (size_t)2 * BUDGET);
}

static void the_overhead_of_empty_values_counts_towards_the_budget(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_small(f, 1);
    for (int i = 0; i < 20000; i++) assert_ok(tandem_set(cache, numbered("", i), filler(0), NULL));
    assert_in_range(STAT(cache, local_entries), BUDGET / 128, BUDGET / 24);
}

static void a_value_too_large_for_l1_lives_in_redis_only_and_evicts_nothing(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_small(f, 1);
    test_row *large = database_insert(f->db, "large", BY_KEY);
    large->padding = BUDGET;
    warm(cache, f->row);
    assert_int_equal(row_read(cache, large, NULL), 1);
    flush(cache);

    assert_int_equal(row_get(cache, large, NULL), f->redis ? 1 : READ_MISS);
    assert_int_equal(STAT(cache, local_entries), 1);
    assert_true(l1_answers(cache, f->row));
}

static void a_set_too_large_for_l1_is_refused_but_leaves_no_older_value(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_small(f, 1);
    warm(cache, f->row);
    assert_error(tandem_set(cache, tandem_str(f->row->key), filler(BUDGET), NULL), TANDEM_LIMIT,
                 "local_max_bytes");
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
}

static void lru_evicts_exactly_the_least_recently_used(void **state) {
    fixture *f = *state;
    f->config.local_policy = "lru";
    tandem_cache *cache = open_small(f, 1);
    int count = 0;
    while (STAT(cache, local_evictions) < 100) {
        read_bytes(cache, numbered("key", count++), filler(100), NULL);
        assert_true(has(f, cache, "key", 0));
    }
    int evicted = (int)STAT(cache, local_evictions);
    for (int i = 1; i < count; i++) assert_int_equal(has(f, cache, "key", i), i > evicted);
}

static void only_the_default_policy_keeps_hot_keys_through_a_scan(void **state) {
    fixture *f = *state;
    enum { HOT = 200 };
    tandem_cache *cache = open_small(f, 1);
    for (int round = 0; round < 4; round++) load_range(cache, "hot", HOT);
    load_range(cache, "scan", 5000);

    int kept = 0;
    for (int i = 0; i < HOT; i++) kept += has(f, cache, "hot", i);
    if (strcmp(f->config.local_policy, "lru") == 0)
        assert_int_equal(kept, 0);
    else
        assert_in_range(kept, HOT * 9 / 10, HOT);
}

static void assert_sweep_leaves_one_entry(fixture *f, tandem_cache *cache) {
    assert_eventually(STAT(cache, local_entries) == 1);
    tandem_stats stats = tandem_get_stats(cache);
    assert_true(stats.local_reclaimed > 0);
    assert_int_equal(stats.local_evictions, 0);
    assert_in_range(stats.local_bytes, 0, BUDGET);
    assert_true(l1_answers(cache, f->row));
}

static void expired_entries_are_reclaimed_without_being_read(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    for (int i = 0; i < 500; i++)
        read_bytes(cache, numbered("key", i), filler(10000), OPTIONS(.ttl_ms = SHORT_MS));
    assert_sweep_leaves_one_entry(f, cache);
}

static void invalidated_entries_are_reclaimed_without_being_read(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *view = open_view(f, cache, tandem_str("lists"));
    warm(cache, f->row);
    for (int i = 0; i < 250; i++) {
        read_bytes(cache, numbered("key", i), filler(10000), TAGGED("tag"));
        read_bytes(view, numbered("key", i), filler(10000), NULL);
    }
    assert_ok(tandem_invalidate_tag(cache, tandem_str("tag")));
    assert_ok(tandem_clear(view));
    assert_sweep_leaves_one_entry(f, cache);
}

static void one_off_tags_leave_nothing_behind(void **state) {
    fixture *f = *state;
    f->config.ttl_ms = f->config.max_load_ms = SHORT_MS;
    tandem_cache *cache = open_small(f, 0);
    size_t heap_before = heap_bytes();
    for (int i = 0; i < SCALED(f->redis ? 5000 : 100000); i++) {
        tandem_bytes name = numbered("a tag that is used only once", i);
        read_bytes(cache, name, name, OPTIONS(.tags = &name, .tag_count = 1));
        assert_ok(tandem_invalidate_tag(cache, name));
        if (i % 16 == 0) assert_in_range(STAT(cache, local_bytes), 0, BUDGET);
    }
    assert_eventually(heap_bytes() < heap_before + (size_t)2 * BUDGET);
    if (f->redis) assert_eventually(server_run(f->redis, "KEYS shop:@[^ri]*") == 0);
}

TEST_MAIN(TEST_LOCAL(l1_fills_its_budget_and_never_passes_it),
          TEST_LOCAL(the_overhead_of_empty_values_counts_towards_the_budget),
          TEST_BOTH(a_value_too_large_for_l1_lives_in_redis_only_and_evicts_nothing),
          TEST_LOCAL(a_set_too_large_for_l1_is_refused_but_leaves_no_older_value),
          TEST_ALONE(lru_evicts_exactly_the_least_recently_used),
          TEST_LOCAL(only_the_default_policy_keeps_hot_keys_through_a_scan),
          TEST_BOTH(expired_entries_are_reclaimed_without_being_read),
          TEST_BOTH(invalidated_entries_are_reclaimed_without_being_read),
          TEST(one_off_tags_leave_nothing_behind), TEST_ALONE(one_off_tags_leave_nothing_behind))
