/* Which entries a full L1 keeps. */
#include "base/draw.h"
#include "local/l1.h"

enum { BUDGET = 64 << 10, HOT_KEYS = 300, SCAN = 5000 };

/* Reads a key, and stores it if it was missing. Returns whether it was there. */
static bool use(l1 *cache, unsigned key) {
    tandem_buffer value = {0};
    bool hit = l1_get(cache, NUMBERED(key), false, &value) == TANDEM_OK;
    if (!hit) l1_put(cache, NUMBERED(key));
    tandem_buffer_free(&value);
    return hit;
}

static size_t use_all(l1 *cache, unsigned first, unsigned count) {
    size_t hits = 0;
    for (unsigned key = first; key < first + count; key++) hits += use(cache, key);
    return hits;
}

/* The model is a list, newest first, cut to as many entries as L1 says that it has. */
static void lru_evicts_in_exactly_the_order_of_last_use(void **state) {
    enum { KEYS = 200 };
    l1 *cache = *state = l1_create(&tandem_policy_lru, 8 << 10, 1);
    unsigned list[KEYS] = {0};
    size_t length = 0;
    uint64_t seed = 1;
    for (int step = 0; step < 10000; step++) {
        unsigned key = draw(&seed, KEYS);
        size_t rank = 0;
        while (rank < length && list[rank] != key) rank++;
        if (draw(&seed, 8))
            assert_int_equal(use(cache, key), rank < length);
        else
            l1_put(cache, NUMBERED(key));
        memmove(list + 1, list, rank * sizeof *list);
        list[0] = key;
        length = l1_stats(cache).local_entries;
    }
    assert_in_range(length, KEYS / 2, KEYS - 20);
}

/* An L1 that has been evicting for a while. */
static l1 *create_full(const tandem_policy *policy) {
    l1 *cache = l1_create(policy, BUDGET, 1);
    use_all(cache, 900000, SCAN);
    return cache;
}

static size_t hot_keys_left_after_a_scan(l1 *cache) {
    for (unsigned i = 0; i < 4 * HOT_KEYS; i++) {
        use(cache, i % HOT_KEYS);
        if (i % 4 == 0) use(cache, 800000 + i); /* other traffic, which moves probation along */
    }
    use_all(cache, 100000, SCAN);
    return use_all(cache, 0, HOT_KEYS);
}

static void a_scan_empties_lru(void **state) {
    *state = create_full(&tandem_policy_lru);
    assert_int_equal(hot_keys_left_after_a_scan(*state), 0);
}

static void the_default_policy_keeps_its_hot_keys_through_a_scan(void **state) {
    *state = create_full(&tandem_policy_default);
    assert_in_range(hot_keys_left_after_a_scan(*state), HOT_KEYS * 98 / 100, HOT_KEYS);
}

static void a_scan_that_reads_each_key_twice_running_is_still_a_scan(void **state) {
    l1 *cache = *state = create_full(&tandem_policy_default);
    hot_keys_left_after_a_scan(cache);
    for (unsigned i = 0; i < 2 * SCAN; i++) use(cache, 200000 + i / 2);
    assert_in_range(use_all(cache, 0, HOT_KEYS), HOT_KEYS * 98 / 100, HOT_KEYS);
}

static void a_hot_key_that_is_invalidated_comes_back_trusted(void **state) {
    l1 *cache = *state = create_full(&tandem_policy_default);
    hot_keys_left_after_a_scan(cache);
    l1_remove(cache, NUMBERED(7));
    assert_false(use(cache, 7));
    use_all(cache, 200000, SCAN);
    assert_true(use(cache, 7));
}

static void the_default_policy_follows_a_new_working_set(void **state) {
    enum { MOST = 700 };
    l1 *cache = *state = create_full(&tandem_policy_default);
    for (int round = 0; round < 5; round++) use_all(cache, 0, MOST);
    for (int round = 0; round < 10; round++) use_all(cache, 100000, MOST);
    assert_int_equal(use_all(cache, 100000, MOST), MOST);
}

static l1 *create_counted(const tandem_policy *policy, size_t max_entries, size_t shard_count) {
    return l1_create_with((tandem_local_settings){.max_bytes = PTRDIFF_MAX,
                                                  .max_entries = max_entries,
                                                  .shard_count = shard_count,
                                                  .policy = policy});
}

static void max_entries_is_shared_exactly_among_the_shards(void **state) {
    (void)state;
    static const size_t bounds[] = {1, 3, 8, 101};
    for (size_t i = 0; i < 2 * COUNT_OF(bounds); i++) {
        l1 *cache =
            create_counted(i % 2 ? &tandem_policy_lru : &tandem_policy_default, bounds[i / 2], 8);
        for (int round = 0; round < 2; round++) use_all(cache, 0, 400);
        tandem_stats stats = l1_stats(cache);
        assert_int_equal(stats.local_entries, bounds[i / 2]);
        assert_in_range(stats.local_bytes, 0, 24 << 10); /* what was evicted has been freed */
        l1_check_structure(cache);
        l1_destroy(cache);
    }
}

static void lru_holds_a_loop_of_max_entries_and_none_longer(void **state) {
    l1 *cache = *state = create_counted(&tandem_policy_lru, 100, 1);
    use_all(cache, 0, 100);
    assert_int_equal(use_all(cache, 0, 100), 100);
    use_all(cache, 0, 101);
    assert_int_equal(use_all(cache, 0, 101), 0);
}

static void policies_are_found_by_name(void **state) {
    (void)state;
    assert_ptr_equal(tandem_policy_named("default"), &tandem_policy_default);
    assert_ptr_equal(tandem_policy_named("lru"), &tandem_policy_lru);
    assert_null(tandem_policy_named("LRU"));
}

#define POLICY_TEST(test) cmocka_unit_test_teardown(test, l1_tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        POLICY_TEST(lru_evicts_in_exactly_the_order_of_last_use),
        POLICY_TEST(a_scan_empties_lru),
        POLICY_TEST(the_default_policy_keeps_its_hot_keys_through_a_scan),
        POLICY_TEST(a_scan_that_reads_each_key_twice_running_is_still_a_scan),
        POLICY_TEST(a_hot_key_that_is_invalidated_comes_back_trusted),
        POLICY_TEST(the_default_policy_follows_a_new_working_set),
        cmocka_unit_test(max_entries_is_shared_exactly_among_the_shards),
        POLICY_TEST(lru_holds_a_loop_of_max_entries_and_none_longer),
        cmocka_unit_test(policies_are_found_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
