/* max_concurrent_loads, max_loads_per_second, and the queue for a turn. */
#include "checks.h"

enum { READ_OVERLOADED = -TANDEM_OVERLOADED };

static test_row *new_row(fixture *f) {
    static int count;
    return database_insert(f->db, numbered("row", count++).data, BY_KEY);
}

/* Its one turn is taken by `*running`, a load of `f->row`. */
static tandem_cache *open_busy(fixture *f, test_call **running) {
    f->config.max_concurrent_loads = 1;
    tandem_cache *cache = open_cache(f);
    *running = start_stalled_load(f, cache, f->row);
    return cache;
}

static void loads_past_the_limit_queue_and_past_the_queue_are_refused(void **state) {
    fixture *f = *state;
    f->config.max_concurrent_loads = 2;
    f->config.max_queued_loads = 3;
    tandem_cache *cache = open_cache(f);
    test_call *first = start_stalled_load(f, cache, new_row(f));
    start_stalled_load(f, cache, new_row(f));
    test_call *calls[5];
    for (size_t i = 0; i < COUNT_OF(calls); i++) calls[i] = start_read(f, cache, new_row(f), NULL);
    assert_eventually(STAT(cache, overloads) == 2);
    assert_int_equal(STAT(cache, loads), 2);

    assert_int_equal(finish_load(first), 1);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (result_of(calls[i]) == 1) continue;
        assert_int_equal(calls[i]->result, READ_OVERLOADED);
        assert_non_null(strstr(calls[i]->error, "max_queued_loads"));
    }
    assert_int_equal(STAT(cache, loads), 5);
    assert_int_equal(STAT(cache, overloads), 2);
}

static void a_refusal_is_not_cached_and_holds_up_no_other_instance(void **state) {
    fixture *f = *state;
    f->config.max_queued_loads = 0;
    test_call *running;
    tandem_cache *cache = open_busy(f, &running);
    test_row *row = new_row(f);
    assert_read(cache, row, NULL, READ_OVERLOADED, TANDEM_FROM_NOWHERE);
    assert_int_equal(row_read(cache, row, OPTIONS(.bypass = true)), READ_OVERLOADED);
    flush(cache);
    if (f->redis) assert_int_equal(server_run(f->redis, "EXISTS shop:@k:%s", row->key), 0);
    finish_load(running);
    assert_read(cache, row, NULL, 1, TANDEM_FROM_LOADER);
}

static void a_wait_for_a_turn_ends_at_wait_timeout(void **state) {
    fixture *f = *state;
    f->config.max_queued_loads = 1;
    test_call *running;
    tandem_cache *cache = open_busy(f, &running);
    const int64_t waits_ms[] = {50, TANDEM_NONE, 50};
    for (size_t i = 0; i < COUNT_OF(waits_ms); i++) {
        int64_t began_ms = now_ms();
        assert_error(tandem_get_or_load(cache, numbered("key", (int)i),
                                        OPTIONS(.wait_timeout_ms = waits_ms[i]), load_bytes,
                                        &(tandem_bytes){0}, &f->value),
                     TANDEM_OVERLOADED, "wait_timeout_ms");
        assert_true(now_ms() - began_ms >= waits_ms[i] / 2);
    }
}

static void an_impatient_caller_does_not_fail_those_who_joined_it(void **state) {
    fixture *f = *state;
    test_call *running;
    tandem_cache *cache = open_busy(f, &running);
    test_row *row = new_row(f);
    test_call *impatient = start_read(f, cache, row, OPTIONS(.wait_timeout_ms = SHORT_MS));
    assert_eventually(STAT(cache, misses) == 2);
    test_call *patient = start_read(f, cache, row, NULL);
    assert_int_equal(result_of(impatient), READ_OVERLOADED);
    finish_load(running);
    assert_int_equal(result_of(patient), 1);
}

static void hits_and_joiners_need_no_turn(void **state) {
    fixture *f = *state;
    f->config.max_queued_loads = 0;
    test_call *running;
    tandem_cache *cache = open_busy(f, &running);
    put_text(cache, "key", "value", NULL);
    read_bytes(cache, tandem_str("key"), tandem_str("value"), NULL);
    assert_true(has_text(cache, "absent", NULL, NULL));
    test_call *joiner = start_waiting_read(f, cache, f->row);
    assert_int_equal(finish_load(running), 1);
    assert_int_equal(result_of(joiner), 1);
    assert_int_equal(STAT(cache, overloads), 0);
}

static void a_loader_inside_a_loader_does_not_wait_for_its_own_turn(void **state) {
    fixture *f = *state;
    f->config.max_concurrent_loads = 1;
    f->config.max_queued_loads = 0;
    test_row *page = new_row(f);
    page->source = f->row;
    assert_int_equal(row_read(open_cache(f), page, NULL), 1);
}

static void a_loader_that_fails_gives_up_its_turn(void **state) {
    fixture *f = *state;
    f->row->ending = LOAD_FAILS;
    test_call *running;
    tandem_cache *cache = open_busy(f, &running);
    test_call *next = start_waiting_read(f, cache, new_row(f));
    assert_int_equal(finish_load(running), READ_FAILED);
    assert_int_equal(result_of(next), 1);
}

static void an_expired_value_is_served_when_its_refresh_has_no_turn(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    f->config.max_concurrent_loads = 1;
    tandem_cache *cache = open_cache(f);
    load_and_expire(cache, f->row);
    start_stalled_load(f, cache, new_row(f));
    assert_int_equal(result_of(start_read(f, cache, f->row, NULL)), 1);
    assert_int_equal(f->row->loads, 1);
}

static void the_limit_holds_while_redis_is_down(void **state) {
    fixture *f = *state;
    f->config.max_queued_loads = 0;
    server_kill(f->redis);
    test_call *running;
    assert_int_equal(row_read(open_busy(f, &running), new_row(f), NULL), READ_OVERLOADED);
}

static void loads_start_no_faster_than_the_rate(void **state) {
    fixture *f = *state;
    enum { RATE = 100, BURST = RATE / 10, LOADS = 40, CLOCK_ERROR_MS = 20 };
    f->config.max_loads_per_second = RATE;
    tandem_cache *cache = open_cache(f);
    int64_t began_ms = now_ms();
    test_call *calls[LOADS];
    for (size_t i = 0; i < LOADS; i++) calls[i] = start_read(f, cache, new_row(f), NULL);
    for (size_t i = 0; i < LOADS; i++) assert_int_equal(result_of(calls[i]), 1);
    assert_true(now_ms() - began_ms >= (LOADS - BURST) * 1000 / RATE - CLOCK_ERROR_MS);
}

static void past_the_rate_a_load_that_cannot_queue_is_refused_until_later(void **state) {
    fixture *f = *state;
    f->config.max_loads_per_second = 2;
    f->config.max_queued_loads = 0;
    tandem_cache *cache = open_cache(f);
    tandem_options *bypass = OPTIONS(.bypass = true);
    assert_int_equal(row_read(cache, f->row, bypass), 1);
    assert_eventually(row_read(cache, f->row, bypass) == READ_OVERLOADED);
    assert_eventually(row_read(cache, f->row, bypass) == 1);
}

static void the_limits_are_checked(void **state) {
    fixture *f = *state;
    assert_config_range(f, max_concurrent_loads, 0, INT32_MAX);
    assert_config_range(f, max_loads_per_second, 0, 10000000);
    assert_config_range(f, max_queued_loads, 0, INT32_MAX);
}

TEST_MAIN(TEST_ALL(loads_past_the_limit_queue_and_past_the_queue_are_refused),
          TEST_BOTH(a_refusal_is_not_cached_and_holds_up_no_other_instance),
          TEST_BOTH(a_wait_for_a_turn_ends_at_wait_timeout),
          TEST_BOTH_IN(an_impatient_caller_does_not_fail_those_who_joined_it, BY_KEY),
          TEST_BOTH(hits_and_joiners_need_no_turn),
          TEST_BOTH(a_loader_inside_a_loader_does_not_wait_for_its_own_turn),
          TEST_BOTH(a_loader_that_fails_gives_up_its_turn),
          TEST_BOTH(an_expired_value_is_served_when_its_refresh_has_no_turn),
          TEST(the_limit_holds_while_redis_is_down),
          TEST_BOTH_IN(loads_start_no_faster_than_the_rate, BY_KEY),
          TEST_ALONE(past_the_rate_a_load_that_cannot_queue_is_refused_until_later),
          TEST_ALONE(the_limits_are_checked))
