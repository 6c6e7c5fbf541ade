/* Refreshing: when it happens, on which thread, and how long the loader's context must live. */
#include "async_rig.h"

#include <unistd.h>

static atomic_int loader_thread;

static void note_thread(tandem_load *load, int version) {
    (void)load, (void)version;
    loader_thread = gettid();
}

static tandem_cache *open_serving_stale(fixture *f) {
    f->config.stale_ttl_ms = NEVER_MS;
    f->row->on_load = note_thread;
    tandem_cache *cache = open_cache(f);
    load_and_expire(cache, f->row);
    loader_thread = 0;
    f->row->version++;
    return cache;
}

static void without_retain_one_caller_refreshes_and_gets_the_new_value(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_serving_stale(f);
    test_call *refresher = start_stalled_load(f, cache, f->row);
    assert_int_equal(loader_thread, refresher->thread_id);
    assert_true(info_of_read(cache, f->row, NULL, 1).expired);
    assert_int_equal(finish_load(refresher), 2);
    assert_read(cache, f->row, NULL, 2, TANDEM_FROM_LOCAL);
    assert_int_equal(f->row->loads, 2);
}

static void with_retain_the_loader_runs_elsewhere_and_then_is_released(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_serving_stale(f);
    gate_close(&f->row->gate, 1);
    assert_int_equal(row_read(cache, f->row, IN_BACKGROUND), 1);
    assert_int_equal(f->row->retained, 1);
    assert_eventually(f->row->gate.stopped);
    assert_int_not_equal(loader_thread, gettid());
    assert_int_equal(f->row->released, 0);

    gate_open(&f->row->gate);
    assert_eventually(f->row->released == 1);
    assert_read(cache, f->row, IN_BACKGROUND, 2, TANDEM_FROM_LOCAL);
    assert_int_equal(f->row->retained, 1);
}

static void a_miss_loads_on_the_callers_thread_and_retains_nothing(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_serving_stale(f);
    assert_ok(row_invalidate(cache, f->row));
    assert_int_equal(row_read(cache, f->row, IN_BACKGROUND), 2);
    assert_int_equal(loader_thread, gettid());
    assert_int_equal(f->row->retained, 0);
}

static void reads_that_store_nothing_do_not_refresh(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_serving_stale(f);
    assert_int_equal(row_get(cache, f->row, IN_BACKGROUND), 1);
    assert_int_equal(row_read(cache, f->row, OPTIONS(.no_store = true)), 1);
    assert_int_equal(f->row->retained, 0);
    assert_int_equal(f->row->loads, 1);
}

static void a_static_context_needs_no_release(void **state) {
    fixture *f = *state;
    static const tandem_bytes newer = {"new", 3};
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "key", "old", OPTIONS(.ttl_ms = 1));
    sleep_ms(20);
    assert_ok(tandem_get_or_load(cache, tandem_str("key"), OPTIONS(.retain = tandem_retain_static),
                                 load_bytes, (void *)&newer, &f->value));
    assert_string_equal(f->value.data, "old");
    assert_eventually(has_text(cache, "key", "new", NULL));
}

static void *open_gates_soon(void *db) {
    sleep_ms(SHORT_MS);
    database_open_gates(db);
    return NULL;
}

static void closing_waits_for_refreshes_and_releases_every_context(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    test_row *rows[40]; /* more than Tandem has threads for */
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i] = database_insert(f->db, numbered("row", (int)i).data, BY_NAMESPACE);
        assert_int_equal(row_read(cache, rows[i], OPTIONS(.ttl_ms = 1)), 1);
        gate_close(&rows[i]->gate, 1);
    }
    flush(cache);
    sleep_ms(20);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_eventually(row_read(cache, rows[i], IN_BACKGROUND) == 1 && rows[i]->retained);
    assert_eventually(rows[0]->gate.stopped);

    pthread_t opener;
    REQUIRE(pthread_create(&opener, NULL, open_gates_soon, f->db) == 0);
    tandem_status status = close_cache(f, cache);
    int unreleased = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) unreleased += rows[i]->retained - rows[i]->released;
    REQUIRE(pthread_join(opener, NULL) == 0);
    assert_ok(status);
    assert_int_equal(unreleased, 0);
}

static void assert_the_row_stays_gone(fixture *f) {
    tandem_cache *cache = open_serving_stale(f);
    f->row->version = 0;
    assert_int_equal(row_read(cache, f->row, NULL), READ_NOT_FOUND);
    flush(cache);
    assert_true(row_get(cache, f->row, NULL) < 0);
    assert_true(row_get(cache, f->row, FRESH) < 0);
}

static void a_refresh_that_finds_no_row_replaces_the_value(void **state) {
    assert_the_row_stays_gone(*state);
}

static void a_refresh_that_finds_no_row_drops_the_value_if_that_is_not_cached(void **state) {
    fixture *f = *state;
    f->config.not_found_ttl_ms = 0;
    assert_the_row_stays_gone(f);
}

static void a_read_late_in_a_life_refreshes_before_the_value_expires(void **state) {
    fixture *f = *state;
    enum { TTL_MS = 10000 };
    f->config.refresh_ahead_percent = 90;
    f->config.ttl_jitter_percent = 0;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    test_row *young = database_insert(f->db, "young", BY_KEY);
    test_row *unread = database_insert(f->db, "unread", BY_KEY);
    assert_int_equal(row_read(cache, young, NULL), 1);
    assert_int_equal(row_read(cache, unread, OPTIONS(.ttl_ms = TTL_MS)), 1);
    int64_t began_ms = now_ms();
    assert_int_equal(row_read(cache, f->row, OPTIONS(.ttl_ms = TTL_MS)), 1);
    f->row->version++;
    gate_close(&f->row->gate, 1);

    assert_eventually(!info_of_read(cache, f->row, IN_BACKGROUND, 1).expired && f->row->loads > 1);
    assert_true(now_ms() - began_ms >= TTL_MS / 20);
    assert_false(info_of_read(peer, f->row, NULL, 1).expired);
    gate_open(&f->row->gate);
    assert_eventually(row_get(cache, f->row, NULL) == 2);
    assert_int_equal(row_read(cache, young, NULL), 1);
    assert_int_equal(young->loads + unread->loads, 2);
    assert_int_equal(f->row->loads, 2);
    assert_int_equal(STAT(cache, stale_hits), 0);
}

static void refreshing_ahead_does_not_extend_a_life(void **state) {
    fixture *f = *state;
    f->config.refresh_ahead_percent = 90;
    f->config.ttl_ms = SHORT_MS;
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    f->row->ending = LOAD_FAILS;
    assert_eventually(row_read(cache, f->row, NULL) == READ_FAILED);
}

/* An event loop's refresh begins only when it next asks for an event. */
static void a_refresh_that_begins_after_another_has_ended_loads_nothing(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_serving_stale(f);
    ASYNC *async = open_async(cache);
    start_call(async, cache, tandem_str(f->row->key), NULL, NULL);
    assert_false(next_event(async).last);
    assert_eventually(row_read(cache, f->row, NULL) == 2);
    flush(cache);
    tandem_event event = next_event(async);
    if (event.load) give_value(event.load);
    assert_int_equal(event.kind, TANDEM_EVENT_REFRESHED);
}

static void refresh_ahead_percent_is_checked(void **state) {
    fixture *f = *state;
    assert_config_range(f, refresh_ahead_percent, 0, 90);
}

TEST_MAIN(TEST_ALL(without_retain_one_caller_refreshes_and_gets_the_new_value),
          TEST_BOTH(with_retain_the_loader_runs_elsewhere_and_then_is_released),
          TEST_BOTH_IN(with_retain_the_loader_runs_elsewhere_and_then_is_released, BY_TAG),
          TEST_BOTH_IN(with_retain_the_loader_runs_elsewhere_and_then_is_released, BY_NAMESPACE),
          TEST_BOTH(a_miss_loads_on_the_callers_thread_and_retains_nothing),
          TEST_BOTH(reads_that_store_nothing_do_not_refresh),
          TEST_BOTH(a_static_context_needs_no_release),
          TEST_BOTH_IN(closing_waits_for_refreshes_and_releases_every_context, BY_KEY),
          TEST_BOTH(a_refresh_that_finds_no_row_replaces_the_value),
          TEST_BOTH(a_refresh_that_finds_no_row_drops_the_value_if_that_is_not_cached),
          TEST_ALL(a_read_late_in_a_life_refreshes_before_the_value_expires),
          TEST_BOTH_IN(refreshing_ahead_does_not_extend_a_life, BY_KEY),
          TEST_BOTH(a_refresh_that_begins_after_another_has_ended_loads_nothing),
          TEST_ALONE(refresh_ahead_percent_is_checked))
