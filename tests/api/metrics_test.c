/* Misses by cause, the times of loads, and the Prometheus text. */
#include "batch_rig.h"

#define assert_only_cause(cache, before, cause)                                                    \
    do {                                                                                           \
        assert_int_equal(STAT(cache, misses) - (before).misses, 1);                                \
        assert_int_equal(STAT(cache, misses_##cause) - (before).misses_##cause, 1);                \
    } while (0)

/* With no loader, and then with one. */
#define assert_misses_as(cache, row, options, cause)                                               \
    do {                                                                                           \
        tandem_stats before = tandem_get_stats(cache);                                             \
        assert_int_equal(row_get(cache, row, options), READ_MISS);                                 \
        assert_only_cause(cache, before, cause);                                                   \
        before = tandem_get_stats(cache);                                                          \
        assert_int_equal(row_read(cache, row, options), (row)->version);                           \
        assert_only_cause(cache, before, cause);                                                   \
        flush(cache);                                                                              \
    } while (0)

static void a_miss_after_an_invalidation_says_so(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    assert_misses_as(cache, f->row, NULL, absent);
    assert_ok(row_update(cache, f->row));
    assert_misses_as(cache, f->row, NULL, invalidated);
}

static void a_miss_after_expiry_says_so_though_nothing_is_left(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    load_and_expire(cache, f->row);
    assert_eventually(STAT(cache, local_entries) == 0);
    assert_misses_as(cache, f->row, NULL, expired);
}

static void a_miss_that_the_reader_caused_says_so(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    assert_misses_as(cache, f->row, TAGGED("other"), unsuitable);
    assert_misses_as(cache, f->row, OPTIONS(.schema = 2), unsuitable);
    assert_misses_as(cache, f->row, OPTIONS(.bypass = true), bypassed);

    tandem_guard *guard;
    assert_ok(tandem_write_begin(cache, tandem_str(f->row->key), &guard));
    tandem_stats before = tandem_get_stats(cache);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_only_cause(cache, before, bypassed);
    assert_ok(tandem_write_end(guard, NULL));
}

static void a_batch_counts_the_cause_of_each_key(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH b = batch_of("id", 0, 2);
    put_text(cache, "id:0", "value", OPTIONS(.schema = 2));
    put_text(cache, "id:1", "value", NULL);
    assert_ok(tandem_invalidate(cache, b.keys[1]));
    assert_ok(batch_get(cache, &b, NULL));
    assert_ok(
        tandem_get_many_or_load(cache, b.keys, 3, NULL, load_batch, &b, b.values, b.statuses));
    tandem_stats stats = tandem_get_stats(cache);
    assert_int_equal(stats.misses_unsuitable, 2);
    assert_int_equal(stats.misses_invalidated, 2);
    assert_int_equal(stats.misses_absent, 2);
}

static void an_outage_shows_in_misses_sessions_and_the_age_of_the_queue(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    server_kill(f->redis);
    assert_eventually(STAT(cache, session_breaks) == 1);
    assert_misses_as(cache, f->row, NULL, unavailable);

    int64_t before_ms = now_ms();
    assert_status(row_invalidate(cache, f->row), TANDEM_QUEUED);
    sleep_ms(20);
    assert_status(row_invalidate(cache, f->row), TANDEM_QUEUED);
    assert_status(tandem_clear(cache), TANDEM_QUEUED);
    uint64_t age_ms = STAT(cache, queue_age_ms);
    assert_in_range(age_ms, 19, now_ms() - before_ms + 2);
    server_start(f->redis, NULL);
    flush(cache);
    assert_int_equal(STAT(cache, queue_age_ms), 0);
}

static void linger(tandem_load *load, int version) {
    (void)load, (void)version;
    sleep_ms(11);
}

static size_t occurrences(const char *text, const char *wanted) {
    size_t count = 0;
    for (; (text = strstr(text, wanted)); text++) count++;
    return count;
}

#define assert_line(f, line) assert_int_equal(occurrences((f)->value.data, "\n" line "\n"), 1)

static void a_load_is_timed(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->on_load = linger;
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_true(STAT(cache, load_time_us) > 10000);
    assert_ok(tandem_metrics_text(&cache, 1, &f->value));
    assert_line(f, "tandem_load_duration_seconds_bucket{cache=\"shop\",le=\"0.01\"} 0");
    assert_line(f, "tandem_load_duration_seconds_bucket{cache=\"shop\",le=\"+Inf\"} 1");
    assert_line(f, "tandem_load_duration_seconds_count{cache=\"shop\"} 1");
    assert_int_equal(occurrences(f->value.data, "\ntandem_subscribed"), 0);
}

static void several_caches_make_one_page(void **state) {
    fixture *f = *state;
    tandem_cache *first = open_cache(f), *twin = open_cache(f);
    f->config.name = "a\"b\\c\nd\xff\xc3\xa9\xed\xa0\x80";
    tandem_cache *all[] = {first, open_view(f, first, tandem_str("lists")), twin, open_cache(f)};
    assert_int_equal(row_read(twin, f->row, NULL), 1);
    assert_ok(tandem_metrics_text(all, 4, &f->value));
    assert_line(f, "# TYPE tandem_loads_total counter\n"
                   "tandem_loads_total{cache=\"shop\"} 0\n"
                   "tandem_loads_total{cache=\"shop\",copy=\"2\"} 1\n"
                   "tandem_loads_total{cache=\"a\\\"b\\\\c\\nd\\\\xFF\xc3\xa9"
                   "\\\\xED\\\\xA0\\\\x80\"} 0");
    assert_line(f, "tandem_subscribed{cache=\"shop\"} 1");

    assert_ok(tandem_metrics_text(NULL, 0, &f->value));
    assert_int_equal(occurrences(f->value.data, "{"), 0);
    assert_error(tandem_metrics_text(&(tandem_cache *){NULL}, 1, &f->value), TANDEM_INVALID,
                 "a cache is NULL");
    assert_error(tandem_metrics_text(all, 1, NULL), TANDEM_INVALID, "text is NULL");
}

TEST_MAIN(TEST_BOTH_IN(a_miss_after_an_invalidation_says_so, BY_KEY),
          TEST_BOTH_IN(a_miss_after_an_invalidation_says_so, BY_TAG),
          TEST_BOTH_IN(a_miss_after_an_invalidation_says_so, BY_NAMESPACE),
          TEST_BOTH_IN(a_miss_after_an_invalidation_says_so, BY_CLEAR),
          TEST_IN(a_miss_after_an_invalidation_says_so, BY_LATE_TAG),
          TEST_BOTH_IN(a_miss_after_expiry_says_so_though_nothing_is_left, BY_KEY),
          TEST_BOTH_IN(a_miss_that_the_reader_caused_says_so, BY_KEY),
          TEST_BOTH_IN(a_batch_counts_the_cause_of_each_key, BY_KEY),
          TEST(an_outage_shows_in_misses_sessions_and_the_age_of_the_queue),
          TEST_ALONE(a_load_is_timed), TEST(several_caches_make_one_page))
