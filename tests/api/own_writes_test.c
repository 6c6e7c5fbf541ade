/* P2: once an invalidation returns, whatever its status, its own instance gives no dead value. */
#include "checks.h"

enum { FLOOD = 20000 }; /* an instance remembers its last 16,384 invalidations */

static void a_writer_reads_its_own_write(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    for (int version = 2; version < 20; version++) {
        warm(cache, f->row);
        assert_ok(row_update(cache, f->row));
        assert_int_equal(row_read(cache, f->row, NULL), version);
    }
}

static void a_writer_does_not_need_its_own_announcement(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    warm(cache, f->row);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);

    assert_ok(row_update(cache, f->row));
    assert_int_equal(row_read(cache, f->row, NULL), 2);
    assert_int_equal(STAT(cache, invalidations_received), 0);
}

static void a_queued_invalidation_holds_here_while_redis_still_has_the_value(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    server_run(f->redis, "ACL SETUSER default -@write -@scripting");

    assert_status(row_update(cache, f->row), TANDEM_QUEUED);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
    assert_int_equal(row_read(cache, f->row, FRESH), 2);

    server_run(f->redis, "ACL SETUSER default +@all");
    flush(cache);
    assert_redis_has_no_dead_value(f, f->row);
}

static void a_caller_that_arrives_after_the_write_does_not_share_an_older_load(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    assert_ok(row_update(cache, f->row));
    test_call *second = start_waiting_read(f, cache, f->row);

    assert_int_equal(finish_load(slow), 1);
    assert_int_equal(result_of(second), 2);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
    flush(cache);
    if (f->redis) assert_redis_has_no_dead_value(f, f->row);
}

static void a_load_that_the_write_overtook_does_not_enter_l1(void **state) {
    fixture *f = *state;
    tandem_cache *cache = f->redis ? open_behind_proxy(f) : open_cache(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    if (f->redis) proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    assert_ok(row_update(cache, f->row));

    assert_int_equal(finish_load(slow), 1);
    assert_int_equal(row_get(cache, f->row, NULL), f->row->scope == BY_SET ? 2 : READ_MISS);
}

static void more_invalidations_than_a_load_can_remember_still_cover_it(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    assert_ok(row_update(cache, f->row));
    if (f->redis) {
        server_run(f->redis, "EVAL %s 0 %d",
                   "for i = 1, ARGV[1] do redis.call('PUBLISH', 'shop:@bus:0', '1t:' .. i) end",
                   FLOOD);
        await_announcements(cache, FLOOD + 1);
    } else {
        for (int i = 0; i < FLOOD; i++) assert_ok(tandem_invalidate_tag(cache, numbered("tag", i)));
    }
    assert_int_equal(finish_load(slow), 1);
    flush(cache);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
}

static void each_get_shows_the_call_before_it_however_late_the_echoes(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    for (int version = 1; version <= 100; version++) {
        proxy_set(f->proxy, PROXY_SUBSCRIBERS, version % 10 ? PROXY_HOLD : PROXY_PASS);
        f->row->version = version;
        assert_ok(row_set(cache, f->row, NULL));
        assert_int_equal(row_get(cache, f->row, NULL), version);
        assert_ok(row_invalidate(cache, f->row));
        assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    }
}

typedef struct racer {
    tandem_cache *cache;
    const char *value;
    pthread_barrier_t *start;
    tandem_status status;
} racer;

static void *race_to_set(void *argument) {
    racer *r = argument;
    pthread_barrier_wait(r->start);
    r->status = tandem_set(r->cache, tandem_str("motd"), tandem_str(r->value), NULL);
    (void)has_text(r->cache, "motd", r->value, NULL); /* puts what it finds in L1 */
    return NULL;
}

static bool both_have(const racer *a, const racer *b, const char *value) {
    return has_text(a->cache, "motd", value, NULL) && has_text(b->cache, "motd", value, NULL);
}

static void instances_that_set_one_key_at_once_end_on_the_same_value(void **state) {
    fixture *f = *state;
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, 2);
    racer a = {.cache = open_cache(f), .value = "a", .start = &start};
    racer b = {.cache = open_cache(f), .value = "b", .start = &start};
    for (uint64_t round = 1; round <= 100; round++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, race_to_set, &a) == 0);
        race_to_set(&b);
        pthread_join(thread, NULL);
        assert_ok(a.status);
        assert_ok(b.status);

        await_announcements(a.cache, 2 * round);
        await_announcements(b.cache, 2 * round);
        assert_true(both_have(&a, &b, "a") || both_have(&a, &b, "b"));
    }
    pthread_barrier_destroy(&start);
}

TEST_MAIN(TEST_BOTH_SCOPES(a_writer_reads_its_own_write),
          TEST_SCOPES(a_writer_does_not_need_its_own_announcement),
          TEST_SCOPES(a_queued_invalidation_holds_here_while_redis_still_has_the_value),
          TEST_BOTH_SCOPES(a_caller_that_arrives_after_the_write_does_not_share_an_older_load),
          TEST_BOTH_SCOPES(a_load_that_the_write_overtook_does_not_enter_l1),
          TEST_BOTH_IN(more_invalidations_than_a_load_can_remember_still_cover_it, BY_LATE_TAG),
          TEST_BOTH(more_invalidations_than_a_load_can_remember_still_cover_it),
          TEST(each_get_shows_the_call_before_it_however_late_the_echoes),
          TEST(instances_that_set_one_key_at_once_end_on_the_same_value))
