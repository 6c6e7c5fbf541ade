/* Get, then set, as two calls. */
#include "checks.h"

#define KEY tandem_str("key")

static tandem_load *reserve(fixture *f, tandem_cache *cache, tandem_bytes key,
                            tandem_options *options) {
    tandem_load *load;
    assert_status(tandem_reserve(cache, key, options, &f->value, &load), TANDEM_MISS);
    assert_non_null(load);
    return load;
}

static void *fill(void *load) {
    tandem_status status = tandem_load_set_value(load, tandem_str("value"));
    REQUIRE(tandem_load_finish(load, status) == TANDEM_OK);
    return NULL;
}

static void a_reservation_keeps_its_arguments_and_is_filled_from_any_thread(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *view = open_view(f, cache, tandem_str("users"));
    char key[] = "key", tag[] = "team";
    tandem_load *load = reserve(f, view, tandem_str(key), TAGGED(tag));
    key[0] = tag[0] = '?';
    assert_ok(close_cache(f, view));
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, fill, load) == 0 && pthread_join(thread, NULL) == 0);
    flush(cache);

    view = open_view(f, open_peer(f, cache), tandem_str("users"));
    assert_ok(tandem_reserve(view, KEY, TAGGED("team"), &f->value, &load));
    assert_null(load);
    assert_string_equal(f->value.data, "value");
}

static void others_wait_for_it_and_share_its_outcome(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_load *load = reserve(f, cache, tandem_str(f->row->key), NULL);
    test_call *here = start_waiting_read(f, cache, f->row);
    test_call *there = start_waiting_read(f, open_peer(f, cache), f->row);
    assert_status(tandem_load_finish(load, TANDEM_NOT_FOUND), TANDEM_NOT_FOUND);
    assert_int_equal(result_of(here), READ_NOT_FOUND);
    assert_int_equal(result_of(there), READ_NOT_FOUND);
    assert_int_equal(f->row->loads, 0);
}

static void a_waiter_loads_when_it_is_given_up(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_load *load = reserve(f, cache, tandem_str(f->row->key), NULL);
    test_call *waiter = start_waiting_read(f, cache, f->row);
    assert_status(tandem_load_finish(load, TANDEM_CANCELLED), TANDEM_CANCELLED);
    assert_int_equal(result_of(waiter), 1);
}

static void a_failure_is_explained_and_not_cached(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_load *load = reserve(f, cache, KEY, NULL);
    assert_error(tandem_load_finish(load, tandem_load_fail(load, ROW_FAILURE)), TANDEM_LOAD_FAILED,
                 ROW_FAILURE);
    assert_error(tandem_load_finish(reserve(f, cache, KEY, NULL), TANDEM_OK), TANDEM_INVALID,
                 "tandem_load_set_value");
    assert_error(tandem_reserve(cache, KEY, NULL, &f->value, NULL), TANDEM_INVALID, "load");
    assert_error(tandem_reserve(NULL, KEY, NULL, &f->value, &load), TANDEM_INVALID, "cache");
    assert_null(load);
}

static void an_invalidation_between_the_two_calls_stops_the_fill(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_load *load = reserve(f, cache, tandem_str(f->row->key), NULL);
    assert_ok(row_update(cache, f->row));
    assert_ok(tandem_load_add_tag(load, tandem_str(f->row->group)));
    fill(load);
    flush(cache);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
}

static void only_reads_that_name_it_as_outer_become_its_dependencies(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_load *load = reserve(f, cache, KEY, NULL);
    assert_int_equal(row_read(cache, f->row, OPTIONS(.outer = load)), 1);
    read_bytes(cache, tandem_str("unrelated"), KEY, NULL);
    assert_status(tandem_get(cache, KEY, OPTIONS(.outer = load), &f->value), TANDEM_CYCLE);
    fill(load);
    flush(cache);
    assert_ok(tandem_invalidate(cache, tandem_str("unrelated")));
    assert_true(has_text(cache, "key", "value", NULL));
    assert_ok(row_update(cache, f->row));
    assert_true(has_text(cache, "key", NULL, NULL));
}

static void one_caller_is_given_the_refresh_and_the_rest_the_expired_value(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "key", "old", OPTIONS(.ttl_ms = 1));
    sleep_ms(20);
    tandem_load *load = reserve(f, cache, KEY, NULL), *second;
    assert_ok(tandem_reserve(open_peer(f, cache), KEY, NULL, &f->value, &second));
    assert_string_equal(f->value.data, "old");
    fill(load);
    flush(cache);
    assert_true(has_text(cache, "key", "value", NULL));
}

static void it_outlives_the_last_handle(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_load *load = reserve(f, cache, KEY, NULL);
    assert_ok(close_cache(f, cache));
    fill(load);
    assert_true(has_text(open_cache(f), "key", "value", NULL));
}

static void it_works_with_redis_down(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_load *before = reserve(f, cache, tandem_str("before"), NULL);
    server_kill(f->redis);
    fill(before);
    assert_eventually(!STAT(cache, subscribed));
    fill(reserve(f, cache, KEY, NULL));
    assert_true(has_text(cache, "key", "value", NULL));
}

static tandem_status finish_early(tandem_load *load, void *context) {
    (void)context;
    return tandem_load_finish(load, TANDEM_NOT_FOUND);
}

static void a_loader_cannot_finish_its_own_load(void **state) {
    fixture *f = *state;
    assert_error(tandem_get_or_load(open_cache(f), KEY, NULL, finish_early, NULL, &f->value),
                 TANDEM_INVALID, "loader returns");
}

static tandem_status retain_own_load(tandem_load *load, void *retained) {
    assert_ptr_equal(tandem_load_current(), load);
    *(tandem_load **)retained = tandem_load_retain(load);
    return tandem_load_set_value(load, tandem_str("value"));
}

static void a_retained_load_may_be_named_after_it_has_ended(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_load *retained;
    assert_ok(tandem_get_or_load(cache, KEY, NULL, retain_own_load, &retained, &f->value));
    assert_null(tandem_load_current());
    flush(cache);

    assert_int_equal(row_read(cache, f->row, OPTIONS(.outer = retained)), 1);
    tandem_load_release(retained);
    assert_ok(row_update(cache, f->row));
    assert_ok(tandem_get(cache, KEY, NULL, &f->value));
}

TEST_MAIN(TEST_BOTH(a_retained_load_may_be_named_after_it_has_ended),
          TEST_BOTH(a_reservation_keeps_its_arguments_and_is_filled_from_any_thread),
          TEST_BOTH(others_wait_for_it_and_share_its_outcome),
          TEST_BOTH(a_waiter_loads_when_it_is_given_up),
          TEST_BOTH(a_failure_is_explained_and_not_cached),
          TEST_BOTH_IN(an_invalidation_between_the_two_calls_stops_the_fill, BY_KEY),
          TEST_BOTH_IN(an_invalidation_between_the_two_calls_stops_the_fill, BY_LATE_TAG),
          TEST_BOTH(only_reads_that_name_it_as_outer_become_its_dependencies),
          TEST_BOTH(one_caller_is_given_the_refresh_and_the_rest_the_expired_value),
          TEST(it_outlives_the_last_handle), TEST(it_works_with_redis_down),
          TEST_ALONE(a_loader_cannot_finish_its_own_load))
