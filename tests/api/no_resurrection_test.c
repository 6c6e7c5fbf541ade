/* P1: once an invalidation is acknowledged, Redis never again supplies a dead value. */
#include "checks.h"

static void redis_stops_supplying_an_invalidated_value(void **state) {
    fixture *f = *state;
    warm(open_cache(f), f->row);
    assert_int_equal(version_in_redis(f, f->row), 1);

    update_elsewhere(f, f->row);
    assert_int_equal(version_in_redis(f, f->row), f->row->scope == BY_SET ? 2 : READ_MISS);
}

static void a_load_that_an_invalidation_overtook_stays_in_neither_tier(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    update_elsewhere(f, f->row);
    await_announcements(cache, 1);

    assert_int_equal(finish_load(slow), 1);
    flush(cache);
    assert_redis_has_no_dead_value(f, f->row);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
}

static void an_overtaken_load_is_not_stored_though_the_announcement_is_late(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);

    assert_int_equal(finish_load(slow), 1);
    tandem_flush(cache, SHORT_MS); /* with a late tag, the fill waits for the subscription */
    assert_redis_has_no_dead_value(f, f->row);

    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_PASS);
    flush(cache);
    assert_redis_has_no_dead_value(f, f->row);
}

static void an_overtaken_load_is_not_stored_though_the_announcement_is_lost(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);
    proxy_cut(f->proxy, PROXY_SUBSCRIBERS);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_PASS);
    assert_eventually(STAT(cache, sessions) == 2);

    assert_int_equal(finish_load(slow), 1);
    flush(cache);
    assert_int_equal(STAT(cache, invalidations_received), 0);
    assert_redis_has_no_dead_value(f, f->row);
}

static void a_fill_that_is_delayed_on_its_way_cannot_undo_an_invalidation(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_HOLD);
    gate_open(&f->row->gate);
    assert_eventually(proxy_held_bytes(f->proxy, PROXY_COMMANDS) > 0);

    update_elsewhere(f, f->row);
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_PASS);
    assert_int_equal(result_of(slow), 1);
    flush(cache);
    assert_redis_has_no_dead_value(f, f->row);
}

static void evict_stamp(fixture *f) {
    static const char *const stamps[] = {[BY_TAG] = "shop:@t:group:user:1",
                                         [BY_LATE_TAG] = "shop:@t:group:user:1",
                                         [BY_OUTER_NAMESPACE] = "shop:@n/5/outer",
                                         [BY_CLEAR] = "shop:@r"};
    assert_int_equal(server_run(f->redis, "DEL %s", stamps[f->row->scope]), 1);
}

/* Stores another row that needs the same stamp. */
static void recreate_stamp(fixture *f, const char *key) {
    test_row *neighbour = database_insert(f->db, key, f->row->scope);
    FORMAT(neighbour->group, "%s", f->row->group);
    warm(open_cache(f), neighbour);
    assert_int_equal(version_in_redis(f, neighbour), 1);
}

static void an_evicted_stamp_causes_a_miss(void **state) {
    fixture *f = *state;
    warm(open_cache(f), f->row);
    evict_stamp(f);
    assert_int_equal(version_in_redis(f, f->row), READ_MISS);
}

static void a_stamp_that_is_evicted_and_made_again_revives_nothing(void **state) {
    fixture *f = *state;
    warm(open_cache(f), f->row);
    update_elsewhere(f, f->row);
    recreate_stamp(f, "user:2");
    assert_int_equal(version_in_redis(f, f->row), READ_MISS);

    evict_stamp(f);
    recreate_stamp(f, "user:3");
    assert_int_equal(version_in_redis(f, f->row), READ_MISS);
}

static void a_load_whose_lease_was_evicted_stores_nothing(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    assert_int_equal(server_run(f->redis, "DEL shop:@k:user:1"), 1);

    assert_int_equal(finish_load(slow), 1);
    flush(cache);
    assert_int_equal(server_run(f->redis, "EXISTS shop:@k:user:1"), 0);
    assert_int_equal(STAT(cache, fills_dropped), 1);
    assert_int_equal(STAT(cache, fills), 0);
}

#define TEST_STAMPS(test)                                                                          \
    TEST_IN(test, BY_TAG), TEST_IN(test, BY_LATE_TAG), TEST_IN(test, BY_OUTER_NAMESPACE),          \
        TEST_IN(test, BY_CLEAR)

TEST_MAIN(TEST_SCOPES(redis_stops_supplying_an_invalidated_value),
          TEST_SCOPES(a_load_that_an_invalidation_overtook_stays_in_neither_tier),
          TEST_SCOPES(an_overtaken_load_is_not_stored_though_the_announcement_is_late),
          TEST_SCOPES(an_overtaken_load_is_not_stored_though_the_announcement_is_lost),
          TEST_SCOPES(a_fill_that_is_delayed_on_its_way_cannot_undo_an_invalidation),
          TEST_STAMPS(an_evicted_stamp_causes_a_miss),
          TEST_STAMPS(a_stamp_that_is_evicted_and_made_again_revives_nothing),
          TEST(a_load_whose_lease_was_evicted_stores_nothing))
