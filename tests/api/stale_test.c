/* stale_ttl_ms: an expired value is served while it is refreshed, and a dead one never is. */
#include "checks.h"

/* The row's version 1 has expired, and the database has moved on without telling the cache. */
static tandem_cache *open_with_expired_row(fixture *f) {
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    load_and_expire(cache, f->row);
    f->row->version++;
    return cache;
}

static void stall_a_refresh(tandem_cache *cache, test_row *row) {
    gate_close(&row->gate, 1);
    assert_eventually(info_of_read(cache, row, IN_BACKGROUND, 1).expired && row->gate.stopped);
}

static void an_expired_value_is_served_while_one_instance_refreshes_it(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_with_expired_row(f), *peer = open_peer(f, cache);
    stall_a_refresh(cache, f->row);
    for (int64_t end_ms = now_ms() + SHORT_MS; pause_before(end_ms);) {
        assert_true(info_of_read(cache, f->row, IN_BACKGROUND, 1).expired);
        assert_true(info_of_read(peer, f->row, NULL, 1).expired);
    }
    assert_int_equal(row_get(peer, f->row, NULL), 1);

    gate_open(&f->row->gate);
    assert_eventually(row_get(cache, f->row, NULL) == 2);
    flush(cache);
    assert_eventually(row_read(peer, f->row, NULL) == 2);
    assert_false(info_of_read(peer, f->row, NULL, 2).expired);
    assert_int_equal(f->row->loads, 2);
    assert_int_equal(STAT(cache, refreshes), 1);
    assert_true(STAT(peer, stale_hits) > 0);
}

static void a_read_that_l1_cannot_answer_does_not_wait_for_the_refresh(void **state) {
    fixture *f = *state;
    f->config.local_ttl_ms = 0;
    tandem_cache *cache = open_with_expired_row(f);
    start_stalled_load(f, cache, f->row);
    assert_int_equal(row_read(cache, f->row, OPTIONS(.wait_timeout_ms = LEASE_MS)), 1);
    assert_int_equal(STAT(cache, wait_timeouts), 0);
    assert_int_equal(f->row->loads, 2);
}

static void an_expired_value_outlasts_a_failing_loader(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_with_expired_row(f), *peer = open_peer(f, cache);
    f->row->ending = LOAD_FAILS;
    assert_eventually(info_of_read(cache, f->row, NULL, 1).expired && f->row->loads > 2);
    assert_true(info_of_read(peer, f->row, NULL, 1).expired);
    assert_true(STAT(cache, load_errors) >= 2);

    f->row->ending = LOAD_RETURNS;
    assert_eventually(row_read(cache, f->row, NULL) == 2);
}

/* With a value that is set, there is nothing for a loader to do. */
static void assert_only_the_new_version_or_an_error(tandem_cache *cache, test_row *row,
                                                    tandem_options *options) {
    int expected = row->scope == BY_SET ? row->version : READ_FAILED;
    row->ending = LOAD_FAILS;
    assert_int_equal(row_read(cache, row, options), expected);
    assert_int_equal(row_get(cache, row, options), row->scope == BY_SET ? expected : READ_MISS);
}

static void an_invalidated_value_is_not_served_when_the_loader_fails(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_with_expired_row(f), *peer = open_peer(f, cache);
    assert_int_equal(row_get(peer, f->row, NULL), 1);
    assert_ok(row_invalidate(cache, f->row));
    assert_only_the_new_version_or_an_error(cache, f->row, NULL);
    assert_only_the_new_version_or_an_error(peer, f->row, FRESH);
    await_invalidations(f, peer, 1);
    assert_only_the_new_version_or_an_error(peer, f->row, IN_BACKGROUND);
}

static void an_invalidated_value_is_not_served_when_the_loader_is_slow(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_with_expired_row(f);
    assert_ok(row_invalidate(cache, f->row));
    test_call *slow = start_stalled_load(f, cache, f->row);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    assert_int_equal(row_read(open_peer(f, cache), f->row, OPTIONS(.wait_timeout_ms = 20)), 2);
    assert_int_equal(finish_load(slow), 2);
}

static void an_invalidation_during_a_refresh_kills_the_old_value_and_the_new(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_with_expired_row(f);
    stall_a_refresh(cache, f->row);
    assert_ok(row_update(cache, f->row));
    int expected = f->row->scope == BY_SET ? 3 : READ_MISS;
    assert_int_equal(row_get(cache, f->row, NULL), expected);

    gate_open(&f->row->gate);
    assert_eventually(f->row->released == f->row->retained);
    flush(cache);
    assert_int_not_equal(row_get(cache, f->row, NULL), 2);
    if (f->config.redis_url) assert_redis_has_no_dead_value(f, f->row);
    assert_int_equal(row_read(cache, f->row, NULL), 3);
}

static void an_expired_value_needs_proof_like_any_other(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *cache = open_behind_proxy(f);
    load_and_expire(cache, f->row);
    partition(f);
    update_elsewhere(f, f->row);
    sleep_ms(SHORT_MS);
    assert_only_the_new_version_or_an_error(cache, f->row, NULL);
}

static void past_stale_ttl_a_value_is_gone(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = SHORT_MS;
    tandem_cache *cache = open_cache(f);
    load_and_expire(cache, f->row);
    sleep_ms(SHORT_MS);
    if (f->redis) assert_int_equal(server_run(f->redis, "EXISTS shop:@k:user:1"), 0);
    assert_only_the_new_version_or_an_error(cache, f->row, NULL);
}

static void a_call_may_accept_less_staleness_than_was_stored(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_with_expired_row(f);
    assert_eventually(row_get(cache, f->row, OPTIONS(.stale_ttl_ms = 1)) == READ_MISS);
    assert_eventually(row_get(cache, f->row, OPTIONS(.stale_ttl_ms = TANDEM_NONE)) == READ_MISS);
    assert_int_equal(row_get(cache, f->row, NULL), 1);
    assert_read(cache, f->row, OPTIONS(.stale_ttl_ms = TANDEM_NONE), 2, TANDEM_FROM_LOADER);
}

static void a_call_may_ask_for_staleness_that_the_cache_does_not(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_options *lenient = OPTIONS(.ttl_ms = 1, .stale_ttl_ms = NEVER_MS);
    put_text(cache, "kept", "value", lenient);
    put_text(cache, "gone", "value", OPTIONS(.ttl_ms = 1));
    sleep_ms(20); /* a lenient read that found it alive would keep it in L1, on its own terms */
    assert_eventually(has_text(cache, "kept", NULL, NULL) &&
                      has_text(cache, "gone", NULL, lenient));
    assert_true(has_text(cache, "kept", "value", lenient));
}

static void not_found_is_never_served_stale(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    f->config.not_found_ttl_ms = 10;
    tandem_cache *cache = open_cache(f);
    f->row->version = 0;
    assert_int_equal(row_read(cache, f->row, NULL), READ_NOT_FOUND);
    flush(cache);
    assert_eventually(row_get(cache, f->row, NULL) == READ_MISS);
}

static void nothing_is_built_on_an_expired_value(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_with_expired_row(f);
    test_row *page = database_insert(f->db, "page", BY_KEY);
    page->source = f->row;
    assert_int_equal(row_read(cache, page, NULL), 2);
}

static void stale_ttl_is_checked(void **state) {
    fixture *f = *state;
    assert_config_range(f, stale_ttl_ms, 0, TANDEM_MAX_TIME_MS);
    tandem_cache *cache = open_cache(f);
    const int64_t wrong[] = {TANDEM_NONE - 1, TANDEM_MAX_TIME_MS + 1};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_error(
            tandem_get(cache, tandem_str("absent"), OPTIONS(.stale_ttl_ms = wrong[i]), &f->value),
            TANDEM_INVALID, "stale_ttl_ms");
}

TEST_MAIN(TEST_ALL(an_expired_value_is_served_while_one_instance_refreshes_it),
          TEST_BOTH_IN(an_expired_value_is_served_while_one_instance_refreshes_it, BY_LATE_TAG),
          TEST(a_read_that_l1_cannot_answer_does_not_wait_for_the_refresh),
          TEST_ALL(an_expired_value_outlasts_a_failing_loader),
          TEST_BOTH_SCOPES(an_invalidated_value_is_not_served_when_the_loader_fails),
          TEST_CLUSTER_IN(an_invalidated_value_is_not_served_when_the_loader_fails, BY_TAG),
          TEST_BOTH_IN(an_invalidated_value_is_not_served_when_the_loader_is_slow, BY_TAG),
          TEST_BOTH_IN(an_invalidated_value_is_not_served_when_the_loader_is_slow, BY_LATE_TAG),
          TEST_BOTH_SCOPES(an_invalidation_during_a_refresh_kills_the_old_value_and_the_new),
          TEST_CLUSTER(an_invalidation_during_a_refresh_kills_the_old_value_and_the_new),
          TEST_IN(an_expired_value_needs_proof_like_any_other, BY_TAG),
          TEST_BOTH(past_stale_ttl_a_value_is_gone),
          TEST_BOTH(a_call_may_accept_less_staleness_than_was_stored),
          TEST_BOTH(a_call_may_ask_for_staleness_that_the_cache_does_not),
          TEST_BOTH(not_found_is_never_served_stale),
          TEST_BOTH(nothing_is_built_on_an_expired_value), TEST_BOTH(stale_ttl_is_checked))
