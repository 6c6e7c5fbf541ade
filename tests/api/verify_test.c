/* Sampled verification: a share of hits also runs the loader. */
#include "async_rig.h"
#include "batch_rig.h"

static tandem_cache *open_verifying(fixture *f, int64_t grace_ms) {
    f->config.verify_one_in = 1;
    f->config.verify_grace_ms = grace_ms;
    return open_cache(f);
}

static void load(tandem_cache *cache, test_row *row) {
    assert_read(cache, row, NULL, row->version, TANDEM_FROM_LOADER);
    flush(cache);
}

/* Suspects are judged in turn. So once a new one has been convicted, the earlier ones have had
 * their verdicts. */
static void assert_only_a_planted_fault_is_found(fixture *f, tandem_cache *cache) {
    test_row *planted = database_insert(f->db, "planted", BY_KEY);
    load(cache, planted);
    planted->version++;
    assert_int_equal(row_read(cache, planted, NULL), 1);
    assert_eventually(logged(f, "key \"planted\""));
    flush(cache);
    assert_int_equal(STAT(cache, mismatches), 1);
}

static void it_finds_a_forgotten_tag_and_stops_serving_the_value(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_verifying(f, 10), *peer = open_peer(f, cache);
    tandem_cache *view = open_view(f, open_view(f, cache, tandem_str("a/b")), tandem_str("c"));
    tandem_bytes key = {"k\"\n\0", 4};
    tandem_options *options = TAGGED("shop:1");
    read_bytes(view, key, tandem_str("old secret"), options);
    flush(cache);
    assert_ok(tandem_invalidate_tag(peer, tandem_str("product:7"))); /* which it should have had */

    tandem_bytes truth = tandem_str("new secret");
    assert_ok(tandem_get_or_load(view, key, options, load_bytes, &truth, &f->value));
    assert_string_equal(f->value.data, "old secret");
    assert_eventually(STAT(cache, mismatches) == 1);
    assert_true(
        logged(f, "key \"k\\x22\\x0A\\x00\" in namespace \"a/b\"/\"c\" with tags \"shop:1\""));
    assert_false(logged(f, "secret"));
    read_bytes(view, key, truth, options);
}

static void it_checks_a_hit_in_redis_before_returning(void **state) {
    fixture *f = *state;
    f->config.local_ttl_ms = 0;
    tandem_cache *cache = open_verifying(f, 10);
    load(cache, f->row);
    f->row->version++;
    assert_read(cache, f->row, IN_BACKGROUND, 1, TANDEM_FROM_REDIS);
    assert_true(STAT(cache, verifications) == 1 && !f->row->released);
    assert_eventually(STAT(cache, mismatches) == 1);
    assert_true(logged(f, "with tags \"group:user:1\""));
    assert_redis_has_no_dead_value(f, f->row);
}

static void it_finds_a_value_that_only_l1_still_has(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *cache = open_verifying(f, 10);
    /* On a busy machine L1 may lose its proof, and the value with it. */
    for (int64_t deadline_ms = now_ms() + PATIENCE_MS; !STAT(cache, mismatches);) {
        assert_true(pause_before(deadline_ms));
        if (row_read(cache, f->row, NULL) != f->row->version) continue;
        flush(cache);
        server_run(f->redis, "DEL shop:@k:user:1");
        f->row->version++;
    }
}

static void it_finds_a_row_that_came_or_went(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_verifying(f, 10);
    test_row *added = database_insert(f->db, "added", BY_KEY);
    added->version = 0;
    assert_int_equal(row_read(cache, added, NULL), READ_NOT_FOUND);
    load(cache, f->row);
    added->version = 1;
    f->row->version = 0;
    assert_int_equal(row_read(cache, added, NULL), READ_NOT_FOUND);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_eventually(STAT(cache, mismatches) == 2);
}

static void a_write_that_has_yet_to_invalidate_is_no_mismatch(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_verifying(f, 1000), *peer = open_peer(f, cache);
    load(cache, f->row);
    f->row->version++;
    int64_t began_ms = now_ms();
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_int_equal(STAT(cache, verifications), 1);
    f->row->version--; /* so that the same value is cached again */
    assert_ok(row_invalidate(peer, f->row));
    if (now_ms() - began_ms >= 900) skip();
    assert_int_equal(row_read(cache, f->row, FRESH), 1);
    assert_only_a_planted_fault_is_found(f, cache);
}

static void an_invalidation_that_is_stuck_on_the_bus_is_no_mismatch(void **state) {
    fixture *f = *state;
    f->config.verify_one_in = 1;
    f->config.verify_grace_ms = 10;
    tandem_cache *cache = open_behind_proxy(f);
    load(cache, f->row);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_int_equal(STAT(cache, verifications), 1);
    assert_only_a_planted_fault_is_found(f, cache);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_PASS);
}

typedef struct writer {
    tandem_cache *cache;
    test_row *rows[6];
    atomic_bool stops;
    int64_t slowest_ms;
} writer;

static void *keep_writing(void *argument) {
    writer *self = argument;
    for (size_t i = 0; !self->stops; i++) {
        test_row *row = self->rows[i % 6];
        int64_t began_ms = now_ms();
        row->version++;
        sleep_ms(1); /* the readers see the commit first */
        REQUIRE(row_invalidate(self->cache, row) == TANDEM_OK);
        if (now_ms() - began_ms > self->slowest_ms) self->slowest_ms = now_ms() - began_ms;
    }
    return NULL;
}

static void concurrent_correct_writes_are_no_mismatch(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_verifying(f, SHORT_MS);
    writer w = {.cache = open_peer(f, cache)};
    const row_scope scopes[] = {BY_KEY, BY_TAG, BY_LATE_TAG, BY_NAMESPACE, BY_SET, BY_KEY};
    for (int i = 0; i < 6; i++)
        w.rows[i] = database_insert(f->db, numbered("id", i).data, scopes[i]);
    test_row *derived = database_insert(f->db, "derived", BY_KEY);
    derived->source = w.rows[5];
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, keep_writing, &w));
    for (int64_t end_ms = now_ms() + 3 * (int64_t)SHORT_MS; now_ms() < end_ms; sleep_ms(1))
        for (size_t i = 0; i <= 6; i++)
            REQUIRE(row_read(cache, i < 6 ? w.rows[i] : derived, NULL) > 0);
    w.stops = true;
    pthread_join(thread, NULL);
    if (w.slowest_ms >= SHORT_MS - 10) skip(); /* the writer did not keep to its grace */
    assert_only_a_planted_fault_is_found(f, cache);
}

static void decline(tandem_load *declined, int version) {
    (void)version;
    tandem_load_decline(declined);
}

static void a_load_that_fails_or_declines_leaves_the_hit(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_verifying(f, 10);
    load(cache, f->row);
    f->row->version++;
    f->row->ending = LOAD_FAILS;
    assert_read(cache, f->row, NULL, 1, TANDEM_FROM_LOCAL);
    f->row->ending = LOAD_RETURNS;
    f->row->on_load = decline;
    assert_read(cache, f->row, NULL, 1, TANDEM_FROM_LOCAL);
    assert_int_equal(row_read(cache, f->row, OPTIONS(.skip_verify = true)), 1);
    assert_int_equal(row_read(cache, f->row, OPTIONS(.no_store = true)), 1);
    assert_int_equal(row_get(cache, f->row, NULL), 1);
    assert_int_equal(f->row->loads, 3);
    assert_int_equal(STAT(cache, verifications) + STAT(cache, refreshes), 0);
    assert_only_a_planted_fault_is_found(f, cache);
}

static void an_expired_value_is_refreshed_and_not_verified(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_verifying(f, 10);
    load_and_expire(cache, f->row);
    f->row->version++;
    f->row->ending = LOAD_FAILS;
    assert_true(info_of_read(cache, f->row, NULL, 1).expired);
    assert_int_equal(f->row->loads, 1 + STAT(cache, refreshes));
    assert_int_equal(STAT(cache, verifications), 0);
}

static void it_never_waits_for_a_turn_to_load(void **state) {
    fixture *f = *state;
    f->config.max_concurrent_loads = 1;
    tandem_cache *cache = open_verifying(f, 10);
    load(cache, f->row);
    test_call *busy = start_stalled_load(f, cache, database_insert(f->db, "slow", BY_KEY));
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_int_equal(f->row->loads, 1);
    assert_int_equal(STAT(cache, overloads), 0);
    assert_int_equal(finish_load(busy), 1);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_int_equal(f->row->loads, 2);
}

static tandem_status load_all(tandem_cache *cache, batch *b) {
    return tandem_get_many_or_load(cache, b->keys, b->count, NULL, load_batch, b, b->values,
                                   b->statuses);
}

static void it_takes_its_share_of_single_reads_and_of_batches(void **state) {
    fixture *f = *state;
    assert_config_range(f, verify_one_in, 0, INT32_MAX);
    f->config.verify_one_in = 10;
    tandem_cache *cache = open_cache(f);
    BATCH b = batch_of("id", 0, 99);
    assert_ok(load_all(cache, &b));
    b.ending = TANDEM_LOAD_FAILED;
    assert_ok(load_all(cache, &b));
    assert_int_equal(b.calls, 2);
    assert_int_equal(b.loaded, 110);
    for (size_t i = 0; i < b.count; i++) assert_string_equal(b.values[i].data, b.names[i]);

    for (int i = 0; i < 5000; i++) read_bytes(cache, b.keys[0], b.keys[0], NULL);
    assert_in_range(STAT(cache, verifications), 400, 600); /* eight standard deviations */
    assert_int_equal(STAT(cache, local_hits), 5100);
}

/* The next events must be a verification's load, and then the hit. */
static void verify_async(tandem_async *async, tandem_status status) {
    tandem_event event = next_event(async);
    assert_int_equal(event.kind, TANDEM_EVENT_LOAD);
    assert_ok(
        tandem_load_finish(event.load, tandem_load_set_value(event.loads[0], tandem_str("other"))));
    event = next_event(async);
    assert_true(event.kind == TANDEM_EVENT_DONE && event.status == status && event.last);
    assert_string_not_equal(event.value.data, "other");
}

static void an_event_loop_gets_its_hit_once_it_is_verified(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_verifying(f, 10);
    ASYNC *async = open_async(cache);
    BATCH b = batch_of("id", 0, 0);
    load_key(async, cache, b.keys[0]);
    load_key(async, cache, tandem_str("near"));
    load_key(async, cache, tandem_str("far"));
    start_call(async, cache, tandem_str("none"), NULL, NULL);
    assert_ok(tandem_load_finish(next_load(async), TANDEM_NOT_FOUND));
    next_result(async, TANDEM_NOT_FOUND);
    flush(cache);

    start_call(async, cache, tandem_str("near"), NULL, NULL);
    verify_async(async, TANDEM_OK);
    start_call(async, cache, tandem_str("far"), FRESH, NULL);
    verify_async(async, TANDEM_OK);
    start_call(async, cache, tandem_str("none"), NULL, NULL);
    verify_async(async, TANDEM_NOT_FOUND);
    assert_status(tandem_async_get_many_or_load(async, cache, b.keys, 1, NULL, b.values, b.statuses,
                                                NULL, NULL),
                  TANDEM_PENDING);
    verify_async(async, TANDEM_OK);
    assert_string_equal(b.values[0].data, "value");
    assert_eventually(STAT(cache, mismatches) == 4);

    /* Closing does not wait for the loader. */
    load_key(async, cache, tandem_str("last"));
    flush(cache);
    ASYNC *closing = open_async(cache);
    start_call(closing, cache, tandem_str("last"), NULL, NULL);
    tandem_load *late = next_load(closing);
    tandem_async_close(closing);
    closing = NULL;
    assert_ok(tandem_load_finish(late, TANDEM_NOT_FOUND));
}

#define TEST_TWICE(test) TEST_BOTH_IN(test, BY_KEY)

TEST_MAIN(TEST_ALL(it_finds_a_forgotten_tag_and_stops_serving_the_value),
          TEST_IN(it_checks_a_hit_in_redis_before_returning, BY_LATE_TAG),
          TEST(it_finds_a_value_that_only_l1_still_has),
          TEST_TWICE(it_finds_a_row_that_came_or_went),
          TEST_TWICE(a_write_that_has_yet_to_invalidate_is_no_mismatch),
          TEST(an_invalidation_that_is_stuck_on_the_bus_is_no_mismatch),
          TEST_TWICE(concurrent_correct_writes_are_no_mismatch),
          TEST_TWICE(a_load_that_fails_or_declines_leaves_the_hit),
          TEST_TWICE(an_expired_value_is_refreshed_and_not_verified),
          TEST_ALONE(it_never_waits_for_a_turn_to_load),
          TEST_LOCAL(it_takes_its_share_of_single_reads_and_of_batches),
          TEST_TWICE(an_event_loop_gets_its_hit_once_it_is_verified))
