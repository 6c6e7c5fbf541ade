/* P6: no invalidation is dropped silently. One that Redis did not take is queued and retried. */
#include "checks.h"

enum { QUEUE_CAPACITY = 10000 };

static void a_queued_invalidation_is_delivered_once_redis_is_back(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_behind_proxy(f), *reader = open_cache(f);
    warm(reader, f->row);
    partition(f);

    assert_status(row_update(writer, f->row), TANDEM_QUEUED);
    assert_string_not_equal(tandem_last_error(), "");
    assert_int_equal(STAT(writer, invalidations_queued), 1);
    assert_int_equal(STAT(writer, queue_length), 1);
    assert_status(tandem_flush(writer, 10), TANDEM_TIMEOUT);
    assert_int_equal(version_in_redis(f, f->row), 1);

    heal(f);
    assert_eventually(STAT(writer, queue_length) == 0);
    assert_int_equal(version_in_redis(f, f->row), READ_MISS); /* even a set's value is not kept */
    await_announcements(reader, 1);
    assert_int_equal(row_read(reader, f->row, NULL), 2);
}

static void an_invalidation_whose_reply_is_lost_is_sent_again(void **state) {
    fixture *f = *state;
    f->config.redis_timeout_ms = SHORT_MS;
    tandem_cache *writer = open_behind_proxy(f);
    assert_eventually(caching_works(f, writer));
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_HOLD_REPLIES);
    assert_status(row_update(writer, f->row), TANDEM_QUEUED);

    f->config.redis_timeout_ms = NEVER_MS;
    warm(open_cache(f), f->row);
    assert_status(row_update(writer, f->row), TANDEM_QUEUED);
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_PASS);
    flush(writer);
    assert_redis_has_no_dead_value(f, f->row);
}

static void a_name_that_is_queued_many_times_takes_one_place(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_behind_proxy(f);
    partition(f);
    for (int i = 0; i <= QUEUE_CAPACITY; i++)
        assert_status(row_update(writer, f->row), TANDEM_QUEUED);
    assert_int_equal(STAT(writer, queue_length), 1);
    assert_int_equal(STAT(writer, queue_overflows), 0);
    heal(f);
}

/* Queues the row's invalidation and then others, up to `count`, and delivers them. */
static tandem_stats queue_and_deliver(fixture *f, int count, test_row *bystander) {
    tandem_cache *writer = open_behind_proxy(f);
    warm(writer, f->row);
    warm(writer, bystander);
    partition(f);
    assert_status(row_update(writer, f->row), TANDEM_QUEUED);
    for (int i = 1; i < count; i++)
        assert_status(tandem_invalidate(writer, numbered("key", i)), TANDEM_QUEUED);
    tandem_stats queued = tandem_get_stats(writer);

    heal(f);
    flush(writer);
    assert_int_equal(STAT(writer, queue_length), 0);
    assert_int_equal(version_in_redis(f, f->row), READ_MISS);
    return queued;
}

static void a_full_queue_is_delivered_name_by_name(void **state) {
    fixture *f = *state;
    test_row *bystander = database_insert(f->db, "bystander", BY_KEY);
    tandem_stats queued = queue_and_deliver(f, QUEUE_CAPACITY, bystander);
    assert_int_equal(queued.queue_length, QUEUE_CAPACITY);
    assert_int_equal(queued.queue_overflows, 0);
    assert_int_equal(version_in_redis(f, bystander), 1);
}

static void a_queue_that_overflows_becomes_one_clear(void **state) {
    fixture *f = *state;
    test_row *bystander = database_insert(f->db, "bystander", BY_KEY);
    tandem_stats queued = queue_and_deliver(f, QUEUE_CAPACITY + 1, bystander);
    assert_int_equal(queued.queue_length, 1);
    assert_int_equal(queued.queue_overflows, 1);
    assert_int_equal(version_in_redis(f, bystander), READ_MISS);
}

static void closing_reports_and_logs_the_invalidations_that_it_loses(void **state) {
    fixture *f = *state;
    f->config.redis_timeout_ms = SHORT_MS;
    tandem_cache *writer = open_behind_proxy(f);
    partition(f);
    assert_status(row_update(writer, f->row), TANDEM_QUEUED);
    int errors = log_count(f, TANDEM_LOG_ERROR);

    assert_error(close_cache(f, writer), TANDEM_UNAVAILABLE, "invalidation");
    assert_true(log_count(f, TANDEM_LOG_ERROR) > errors);
    assert_true(logged(f, "invalidation"));
}

static void closing_delivers_the_queue_if_redis_is_back(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_behind_proxy(f);
    warm(writer, f->row);
    partition(f);
    assert_status(row_update(writer, f->row), TANDEM_QUEUED);
    heal(f);

    assert_ok(close_cache(f, writer));
    assert_int_equal(version_in_redis(f, f->row), READ_MISS);
}

TEST_MAIN(TEST_SCOPES(a_queued_invalidation_is_delivered_once_redis_is_back),
          TEST(an_invalidation_whose_reply_is_lost_is_sent_again),
          TEST(a_name_that_is_queued_many_times_takes_one_place),
          TEST(a_full_queue_is_delivered_name_by_name),
          TEST(a_queue_that_overflows_becomes_one_clear),
          TEST(closing_reports_and_logs_the_invalidations_that_it_loses),
          TEST(closing_delivers_the_queue_if_redis_is_back))
