/* tandem_info: where an answer came from, how old it is, and its version. */
#include "checks.h"

/* An age may be overstated by a round trip to Redis, so only a loose upper bound can be checked. */
enum { WAIT_MS = 100, CLOCK_ERROR_MS = 10 };

static void assert_info(tandem_info info, tandem_source source, int64_t least_age_ms,
                        int64_t version) {
    assert_int_equal(info.source, source);
    assert_false(info.expired);
    assert_in_range(info.age_ms, least_age_ms ? least_age_ms - CLOCK_ERROR_MS : 0, PATIENCE_MS);
    assert_int_equal(info.version, version);
}

static void take_a_while(tandem_load *load, int version) {
    state_version(load, version);
    sleep_ms(WAIT_MS);
}

static void the_age_counts_from_the_loads_start_in_every_tier(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    f->row->on_load = take_a_while;
    f->row->version = 7;
    assert_info(info_of_read(cache, f->row, NULL, 7), TANDEM_FROM_LOADER, WAIT_MS, 7);
    flush(cache);
    sleep_ms(WAIT_MS);
    if (peer != cache)
        assert_info(info_of_read(peer, f->row, NULL, 7), TANDEM_FROM_REDIS, 2L * WAIT_MS, 7);
    assert_info(info_of_read(peer, f->row, NULL, 7), TANDEM_FROM_LOCAL, 2L * WAIT_MS, 7);
}

static void a_set_starts_the_age_again(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    sleep_ms(SHORT_MS);
    int64_t old_age_ms = info_of_read(cache, f->row, NULL, 1).age_ms, began_ms = now_ms();
    assert_ok(row_set(cache, f->row, NULL));
    tandem_info info = info_of_read(cache, f->row, NULL, 1);
    assert_true(info.age_ms < old_age_ms + now_ms() - began_ms - WAIT_MS);
    assert_int_equal(info.version, TANDEM_NONE);
}

static void a_joiner_is_told_that_it_shared(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->on_load = state_version;
    static tandem_info info;
    for (info.source = TANDEM_FROM_NOWHERE; !STAT(cache, shared_hits);) {
        assert_ok(row_update(cache, f->row));
        await_invalidations(f, cache, STAT(cache, invalidations));
        test_call *leader = start_stalled_load(f, cache, f->row);
        test_call *joiner = start_read(f, cache, f->row, OPTIONS(.info = &info));
        assert_eventually(call_is_at_rest(joiner));
        assert_int_equal(finish_load(leader), f->row->version);
        assert_int_equal(result_of(joiner), f->row->version);
    }
    assert_info(info, TANDEM_FROM_SHARED, 0, f->row->version);
}

static void not_found_has_a_source_too(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->version = 0;
    f->row->on_load = state_version;
    assert_info(info_of_read(cache, f->row, NULL, READ_NOT_FOUND), TANDEM_FROM_LOADER, 0, 0);
    assert_info(info_of_read(cache, f->row, NULL, READ_NOT_FOUND), TANDEM_FROM_LOCAL, 0, 0);
}

static void a_miss_or_an_error_comes_from_nowhere(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_info info = {TANDEM_FROM_LOCAL, true, -1, 1};
    assert_int_equal(row_get(cache, f->row, OPTIONS(.info = &info)), READ_MISS);
    assert_info(info, TANDEM_FROM_NOWHERE, 0, TANDEM_NONE);
    f->row->ending = LOAD_FAILS;
    assert_info(info_of_read(cache, f->row, NULL, READ_FAILED), TANDEM_FROM_NOWHERE, 0,
                TANDEM_NONE);
    assert_info(info_of_read(cache, f->row, OPTIONS(.ttl_ms = -2), -TANDEM_INVALID),
                TANDEM_FROM_NOWHERE, 0, TANDEM_NONE);
}

TEST_MAIN(TEST_ALL(the_age_counts_from_the_loads_start_in_every_tier),
          TEST_BOTH_IN(a_set_starts_the_age_again, BY_KEY),
          TEST_BOTH(a_joiner_is_told_that_it_shared), TEST_BOTH(not_found_has_a_source_too),
          TEST_BOTH(a_miss_or_an_error_comes_from_nowhere))
