/* Cancelling, closing and forking, with calls at each of their stages. */
#include "async_rig.h"
#include "support/usage.h"

#define KEY tandem_str("key")

static void a_call_cancelled_on_its_way_to_redis_never_loads(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    ASYNC *async = open_async(cache);
    load_key(async, cache, tandem_str("first"));
    flush(cache);
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_HOLD_REPLIES);
    tandem_call *call = start_call(async, cache, KEY, NULL, NULL);
    assert_eventually(proxy_held_bytes(f->proxy, PROXY_COMMANDS) > 0);
    tandem_async_cancel(call);
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_PASS);
    next_result(async, TANDEM_CANCELLED);
    load_key(async, cache, KEY);
}

static void a_load_that_was_not_yet_taken_passes_to_a_waiter(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    tandem_call *call = start_call(async, cache, tandem_str(f->row->key), NULL, NULL);
    assert_true(is_readable(async, PATIENCE_MS));
    test_call *waiter = start_waiting_read(f, open_peer(f, cache), f->row);
    tandem_async_cancel(call);
    tandem_async_cancel(call);
    assert_string_not_equal(next_result(async, TANDEM_CANCELLED).message, "");
    assert_int_equal(result_of(waiter), 1);
}

static void a_waiter_is_cancelled_alone(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    test_call *leader = start_stalled_load(f, open_peer(f, cache), f->row);
    tandem_bytes key = tandem_str(f->row->key);
    tandem_call *first = start_call(async, cache, key, NULL, NULL);
    start_call(async, cache, key, NULL, f);
    tandem_call *third = start_call(async, cache, key, NULL, NULL);
    assert_eventually(!f->redis || STAT(cache, lease_waits) == 1);
    tandem_async_cancel(third);
    tandem_async_cancel(first);
    for (int i = 0; i < 2; i++) assert_null(next_result(async, TANDEM_CANCELLED).context);
    finish_load(leader);
    assert_ptr_equal(next_result(async, TANDEM_OK).context, f);
}

static void a_call_that_waits_for_a_turn_gives_up_its_place(void **state) {
    fixture *f = *state;
    f->config.max_concurrent_loads = f->config.max_queued_loads = 1;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    test_call *busy = start_stalled_load(f, cache, f->row);
    for (uint64_t misses = 2; misses < 5; misses++) {
        tandem_call *call = start_call(async, cache, KEY, NULL, NULL);
        assert_eventually(STAT(cache, misses) == misses);
        tandem_async_cancel(call);
        next_result(async, TANDEM_CANCELLED);
    }
    finish_load(busy);
    load_key(async, cache, KEY);
}

static void a_load_that_was_handed_out_still_serves_the_others(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    tandem_call *leader = start_call(async, cache, KEY, NULL, NULL);
    tandem_load *load = next_load(async);
    start_call(async, cache, KEY, NULL, f);
    tandem_async_cancel(leader);
    give_value(load);
    for (int i = 0; i < 2; i++) {
        tandem_event event = next_event(async);
        assert_true(event.kind == TANDEM_EVENT_DONE && event.last);
        if (event.context) assert_string_equal(event.value.data, "value");
    }
}

static void a_waiter_gets_the_load_that_was_given_up(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *first = open_async(cache), *second = open_async(cache);
    start_call(first, cache, KEY, NULL, NULL);
    tandem_load *load = next_load(first);
    start_call(second, cache, KEY, NULL, NULL);
    assert_ok(tandem_load_finish(load, TANDEM_CANCELLED));
    next_result(first, TANDEM_CANCELLED);
    give_value(next_load(second));
    next_value(second);
}

static void every_call_ends_once_whenever_it_is_cancelled(void **state) {
    enum { CALLS = 64 };
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    unsigned seed = 1;
    for (int round = 0; round < SCALED(100); round++) {
        tandem_call *calls[CALLS];
        for (int i = 0; i < CALLS; i++)
            calls[i] =
                start_call(async, cache, numbered("id", round * CALLS + i / 4), NULL, &calls[i]);
        for (int left = CALLS; left;) {
            tandem_async_cancel(calls[rand_r(&seed) % CALLS]);
            tandem_event event = next_event(async);
            tandem_call **call = event.context;
            assert_non_null(*call);
            if (event.kind == TANDEM_EVENT_LOAD) give_value(event.load);
            if (!event.last) continue;
            if (event.status != TANDEM_CANCELLED) assert_string_equal(event.value.data, "value");
            *call = NULL;
            left--;
        }
    }
}

static void closing_drops_the_reads_and_completes_the_writes(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *leader = start_stalled_load(f, cache, f->row);
    tandem_async *async = open_async(cache);
    start_call(async, cache, tandem_str(f->row->key), NULL, NULL);
    start_call(async, cache, tandem_str("not taken"), NULL, NULL);
    assert_true(is_readable(async, PATIENCE_MS));
    for (int i = 0; i < 300; i++) start_call(async, cache, numbered("id", i), NULL, NULL);
    assert_status(tandem_async_set(async, cache, KEY, KEY, NULL, NULL), TANDEM_PENDING);
    tandem_async_close(async);

    assert_true(has_text(cache, "key", "key", NULL));
    assert_int_equal(finish_load(leader), 1);
    flush(cache);
    if (f->redis) assert_int_equal(server_run(f->redis, "KEYS shop:@k:*"), 2); /* and no lease */
    read_bytes(cache, tandem_str("not taken"), KEY, NULL);
}

static void loads_may_be_finished_during_and_after_the_closing_of_everything(void **state) {
    fixture *f = *state;
    for (int round = 0; round < 10; round++) {
        size_t descriptors = descriptor_count();
        tandem_cache *cache = open_cache(f);
        tandem_async *async = open_async(cache);
        tandem_load *loads[4];
        pthread_t threads[COUNT_OF(loads)];
        for (int i = 0; i < 4; i++) {
            start_call(async, cache, numbered("id", round * 4 + i), NULL, NULL);
            loads[i] = next_load(async);
        }
        assert_ok(close_cache(f, cache));
        for (int i = 0; i < 4; i++) {
            if (i == 3 - round % 2) tandem_async_close(async);
            REQUIRE(pthread_create(&threads[i], NULL, give_value, loads[i]) == 0);
        }
        for (int i = 0; i < 4; i++) REQUIRE(pthread_join(threads[i], NULL) == 0);
        assert_int_equal(descriptor_count(), descriptors);
    }
}

static tandem_async *parents;

static void close_the_parents_and_open_another(fixture *f) {
    tandem_cache *cache = f->handles[0];
    tandem_event event;
    assert_false(tandem_async_next(parents, &event));
    assert_error(tandem_async_set(parents, cache, KEY, KEY, NULL, NULL), TANDEM_INVALID, "fork");
    ASYNC *async = open_async(cache);
    tandem_async_close(parents);
    load_key(async, cache, tandem_str("the child's"));
}

static void a_child_leaves_its_parents_calls_alone(void **state) {
    fixture *f = *state;
    if (UNDER_TSAN) skip();
    tandem_cache *cache = open_cache(f);
    ASYNC *async = parents = open_async(cache);
    start_call(async, cache, KEY, NULL, NULL);
    assert_true(is_readable(async, PATIENCE_MS));
    assert_int_equal(status_of_child(f, start_child(f, close_the_parents_and_open_another)), 0);
    assert_true(is_readable(async, 0));
    give_value(next_load(async));
    next_value(async);
}

TEST_MAIN(TEST(a_call_cancelled_on_its_way_to_redis_never_loads),
          TEST_BOTH(a_load_that_was_not_yet_taken_passes_to_a_waiter),
          TEST_BOTH(a_waiter_is_cancelled_alone),
          TEST_BOTH(a_call_that_waits_for_a_turn_gives_up_its_place),
          TEST_BOTH(a_load_that_was_handed_out_still_serves_the_others),
          TEST_BOTH(a_waiter_gets_the_load_that_was_given_up),
          TEST_BOTH(every_call_ends_once_whenever_it_is_cancelled),
          TEST_BOTH(closing_drops_the_reads_and_completes_the_writes),
          TEST_BOTH(loads_may_be_finished_during_and_after_the_closing_of_everything),
          TEST_BOTH(a_child_leaves_its_parents_calls_alone))
