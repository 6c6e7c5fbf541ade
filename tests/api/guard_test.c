/* Write guards: nothing is cached under a key while one is held. */
#include "checks.h"

#include <unistd.h>

static tandem_guard *guard_row(tandem_cache *cache, const test_row *row) {
    tandem_guard *guard;
    assert_ok(tandem_write_begin(cache, tandem_str(row->key), &guard));
    return guard;
}

static void commit(tandem_guard *guard, test_row *row) {
    row->version++;
    assert_ok(tandem_write_end(guard, NULL));
}

static void nothing_is_cached_on_any_instance_until_the_guard_ends(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_cache(f), *reader = open_peer(f, writer);
    test_row *other = database_insert(f->db, "other", BY_KEY);
    warm(reader, f->row);
    tandem_guard *guard = guard_row(writer, f->row);
    await_invalidations(f, reader, 1);
    assert_not_cached(reader, f->row);
    assert_not_cached(writer, f->row);
    assert_ok(row_set(reader, f->row, NULL));
    assert_int_equal(row_get(reader, f->row, NULL), READ_MISS);
    warm(reader, other);

    commit(guard, f->row);
    warm(reader, f->row);
    assert_int_equal(row_read(writer, f->row, NULL), 2);
}

static void a_guard_survives_every_invalidation(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_cache(f), *reader = open_peer(f, writer);
    tandem_guard *guard = guard_row(writer, f->row);
    assert_ok(row_invalidate(reader, f->row));
    assert_ok(tandem_clear(reader));
    assert_not_cached(reader, f->row);
    commit(guard, f->row);
}

static void a_load_that_began_before_the_guard_does_not_land(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_cache(f), *reader = open_peer(f, writer);
    test_call *slow = start_stalled_load(f, reader, f->row);
    tandem_guard *guard = guard_row(writer, f->row);
    await_invalidations(f, reader, 1);
    assert_int_equal(finish_load(slow), 1);
    flush(reader);
    assert_int_equal(row_get(reader, f->row, NULL), READ_MISS);
    commit(guard, f->row);
}

static void a_load_that_waited_for_its_turn_as_the_guard_began_does_not_land(void **state) {
    fixture *f = *state;
    f->config.max_concurrent_loads = 1;
    tandem_cache *writer = open_cache(f), *reader = open_peer(f, writer);
    test_call *running = start_stalled_load(f, reader, database_insert(f->db, "other", BY_KEY));
    test_call *queued = start_read(f, reader, f->row, NULL);
    assert_eventually(STAT(reader, misses) == 2);
    tandem_guard *guard = guard_row(writer, f->row);
    await_invalidations(f, reader, 1);
    finish_load(running);
    assert_int_equal(result_of(queued), 1);
    flush(reader);
    int cached = row_get(reader, f->row, NULL);
    commit(guard, f->row);
    assert_int_equal(cached, READ_MISS);
}

static void what_is_built_on_a_guarded_key_is_not_cached(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_cache(f), *reader = open_peer(f, writer);
    test_row *page = database_insert(f->db, "page", BY_KEY);
    page->source = f->row;
    warm(reader, page);
    tandem_guard *guard = guard_row(writer, f->row);
    await_invalidations(f, reader, 1);
    assert_not_cached(reader, page);
    commit(guard, f->row);
    warm(reader, page);
}

static void overlapping_guards_hold_until_the_last_ends(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache), *reader = open_peer(f, cache);
    tandem_guard *guards[] = {guard_row(cache, f->row), guard_row(peer, f->row),
                              guard_row(cache, f->row)};
    for (size_t i = 0; i < COUNT_OF(guards); i++) {
        assert_not_cached(reader, f->row);
        commit(guards[i], f->row);
    }
    warm(reader, f->row);
}

static void readers_may_wait_for_the_commit_and_then_share_one_load(void **state) {
    fixture *f = *state;
    f->config.guarded_reads = "wait";
    tandem_cache *writer = open_cache(f), *reader = open_peer(f, writer);
    tandem_guard *guard = guard_row(writer, f->row);
    test_call *first = start_read(f, reader, f->row, NULL);
    assert_eventually(STAT(reader, lease_waits) == 1);
    test_call *second = start_waiting_read(f, reader, f->row);
    assert_int_equal(row_get(reader, f->row, NULL), READ_MISS);
    assert_int_equal(f->row->loads, 0);
    commit(guard, f->row);
    assert_int_equal(result_of(first), 2);
    assert_int_equal(result_of(second), 2);
}

static void a_reader_that_tires_of_waiting_loads_without_caching(void **state) {
    fixture *f = *state;
    f->config.guarded_reads = "wait";
    tandem_cache *writer = open_cache(f), *reader = open_peer(f, writer);
    tandem_guard *guard = guard_row(writer, f->row);
    await_invalidations(f, reader, 1);
    assert_int_equal(row_read(reader, f->row, OPTIONS(.wait_timeout_ms = TANDEM_NONE)), 1);
    int after_leading = row_get(reader, f->row, NULL);

    uint64_t waits = STAT(reader, lease_waits);
    start_read(f, reader, f->row, NULL);
    assert_eventually(STAT(reader, lease_waits) > waits);
    assert_int_equal(row_read(reader, f->row, OPTIONS(.wait_timeout_ms = 20)), 1);
    int after_joining = row_get(reader, f->row, NULL);
    commit(guard, f->row);
    assert_int_equal(after_leading, READ_MISS);
    assert_int_equal(after_joining, READ_MISS);
}

static void the_end_of_a_guard_may_state_the_version(void **state) {
    fixture *f = *state;
    f->row->on_load = state_version;
    tandem_cache *writer = open_cache(f), *reader = open_peer(f, writer);
    assert_ok(tandem_write_end(guard_row(writer, f->row), OPTIONS(.version = 2)));
    assert_not_cached(reader, f->row);
    f->row->version = 2;
    warm(reader, f->row);
}

static void a_guard_that_redis_loses_comes_back_and_drops_what_got_in(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_behind_proxy(f), *reader = open_cache(f);
    tandem_guard *guard = guard_row(writer, f->row);
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_HOLD);
    assert_int_equal(server_run(f->redis, "DEL shop:@k:user:1"), 1);
    warm(reader, f->row);
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_PASS);
    assert_eventually(row_get(reader, f->row, NULL) == READ_MISS);
    assert_not_cached(reader, f->row);
    commit(guard, f->row);
    warm(reader, f->row);
}

static void a_guard_begun_in_an_outage_reaches_redis_afterwards(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_behind_proxy(f), *reader = open_cache(f);
    warm(reader, f->row);
    partition(f);
    tandem_guard *guard;
    assert_status(tandem_write_begin(writer, tandem_str(f->row->key), &guard), TANDEM_QUEUED);
    for (int i = 0; i < 2; i++) assert_read(writer, f->row, NULL, 1, TANDEM_FROM_LOADER);
    heal(f);
    flush(writer);
    assert_eventually(server_run(f->redis, "EXISTS shop:@k:user:1"));
    await_announcements(reader, 1);
    assert_not_cached(reader, f->row);
    commit(guard, f->row);
}

static void commit_and_hang(fixture *f) {
    guard_row(open_cache(f), f->row);
    gate_pass(f->gate);
    f->row->version++;
    for (;;) pause();
}

/* Both in one test, since it has to wait out the lapse. */
static void a_killed_writers_guard_lapses_with_nothing_stale_and_a_live_one_holds(void **state) {
    fixture *f = *state;
    gate_close(f->gate, 1);
    pid_t victim = start_child(f, commit_and_hang);
    tandem_cache *reader = open_cache(f);
    test_row *other = database_insert(f->db, "other", BY_KEY);
    tandem_cache *survivor = open_cache(f);
    tandem_guard *guard = guard_row(survivor, other);
    assert_eventually(f->gate->stopped);
    assert_not_cached(reader, f->row);
    sleep_ms(1000 +
             SHORT_MS); /* the victim renews, so the other would lapse first unless renewed */
    gate_open(f->gate);
    assert_eventually(f->row->version == 2);
    kill_child(f, victim);

    for (int64_t end_ms = now_ms() + PATIENCE_MS; !l1_answers(reader, f->row); sleep_ms(SHORT_MS)) {
        assert_int_equal(row_read(reader, f->row, NULL), 2);
        assert_true(now_ms() < end_ms);
    }
    assert_not_cached(reader, other);
    assert_int_equal(STAT(survivor, invalidations), 1); /* renewed, not lost and put back */
    commit(guard, other);
}

static void *end_guard(void *guard) {
    REQUIRE(tandem_write_end(guard, NULL) == TANDEM_OK);
    return NULL;
}

static void a_guard_may_end_on_another_thread_after_its_handle_is_closed(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_cache(f), *reader = open_cache(f);
    tandem_cache *view = open_view(f, writer, tandem_str("view"));
    tandem_guard *guard = guard_row(view, f->row);
    assert_ok(close_cache(f, view));
    assert_ok(close_cache(f, writer));
    warm(reader, f->row);
    view = open_view(f, reader, tandem_str("view"));
    assert_not_cached(view, f->row);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, end_guard, guard) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
    warm(view, f->row);
}

static void bad_arguments_are_refused_and_still_end_a_guard(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_guard *guard;
    assert_status(tandem_write_begin(cache, filler(TANDEM_MAX_KEY_SIZE + 1), &guard), TANDEM_LIMIT);
    assert_null(guard);
    assert_error(tandem_write_begin(NULL, filler(1), &guard), TANDEM_INVALID, "cache");
    assert_error(tandem_write_begin(cache, filler(1), NULL), TANDEM_INVALID, "guard");
    assert_error(tandem_write_end(NULL, NULL), TANDEM_INVALID, "guard");
    assert_error(tandem_write_end(guard_row(cache, f->row), OPTIONS(.repeat_after_ms = -1)),
                 TANDEM_INVALID, "repeat_after_ms");
    warm(cache, f->row);
    f->config.guarded_reads = "block";
    assert_error(tandem_open(&f->config, &cache), TANDEM_INVALID, "guarded_reads");
}

TEST_MAIN(TEST(a_killed_writers_guard_lapses_with_nothing_stale_and_a_live_one_holds),
          TEST_ALL(nothing_is_cached_on_any_instance_until_the_guard_ends),
          TEST_ALL(a_guard_survives_every_invalidation),
          TEST_ALL(a_load_that_began_before_the_guard_does_not_land),
          TEST_BOTH(a_load_that_waited_for_its_turn_as_the_guard_began_does_not_land),
          TEST_BOTH(what_is_built_on_a_guarded_key_is_not_cached),
          TEST_ALL(overlapping_guards_hold_until_the_last_ends),
          TEST_ALL(readers_may_wait_for_the_commit_and_then_share_one_load),
          TEST_BOTH(a_reader_that_tires_of_waiting_loads_without_caching),
          TEST_BOTH(the_end_of_a_guard_may_state_the_version),
          TEST(a_guard_that_redis_loses_comes_back_and_drops_what_got_in),
          TEST(a_guard_begun_in_an_outage_reaches_redis_afterwards),
          TEST(a_guard_may_end_on_another_thread_after_its_handle_is_closed),
          TEST_BOTH(bad_arguments_are_refused_and_still_end_a_guard))
