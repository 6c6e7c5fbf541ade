/* repeat_after_ms: an invalidation is made a second time, whatever becomes of its writer. */
#include "checks.h"

#define REPEATED OPTIONS(.repeat_after_ms = SHORT_MS)

/* Caches the row until it is dropped. On a busy machine the repeat may come before that. */
static void await_repeat(tandem_cache *cache, test_row *row, int64_t written_ms) {
    assert_int_equal(row_read(cache, row, NULL), 1);
    flush(cache);
    if (now_ms() >= written_ms + SHORT_MS) return;
    assert_eventually(row_get(cache, row, FRESH) == READ_MISS);
    assert_eventually(row_get(cache, row, NULL) == READ_MISS);
    assert_true(now_ms() >= written_ms + SHORT_MS / 2);
}

static void what_is_cached_after_the_first_invalidation_is_dropped_by_the_second(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_cache(f), *reader = open_peer(f, writer);
    int64_t written_ms = now_ms();
    assert_ok(row_invalidate_with(writer, f->row, REPEATED));
    await_invalidations(f, reader, 1);
    await_repeat(reader, f->row, written_ms);
}

static void the_end_of_a_guard_may_be_repeated(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_guard *guard;
    assert_ok(tandem_write_begin(cache, tandem_str(f->row->key), &guard));
    int64_t written_ms = now_ms();
    assert_ok(tandem_write_end(guard, REPEATED));
    await_invalidations(f, cache, 2);
    await_repeat(cache, f->row, written_ms);
}

static void each_repeat_keeps_its_own_time_and_nothing_waits_for_it(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "late", "value", OPTIONS(.repeat_after_ms = TANDEM_MAX_TIME_MS));
    put_text(cache, "soon", "value", OPTIONS(.repeat_after_ms = NEVER_MS));
    put_text(cache, "soon", "value", REPEATED);
    flush(cache);
    assert_eventually(has_text(cache, "soon", NULL, NULL));
    assert_true(has_text(cache, "late", "value", NULL));
    assert_ok(close_cache(f, cache));
}

static void a_repeat_is_made_once_and_leaves_nothing_in_redis(void **state) {
    fixture *f = *state;
    tandem_cache *caches[] = {open_cache(f), open_cache(f), open_cache(f)};
    assert_eventually(server_run(f->redis, "KEYS shop:@[^i]*") == 1); /* the root */
    assert_ok(row_invalidate_with(caches[0], f->row, REPEATED));
    await_announcements(caches[0], 2);
    assert_eventually(server_run(f->redis, "KEYS shop:@[^i]*") == 1);
    uint64_t made = 0;
    for (size_t i = 0; i < COUNT_OF(caches); i++) made += STAT(caches[i], invalidations);
    assert_int_equal(made, 2);
}

/* The value that is set is what the repeat must remove. The child closes nothing. */
static void set_and_exit(fixture *f) { assert_ok(row_set(open_cache(f), f->row, REPEATED)); }

static void set_later_and_exit(fixture *f) {
    gate_pass(f->gate);
    set_and_exit(f);
}

static void another_instance_repeats_for_a_writer_that_has_exited(void **state) {
    fixture *f = *state;
    gate_close(f->gate, 1);
    pid_t writer = start_child(f, set_later_and_exit);
    tandem_cache *reader = open_cache(f);
    gate_open(f->gate);
    assert_int_equal(status_of_child(f, writer), 0);
    await_invalidations(f, reader, 2);
    assert_eventually(row_get(reader, f->row, FRESH) == READ_MISS);
}

static void with_no_instance_running_the_next_to_open_repeats(void **state) {
    fixture *f = *state;
    assert_int_equal(status_of_child(f, start_child(f, set_and_exit)), 0);
    sleep_ms(SHORT_MS);
    tandem_cache *reader = open_cache(f);
    assert_eventually(row_get(reader, f->row, FRESH) == READ_MISS);
}

static void a_repeat_that_redis_missed_is_made_by_the_writer(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_behind_proxy(f);
    partition(f);
    assert_status(row_invalidate_with(writer, f->row, REPEATED), TANDEM_QUEUED);
    heal(f);
    assert_eventually(STAT(writer, invalidations) == 2);
    flush(writer);
}

static void a_repeat_that_redis_missed_is_handed_over_or_reported_at_close(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_behind_proxy(f);
    partition(f);
    assert_status(row_invalidate_with(writer, f->row, OPTIONS(.repeat_after_ms = NEVER_MS)),
                  TANDEM_QUEUED);
    heal(f);
    flush(writer);
    if (close_cache(f, writer) == TANDEM_UNAVAILABLE) return;
    redisReply *sets = server_command(f->redis, "SCAN 0 MATCH shop:@later TYPE zset COUNT 100");
    size_t count = sets->element[1]->elements;
    freeReplyObject(sets);
    assert_int_equal(count, 1);
}

static void a_bad_delay_is_refused_and_the_key_still_invalidated(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    const int64_t wrong[] = {-1, TANDEM_MAX_TIME_MS + 1};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        warm(cache, f->row);
        assert_error(row_invalidate_with(cache, f->row, OPTIONS(.repeat_after_ms = wrong[i])),
                     TANDEM_INVALID, "repeat_after_ms");
        assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    }
}

TEST_MAIN(TEST_SCOPES(what_is_cached_after_the_first_invalidation_is_dropped_by_the_second),
          TEST_ALONE(what_is_cached_after_the_first_invalidation_is_dropped_by_the_second),
          TEST_CLUSTER_IN(what_is_cached_after_the_first_invalidation_is_dropped_by_the_second,
                          BY_TAG),
          TEST_BOTH_IN(the_end_of_a_guard_may_be_repeated, BY_KEY),
          TEST_ALL(each_repeat_keeps_its_own_time_and_nothing_waits_for_it),
          TEST(a_repeat_is_made_once_and_leaves_nothing_in_redis),
          TEST(another_instance_repeats_for_a_writer_that_has_exited),
          TEST_CLUSTER(another_instance_repeats_for_a_writer_that_has_exited),
          TEST(with_no_instance_running_the_next_to_open_repeats),
          TEST(a_repeat_that_redis_missed_is_made_by_the_writer),
          TEST(a_repeat_that_redis_missed_is_handed_over_or_reported_at_close),
          TEST_BOTH(a_bad_delay_is_refused_and_the_key_still_invalidated))
