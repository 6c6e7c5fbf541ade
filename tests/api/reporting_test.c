/* What a cache tells about itself: counters, log lines, statuses and errors. */
#include "checks.h"

static void each_read_is_counted_once_where_it_was_answered(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    flush(cache);
    for (int i = 0; i < 3; i++) assert_int_equal(row_read(cache, f->row, NULL), 1);
    for (int i = 0; i < 4; i++) assert_int_equal(row_get(cache, f->row, FRESH), 1);

    tandem_stats stats = tandem_get_stats(cache);
    assert_int_equal(stats.misses, 2);
    assert_int_equal(stats.loads, 1);
    assert_int_equal(stats.local_hits, f->redis ? 3 : 7);
    assert_int_equal(stats.redis_hits, f->redis ? 4 : 0);
    assert_int_equal(stats.fills, f->redis ? 1 : 0);
    assert_int_equal(stats.sessions, f->redis ? 1 : 0);
    assert_int_equal(stats.subscribed, f->redis ? 1 : 0);
    assert_int_equal(stats.local_entries, 1);
    assert_int_equal(stats.shared_hits + stats.load_errors + stats.fills_dropped +
                         stats.redis_errors + stats.lease_waits + stats.invalidations,
                     0);
}

static void each_write_is_counted_by_the_cache_and_its_views_alike(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *view = open_view(f, cache, tandem_str("lists"));
    put_text(view, "motd", "hello", NULL);
    assert_ok(tandem_invalidate(cache, tandem_str("key")));
    assert_ok(tandem_invalidate_tag(cache, tandem_str("tag")));
    assert_ok(tandem_clear(view));
    assert_ok(tandem_clear(cache));

    assert_int_equal(STAT(cache, sets), 1);
    assert_int_equal(STAT(view, invalidations), 5);
    assert_int_equal(STAT(cache, invalidations_queued), 0);
    assert_eventually(STAT(cache, invalidations_received) == (f->redis ? 5 : 0));
}

static void hits_on_threads_that_have_ended_stay_counted(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *other = open_cache(f);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    for (int i = 0; i < 100; i++) call_destroy(call_start(cache, f->row, NULL));
    assert_int_equal(STAT(cache, local_hits), 100);
    assert_int_equal(STAT(other, local_hits), 0);
}

static void a_program_built_for_fewer_statistics_gets_only_those(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    tandem_stats stats = {.redis_hits = 42};
    tandem_read_stats(cache, &stats, offsetof(tandem_stats, redis_hits));
    assert_int_equal(stats.local_hits, 1);
    assert_int_equal(stats.redis_hits, 42);
}

static void a_healthy_cache_logs_no_warning(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    assert_ok(row_update(cache, f->row));
    assert_ok(close_cache(f, cache));
    assert_int_equal(log_count(f, TANDEM_LOG_WARNING) + log_count(f, TANDEM_LOG_ERROR), 0);
}

static void an_outage_is_logged_in_a_few_lines_and_so_is_its_end(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    server_kill(f->redis);
    for (int i = 0; i < 1000; i++) {
        read_bytes(cache, numbered("key", i), filler(1), NULL);
        assert_status(tandem_invalidate(cache, numbered("key", i)), TANDEM_QUEUED);
    }
    assert_eventually(logged(f, f->redis->url + strlen("redis://")));
    assert_eventually(log_count(f, TANDEM_LOG_ERROR) > 0);
    assert_in_range(log_count(f, TANDEM_LOG_WARNING) + log_count(f, TANDEM_LOG_ERROR), 1, 50);

    int notes = log_count(f, TANDEM_LOG_INFO);
    server_start(f->redis, NULL);
    assert_eventually(log_count(f, TANDEM_LOG_INFO) > notes);
}

static void each_thread_has_its_own_last_error(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->ending = LOAD_FAILS;
    tandem_status status = tandem_invalidate(cache, filler(TANDEM_MAX_KEY_SIZE + 1));
    assert_int_equal(result_of(start_read(f, cache, f->row, NULL)), READ_FAILED);
    assert_error(status, TANDEM_LIMIT, "4096");
}

static void statuses_and_the_version_have_their_text(void **state) {
    (void)state;
#define CHECK_TEXT(status, text) assert_string_equal(tandem_status_text(status), text);
    TANDEM_STATUSES(CHECK_TEXT)
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): from a later version */
    assert_non_null(tandem_status_text((tandem_status)1000));
    assert_string_equal(tandem_version(), TANDEM_VERSION);
}

TEST_MAIN(TEST_BOTH(each_read_is_counted_once_where_it_was_answered),
          TEST_BOTH(each_write_is_counted_by_the_cache_and_its_views_alike),
          TEST_LOCAL(hits_on_threads_that_have_ended_stay_counted),
          TEST_ALONE(a_program_built_for_fewer_statistics_gets_only_those),
          TEST_BOTH(a_healthy_cache_logs_no_warning),
          TEST(an_outage_is_logged_in_a_few_lines_and_so_is_its_end),
          TEST_ALONE(each_thread_has_its_own_last_error),
          TEST_ALONE(statuses_and_the_version_have_their_text))
