/* P1 and P3 when Redis goes back in time: a restart from a snapshot, or a lagging replica. */
#include "checks.h"

static void restart(fixture *f) {
    server_kill(f->redis);
    server_start(f->redis, NULL);
    assert_int_equal(server_run(f->redis, "KEYS shop:@k*user:1"), 1);
}

static void an_old_snapshot_brings_back_no_dead_value(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    server_snapshot(f->redis);
    assert_ok(row_update(cache, f->row));
    restart(f);

    assert_int_equal(version_in_redis(f, f->row), READ_MISS);
    assert_eventually(STAT(cache, sessions) == 2);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
    assert_eventually(caching_works(f, cache));
}

static void a_lease_restored_from_a_snapshot_lets_no_dead_value_in(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    server_snapshot(f->redis);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);
    server_kill(f->redis);
    server_start(f->redis, NULL);
    proxy_cut(f->proxy, PROXY_ALL);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_PASS);
    assert_eventually(caching_works(f, cache));

    assert_int_equal(finish_load(slow), 1);
    flush(cache);
    assert_redis_has_no_dead_value(f, f->row);
}

static void failover_keep_leaves_redis_warm_after_a_restart(void **state) {
    fixture *f = *state;
    f->config.failover = "keep";
    warm(open_cache(f), f->row);
    server_snapshot(f->redis);
    restart(f);
    assert_int_equal(version_in_redis(f, f->row), 1);
}

static void start_replica(fixture *f) {
    f->spare = server_create();
    server_start(f->spare, NULL);
    server_run(f->spare, "REPLICAOF 127.0.0.1 %d", f->redis->port);
    assert_eventually(server_info_has(f->spare, "master_link_status:up"));
}

static void a_promoted_replica_that_missed_an_invalidation_gives_no_dead_value(void **state) {
    fixture *f = *state;
    start_replica(f);
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *cache = open_behind_proxy(f);
    warm(cache, f->row);
    server_run(f->redis, "SET copied 1");
    assert_eventually(server_run(f->spare, "EXISTS copied"));
    server_run(f->spare, "REPLICAOF NO ONE");

    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);
    server_kill(f->redis);
    proxy_redirect(f->proxy, f->spare->port);
    proxy_cut(f->proxy, PROXY_ALL);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_PASS);
    f->config.redis_url = f->spare->url;

    assert_int_equal(server_run(f->spare, "KEYS shop:@k*user:1"), 1);
    assert_int_equal(version_in_redis(f, f->row), READ_MISS);
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(cache, f->row, NULL), 2);

    assert_eventually(STAT(cache, sessions) >= 2);
    warm(cache, f->row);
    update_elsewhere(f, f->row);
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(cache, f->row, NULL), 3);
}

static void a_primary_that_is_demoted_acknowledges_nothing_and_proves_nothing(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    f->spare = server_create(); /* never started, so the old data stays */
    server_run(f->redis, "REPLICAOF 127.0.0.1 %d", f->spare->port);
    f->row->version++;

    assert_eventually(STAT(cache, subscribed) == 0);
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
    assert_status(row_update(cache, f->row), TANDEM_QUEUED);

    server_run(f->redis, "REPLICAOF NO ONE");
    flush(cache);
    assert_eventually(caching_works(f, cache));
    assert_redis_has_no_dead_value(f, f->row);
}

TEST_MAIN(TEST_SCOPES(an_old_snapshot_brings_back_no_dead_value),
          TEST_IN(a_lease_restored_from_a_snapshot_lets_no_dead_value_in, BY_KEY),
          TEST_IN(a_lease_restored_from_a_snapshot_lets_no_dead_value_in, BY_TAG),
          TEST(failover_keep_leaves_redis_warm_after_a_restart),
          TEST_IN(a_promoted_replica_that_missed_an_invalidation_gives_no_dead_value, BY_TAG),
          TEST(a_primary_that_is_demoted_acknowledges_nothing_and_proves_nothing))
