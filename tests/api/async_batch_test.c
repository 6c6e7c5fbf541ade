/* Batches that never block. */
#include "async_rig.h"
#include "batch_rig.h"

static tandem_status ask(tandem_async *async, tandem_cache *cache, batch *b,
                         tandem_options *options, tandem_call **call) {
    return tandem_async_get_many_or_load(async, cache, b->keys, b->count, options, b->values,
                                         b->statuses, b, call);
}

static tandem_call *start_batch(tandem_async *async, tandem_cache *cache, batch *b,
                                tandem_options *options) {
    tandem_call *call;
    assert_status(ask(async, cache, b, options, &call), TANDEM_PENDING);
    return call;
}

static tandem_event next_batch_load(tandem_async *async, size_t count) {
    tandem_event event = next_event(async);
    assert_int_equal(event.kind, TANDEM_EVENT_LOAD);
    assert_int_equal(event.load_count, count);
    return event;
}

static void serve(tandem_event event) {
    assert_ok(
        tandem_load_finish(event.load, load_batch(event.loads, event.load_count, event.context)));
}

static void one_event_has_all_the_misses_and_then_they_hit_inline(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH some = batch_of("id", 0, 9), b = batch_of("id", 0, 99), given = batch_of("id", 0, 99);
    ASYNC *async = open_async(cache);
    assert_batch_reads(cache, &some, NULL);
    assert_status(tandem_async_get_many(async, cache, b.keys, b.count, NULL, b.values, b.statuses,
                                        NULL, NULL),
                  TANDEM_PENDING);
    next_result(async, TANDEM_OK);
    assert_int_equal(batch_count(&b, TANDEM_MISS), 90);

    start_batch(async, cache, &b, NULL);
    memset(b.names, '?', b.count * sizeof *b.names);
    serve(next_batch_load(async, 90));
    next_result(async, TANDEM_OK);
    memcpy(b.names, given.names, b.count * sizeof *b.names);
    assert_int_equal(batch_count(&b, TANDEM_OK), 100);
    assert_batch(ask(async, cache, &given, NULL, NULL), &given, TANDEM_OK);
}

static void each_key_has_its_own_outcome_and_the_event_the_first_error(void **state) {
    tandem_cache *cache = open_cache(*state);
    BATCH b = batch_of("id", 0, 4);
    ASYNC *async = open_async(cache);
    b.keys[1] = tandem_str("absent");
    b.keys[2] = tandem_str("broken");
    b.keys[3] = filler(TANDEM_MAX_KEY_SIZE + 1);
    b.keys[4] = b.keys[0];
    start_batch(async, cache, &b, NULL);
    serve(next_batch_load(async, 3));
    assert_string_equal(next_result(async, TANDEM_LOAD_FAILED).message, ROW_FAILURE);
    assert_int_equal(batch_count(&b, TANDEM_OK), 2);
    assert_int_equal(b.statuses[1], TANDEM_NOT_FOUND);
    assert_int_equal(b.statuses[3], TANDEM_LIMIT);
}

static void overlapping_batches_on_one_thread_load_each_key_once(void **state) {
    tandem_cache *cache = open_cache(*state);
    BATCH up = batch_of("id", 0, 19), down = batch_of("id", 29, 10);
    ASYNC *async = open_async(cache);
    start_batch(async, cache, &up, NULL);
    tandem_event first = next_batch_load(async, 20);
    start_batch(async, cache, &down, NULL);
    serve(next_batch_load(async, 10));
    serve(first);
    for (int i = 0; i < 2; i++) next_result(async, TANDEM_OK);
    assert_int_equal(batch_count(&up, TANDEM_OK) + batch_count(&down, TANDEM_OK), 40);
}

static void every_value_dies_with_a_read_that_named_the_batch_as_outer(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH b = batch_of("id", 1, 5);
    ASYNC *async = open_async(cache);
    start_batch(async, cache, &b, NULL);
    tandem_event event = next_batch_load(async, 5);
    assert_int_equal(row_read(cache, f->row, OPTIONS(.outer = event.load)), 1);
    serve(event);
    next_result(async, TANDEM_OK);
    flush(cache);
    assert_batch_gets(cache, &b, FRESH, TANDEM_OK);
    assert_ok(row_update(cache, f->row));
    assert_batch_gets(cache, &b, NULL, TANDEM_MISS);
}

static void a_cancelled_batch_frees_its_keys_and_says_which_it_has(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH b = batch_of("id", 0, 9);
    ASYNC *async = open_async(cache);
    read_bytes(cache, b.keys[0], b.keys[0], NULL);
    tandem_call *call = start_batch(async, cache, &b, NULL);
    assert_true(is_readable(async, PATIENCE_MS));
    tandem_async_cancel(call);
    next_result(async, TANDEM_CANCELLED);
    assert_int_equal(batch_count(&b, TANDEM_OK), 1);
    assert_int_equal(batch_count(&b, TANDEM_CANCELLED), 9);

    tandem_load *held;
    assert_status(tandem_reserve(cache, b.keys[1], NULL, &f->value, &held), TANDEM_MISS);
    call = start_batch(async, cache, &b, NULL);
    serve(next_batch_load(async, 8));
    tandem_async_cancel(call);
    next_result(async, TANDEM_CANCELLED);
    assert_int_equal(b.statuses[1], TANDEM_CANCELLED);
    assert_status(tandem_load_finish(held, TANDEM_CANCELLED), TANDEM_CANCELLED);
}

static void nothing_is_written_after_closing_though_a_load_is_finished(void **state) {
    tandem_cache *cache = open_cache(*state);
    tandem_async *async = open_async(cache);
    BATCH after = batch_of("id", 0, 19);
    tandem_event event;
    {
        BATCH taken = batch_of("id", 0, 9), waiting = batch_of("id", 5, 19);
        start_batch(async, cache, &taken, NULL);
        event = next_batch_load(async, 10);
        start_batch(async, cache, &waiting, NULL);
        tandem_async_close(async);
    }
    event.context = &after;
    serve(event);
    assert_batch_reads(cache, &after, NULL);
}

static void expired_values_come_first_and_their_refresh_writes_nothing(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    BATCH after = batch_of("id", 0, 9);
    ASYNC *async = open_async(cache);
    assert_batch_reads(cache, &after, OPTIONS(.ttl_ms = 20));
    flush(cache);
    sleep_ms(50);
    tandem_info info[10];
    {
        BATCH b = batch_of("id", 0, 9);
        start_batch(async, cache, &b, OPTIONS(.info = info));
        tandem_event done = next_event(async);
        assert_true(done.kind == TANDEM_EVENT_DONE && !done.last && info[9].expired);
        assert_int_equal(batch_count(&b, TANDEM_OK), 10);
    }
    tandem_event event = next_batch_load(async, 10);
    event.context = &after;
    serve(event);
    event = next_event(async);
    assert_true(event.kind == TANDEM_EVENT_REFRESHED && event.last && info[9].expired);
    assert_batch_gets(cache, &after, OPTIONS(.stale_ttl_ms = TANDEM_NONE), TANDEM_OK);
}

TEST_MAIN(TEST_BOTH(one_event_has_all_the_misses_and_then_they_hit_inline),
          TEST_BOTH(each_key_has_its_own_outcome_and_the_event_the_first_error),
          TEST_BOTH(overlapping_batches_on_one_thread_load_each_key_once),
          TEST_BOTH(every_value_dies_with_a_read_that_named_the_batch_as_outer),
          TEST_BOTH(a_cancelled_batch_frees_its_keys_and_says_which_it_has),
          TEST_BOTH(nothing_is_written_after_closing_though_a_load_is_finished),
          TEST_BOTH(expired_values_come_first_and_their_refresh_writes_nothing))
