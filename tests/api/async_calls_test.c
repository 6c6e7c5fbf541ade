/* Asynchronous reads and writes. async_ending_test.c has cancelling, closing and forking. */
#include "async_rig.h"

#define KEY tandem_str("key")

static void a_miss_is_loaded_by_an_event_and_then_hits_inline(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *view = open_view(f, cache, tandem_str("users"));
    ASYNC *async = open_async(cache);
    assert_false(is_readable(async, 0));
    char key[] = "key", tag[] = "team";
    start_call(async, view, tandem_str(key), TAGGED(tag), f);
    key[0] = tag[0] = '?';
    assert_ok(close_cache(f, view));
    tandem_load *load = next_load(async);
    assert_memory_equal(tandem_load_key(load).data, "key", 3);
    give_value(load);
    tandem_event event = next_value(async);
    assert_ptr_equal(event.context, f);
    assert_int_equal(event.info.source, TANDEM_FROM_LOADER);

    tandem_info info;
    tandem_call *call;
    tandem_options options = *TAGGED("team");
    options.info = &info;
    view = open_view(f, cache, tandem_str("users"));
    assert_ok(tandem_async_get_or_load(async, view, KEY, &options, &f->value, NULL, &call));
    assert_string_equal(f->value.data, "value");
    assert_int_equal(info.source, TANDEM_FROM_LOCAL);
    assert_null(call);
    assert_false(tandem_async_next(async, &event));
    assert_false(is_readable(async, 0));
}

static void a_get_misses_or_hits_in_redis_and_never_loads(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    assert_status(tandem_async_get(async, cache, KEY, NULL, &f->value, NULL, NULL), TANDEM_PENDING);
    next_result(async, TANDEM_MISS);
    put_text(open_cache(f), "key", "value", NULL);
    assert_status(tandem_async_get(async, cache, KEY, NULL, &f->value, NULL, NULL), TANDEM_PENDING);
    assert_int_equal(next_value(async).info.source, TANDEM_FROM_REDIS);
}

static void no_call_waits_for_a_frozen_redis(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "key", "value", NULL);
    server_freeze(f->redis);
    ASYNC *async = open_async(cache);
    start_call(async, cache, KEY, NULL, NULL);
    assert_status(tandem_async_set(async, cache, tandem_str("other"), KEY, NULL, NULL),
                  TANDEM_PENDING);
    assert_false(is_readable(async, 0));
    server_thaw(f->redis);
    for (int i = 0; i < 2; i++) next_result(async, TANDEM_OK);
}

static void errors_come_at_once_or_as_an_event_with_their_message(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    tandem_bytes too_long = filler(TANDEM_MAX_KEY_SIZE + 1);
    assert_error(tandem_async_get(async, cache, too_long, NULL, &f->value, NULL, NULL),
                 TANDEM_LIMIT, "key");
    assert_error(tandem_async_get(async, open_cache(f), KEY, NULL, &f->value, NULL, NULL),
                 TANDEM_INVALID, "another cache");
    assert_error(tandem_async_set(NULL, cache, KEY, KEY, NULL, NULL), TANDEM_INVALID, "async");
    assert_status(tandem_async_set(async, cache, too_long, KEY, NULL, NULL), TANDEM_PENDING);
    assert_non_null(strstr(next_result(async, TANDEM_LIMIT).message, "key"));

    start_call(async, cache, KEY, NULL, NULL);
    tandem_load *load = next_load(async);
    assert_ok(tandem_load_finish(load, tandem_load_fail(load, ROW_FAILURE)));
    assert_string_equal(next_result(async, TANDEM_LOAD_FAILED).message, ROW_FAILURE);
    start_call(async, cache, KEY, NULL, NULL);
    assert_ok(tandem_load_finish(next_load(async), TANDEM_NOT_FOUND));
    next_result(async, TANDEM_NOT_FOUND);
    assert_status(tandem_async_get(async, cache, KEY, NULL, &f->value, NULL, NULL),
                  TANDEM_NOT_FOUND);
}

static void many_calls_share_loads_that_other_threads_finish(void **state) {
    enum { KEYS = 20, CALLS = 1000 };
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    int results[CALLS] = {0};
    for (int i = 0; i < CALLS; i++)
        start_call(async, cache, numbered("id", i % KEYS), NULL, &results[i]);
    pthread_t threads[KEYS];
    size_t loads = 0;
    for (int left = CALLS; left;) {
        tandem_event event = next_event(async);
        if (event.kind == TANDEM_EVENT_LOAD) {
            assert_true(loads < KEYS);
            REQUIRE(pthread_create(&threads[loads++], NULL, give_value, event.load) == 0);
            continue;
        }
        assert_string_equal(event.value.data, "value");
        assert_int_equal(++*(int *)event.context, 1);
        left--;
    }
    while (loads) REQUIRE(pthread_join(threads[--loads], NULL) == 0);
}

static void blocking_and_asynchronous_readers_share_a_load(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    test_call *leader = start_stalled_load(f, open_peer(f, cache), f->row);
    start_call(async, cache, tandem_str(f->row->key), NULL, NULL);
    assert_eventually(!f->redis || STAT(cache, lease_waits) == 1);
    assert_int_equal(finish_load(leader), 1);
    next_result(async, TANDEM_OK);
}

static void a_value_dies_with_a_read_that_named_its_load_as_outer(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    load_key(async, cache, tandem_str("part"));
    start_call(async, cache, KEY, NULL, NULL);
    tandem_load *outer = next_load(async);
    start_call(async, cache, tandem_str("part"), OPTIONS(.outer = outer), NULL);
    next_value(async);
    start_call(async, cache, KEY, OPTIONS(.outer = outer), NULL);
    next_result(async, TANDEM_CYCLE);
    give_value(outer);
    next_value(async);
    flush(cache);
    assert_true(has_text(cache, "key", "value", FRESH));
    assert_ok(tandem_invalidate(cache, tandem_str("part")));
    assert_true(has_text(cache, "key", NULL, NULL));
}

static void serve_expired(tandem_async *async, tandem_cache *cache, const char *key,
                          tandem_call **call) {
    put_text(cache, key, "old", OPTIONS(.ttl_ms = 1));
    sleep_ms(20);
    *call = start_call(async, cache, tandem_str(key), NULL, cache);
    tandem_event event = next_event(async);
    assert_int_equal(event.kind, TANDEM_EVENT_DONE);
    assert_string_equal(event.value.data, "old");
    assert_true(event.info.expired && !event.last);
}

static void await_refreshed(tandem_async *async, const tandem_cache *cache) {
    tandem_event event = next_event(async);
    assert_int_equal(event.kind, TANDEM_EVENT_REFRESHED);
    assert_true(event.last && event.context == cache);
}

static void an_expired_value_comes_first_and_its_refresh_after(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    tandem_call *call;
    serve_expired(async, cache, "key", &call);
    give_value(next_load(async));
    await_refreshed(async, cache);
    flush(cache);
    assert_true(has_text(cache, "key", "value", NULL));

    serve_expired(async, cache, "failing", &call);
    assert_ok(tandem_load_finish(next_load(async), TANDEM_LOAD_FAILED));
    await_refreshed(async, cache);
    assert_true(has_text(cache, "failing", "old", NULL));

    serve_expired(async, cache, "cancelled", &call);
    tandem_async_cancel(call);
    await_refreshed(async, cache);
    serve_expired(async, cache, "closed", &call);
}

static void loads_are_handed_out_within_the_limit(void **state) {
    fixture *f = *state;
    f->config.max_concurrent_loads = f->config.max_queued_loads = 1;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    start_call(async, cache, KEY, NULL, NULL);
    tandem_load *first = next_load(async);
    for (int i = 0; i < 2; i++) start_call(async, cache, numbered("id", i), NULL, NULL);
    next_result(async, TANDEM_OVERLOADED);
    give_value(first);
    for (int i = 0; i < 3; i++) {
        tandem_event event = next_event(async);
        if (event.kind == TANDEM_EVENT_LOAD) give_value(event.load);
    }
    assert_int_equal(STAT(cache, loads), 2);
}

static void writes_copy_their_arguments_and_hold_once_their_event_comes(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    ASYNC *async = open_async(cache);
    char key[] = "key", value[] = "value", tag[] = "team", name[] = "team";
    assert_status(
        tandem_async_set(async, cache, tandem_str(key), tandem_str(value), TAGGED(tag), f),
        TANDEM_PENDING);
    key[0] = value[0] = tag[0] = '?';
    assert_ptr_equal(next_result(async, TANDEM_OK).context, f);
    assert_true(has_text(peer, "key", "value", NULL));

    tandem_target targets[] = {{TANDEM_TARGET_TAG, .name = tandem_str(name)},
                               {.name = filler(TANDEM_MAX_KEY_SIZE + 1)}};
    assert_status(tandem_async_invalidate(async, cache, targets, 2, NULL, NULL), TANDEM_PENDING);
    name[0] = '?';
    next_result(async, TANDEM_LIMIT);
    assert_ok(targets[0].status);
    assert_int_equal(targets[1].status, TANDEM_LIMIT);
    assert_true(has_text(peer, "key", NULL, FRESH));
}

static void nothing_is_cached_between_the_events_of_a_guard(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    ASYNC *async = open_async(cache);
    tandem_guard *guard;
    assert_status(tandem_async_write_begin(async, cache, tandem_str(f->row->key), &guard, NULL),
                  TANDEM_PENDING);
    next_result(async, TANDEM_OK);
    assert_int_equal(row_read(peer, f->row, NULL), 1);
    flush(peer);
    assert_int_equal(row_get(peer, f->row, FRESH), READ_MISS);
    assert_status(tandem_async_write_end(async, guard, NULL, NULL), TANDEM_PENDING);
    next_result(async, TANDEM_OK);
    warm(peer, f->row);
}

static void with_redis_down_reads_load_and_writes_are_queued(void **state) {
    fixture *f = *state;
    put_text(open_cache(f), "key", "old", NULL);
    tandem_cache *cache = open_behind_proxy(f);
    ASYNC *async = open_async(cache);
    partition(f);
    load_key(async, cache, KEY);
    tandem_target target = {.name = KEY};
    assert_status(tandem_async_invalidate(async, cache, &target, 1, NULL, NULL), TANDEM_PENDING);
    assert_string_not_equal(next_result(async, TANDEM_QUEUED).message, "");
    assert_int_equal(target.status, TANDEM_QUEUED);
    load_key(async, cache, KEY);
    heal(f);
    flush(cache);
    assert_true(has_text(f->handles[0], "key", NULL, FRESH));
}

TEST_MAIN(TEST_BOTH(a_miss_is_loaded_by_an_event_and_then_hits_inline),
          TEST(a_get_misses_or_hits_in_redis_and_never_loads),
          TEST(no_call_waits_for_a_frozen_redis),
          TEST_BOTH(errors_come_at_once_or_as_an_event_with_their_message),
          TEST_BOTH(many_calls_share_loads_that_other_threads_finish),
          TEST_BOTH(blocking_and_asynchronous_readers_share_a_load),
          TEST_BOTH(a_value_dies_with_a_read_that_named_its_load_as_outer),
          TEST_BOTH(an_expired_value_comes_first_and_its_refresh_after),
          TEST_BOTH(loads_are_handed_out_within_the_limit),
          TEST_BOTH(writes_copy_their_arguments_and_hold_once_their_event_comes),
          TEST_BOTH(nothing_is_cached_between_the_events_of_a_guard),
          TEST(with_redis_down_reads_load_and_writes_are_queued))
