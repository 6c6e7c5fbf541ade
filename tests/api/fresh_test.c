/* P4: a fresh read that starts after an acknowledgement gives no dead value, on any instance. */
#include "checks.h"

static void a_fresh_read_sees_an_invalidation_that_l1_has_not_heard_of(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    warm(cache, f->row);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);

    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_int_equal(row_get(cache, f->row, FRESH), f->row->scope == BY_SET ? 2 : READ_MISS);
    assert_int_equal(row_read(cache, f->row, FRESH), 2);
}

static void a_fresh_read_does_not_share_a_load_that_began_before_it(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);

    test_call *fresh = start_read(f, cache, f->row, FRESH);
    assert_eventually(call_is_at_rest(fresh));
    assert_int_equal(finish_load(slow), 1);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_PASS);
    assert_int_equal(result_of(fresh), 2);
}

static void fresh_reads_keep_up_with_writes_in_the_same_clock_tick(void **state) {
    fixture *f = *state;
    tandem_cache *reader = open_behind_proxy(f), *writer = open_cache(f);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    for (int version = 2; version < 200; version++) {
        assert_ok(row_update(writer, f->row));
        assert_int_equal(row_read(reader, f->row, FRESH), version);
    }
}

static void a_fresh_read_is_answered_by_redis_when_nothing_changed(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    uint64_t local_hits = STAT(cache, local_hits);

    assert_int_equal(row_read(cache, f->row, FRESH), 1);
    assert_int_equal(STAT(cache, redis_hits), 1);
    assert_int_equal(STAT(cache, local_hits), local_hits);
    assert_int_equal(f->row->loads, 1);
}

static void without_an_answer_from_redis_a_fresh_read_goes_to_the_loader(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    server_kill(f->redis);
    f->row->version++;

    assert_int_equal(row_get(cache, f->row, FRESH), READ_MISS);
    assert_int_equal(row_read(cache, f->row, FRESH), 2);
}

TEST_MAIN(TEST_SCOPES(a_fresh_read_sees_an_invalidation_that_l1_has_not_heard_of),
          TEST_SCOPES(a_fresh_read_does_not_share_a_load_that_began_before_it),
          TEST_IN(fresh_reads_keep_up_with_writes_in_the_same_clock_tick, BY_KEY),
          TEST_IN(fresh_reads_keep_up_with_writes_in_the_same_clock_tick, BY_TAG),
          TEST(a_fresh_read_is_answered_by_redis_when_nothing_changed),
          TEST(without_an_answer_from_redis_a_fresh_read_goes_to_the_loader))
