/* Whatever Redis or the subscription loses, a filter denies no row. */
#include "batch_rig.h"
#include "filter_rig.h"

#define NEW tandem_str("new")
#define FILTER_KEYS "shop:@B*"
#define LOG_KEYS "shop:@A*"

static void evict(fixture *f, const char *pattern) {
    redisReply *keys = server_command(f->redis, "KEYS %s", pattern);
    assert_int_equal(keys->elements, 1);
    server_run(f->redis, "DEL %b", keys->element[0]->str, (size_t)keys->element[0]->len);
    freeReplyObject(keys);
}

static bool newcomer_denies(fixture *f, tandem_bytes key) {
    SHIELD s = open_shield(open_cache(f));
    return denies(s, key);
}

static void reads_that_ask_for_it_see_an_add_that_has_not_been_heard(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_behind_proxy(f));
    build_filter(s);
    await_shielding(s);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    assert_ok(add_row(open_cache(f), NEW));
    assert_true(has_text(s.cache, "new", NULL, OPTIONS(.filter = s.filter, .fresh = true)));
    assert_true(has_text(s.cache, "new", NULL, OPTIONS(.filter = s.filter, .min_version = 1)));
}

static void a_silent_subscription_hides_an_add_for_max_staleness_at_most(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    SHIELD s = open_shield(open_behind_proxy(f));
    build_filter(s);
    await_shielding(s);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_BLACK_HOLE);
    assert_ok(add_row(open_cache(f), NEW));
    sleep_ms(SHORT_MS);
    assert_false(denies(s, NEW));
    proxy_cut(f->proxy, PROXY_SUBSCRIBERS);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_PASS);
    await_shielding(s);
    assert_false(denies(s, NEW));
}

static void an_add_during_a_download_is_kept(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_behind_proxy(f)), builder = open_shield(open_cache(f));
    build_filter(builder);
    await_shielding(s);
    assert_ok(add_row(s.cache, tandem_str("deleted")));
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_HOLD_REPLIES);
    build_filter(builder);
    assert_eventually(proxy_held_bytes(f->proxy, PROXY_COMMANDS) > 0);
    assert_ok(add_row(builder.cache, NEW));
    uint64_t heard = STAT(s.cache, invalidations_received);
    assert_ok(tandem_invalidate(builder.cache, tandem_str("marker")));
    await_announcements(s.cache, heard + 1);
    proxy_set(f->proxy, PROXY_COMMANDS, PROXY_PASS);
    assert_eventually(denies(s, tandem_str("deleted")));
    assert_eventually(!denies(s, NEW));
}

static void a_queued_add_holds_here_and_reaches_a_filter_built_meanwhile(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_behind_proxy(f)), peer = open_shield(open_cache(f));
    build_filter(s);
    tandem_build *build = begin_build(peer);
    partition(f);
    assert_status(add_row(s.cache, NEW), TANDEM_QUEUED);
    assert_false(denies(s, NEW));
    assert_ok(tandem_build_publish(build, NEVER_MS));
    heal(f);
    while (tandem_flush(s.cache, 1) != TANDEM_OK) assert_false(denies(s, NEW));
    assert_false(newcomer_denies(f, NEW));
    await_shielding(s);
    assert_false(denies(s, NEW));
    assert_eventually(!denies(peer, NEW));
}

static void adds_that_overflow_the_queue_end_the_filter(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_behind_proxy(f)), peer = open_shield(open_cache(f));
    build_filter(peer);
    await_shielding(s);
    tandem_build *build = begin_build(peer);
    partition(f);
    BATCH b = batch_of("more", 0, 5999);
    assert_status(tandem_filter_add(s.cache, b.keys, b.count), TANDEM_QUEUED);
    assert_int_equal(count_denied(s, "more", 10), 0);
    heal(f);
    flush(s.cache);
    assert_eventually(!tandem_filter_ready(peer.filter));
    tandem_status status = tandem_build_publish(build, NEVER_MS);
    assert_false(newcomer_denies(f, b.keys[0]));
    assert_int_equal(status, TANDEM_UNAVAILABLE);
}

static void publishing_leaves_redis_no_work_for_the_rows_added_before(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f));
    tandem_build *build = begin_build(s);
    BATCH b = batch_of("more", 0, 499);
    assert_ok(tandem_filter_add(s.cache, b.keys, b.count));
    assert_ok(tandem_build_publish(build, NEVER_MS));
    await_shielding(s);
    assert_int_equal(count_denied(s, "more", 500), 0);
    redisReply *stats = server_command(f->redis, "INFO commandstats");
    assert_null(strstr(stats->str, "cmdstat_setbit"));
    freeReplyObject(stats);
}

static void an_evicted_filter_is_not_revived_by_an_add(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f));
    build_filter(s);
    evict(f, FILTER_KEYS);
    assert_ok(add_row(open_cache(f), NEW));
    assert_eventually(!denies(s, NEW));
    assert_false(newcomer_denies(f, numbered("id", 0)));
    assert_int_equal(server_run(f->redis, "KEYS " FILTER_KEYS), 0);
}

static void a_build_whose_log_was_evicted_is_refused(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f));
    build_filter(s);
    tandem_build *build = begin_build(s);
    assert_ok(add_row(s.cache, NEW));
    evict(f, LOG_KEYS);
    tandem_build_abandon(begin_build(s)); /* makes a new log */
    assert_error(tandem_build_publish(build, NEVER_MS), TANDEM_UNAVAILABLE, "build again");
    await_shielding(s);
    assert_false(denies(s, NEW) || newcomer_denies(f, NEW));
}

static void flushall_ends_the_filter_and_its_builds(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f));
    build_filter(s);
    tandem_build *build = begin_build(s);
    server_run(f->redis, "FLUSHALL");
    assert_status(tandem_build_publish(build, NEVER_MS), TANDEM_UNAVAILABLE);
    assert_eventually(!tandem_filter_ready(s.filter));
    build_filter(s);
    await_shielding(s);
}

static void a_snapshot_from_before_an_add_is_not_believed(void **state) {
    fixture *f = *state;
    f->config.failover = "keep";
    f->config.max_staleness_ms = SHORT_MS;
    SHIELD s = open_shield(open_cache(f));
    build_filter(s);
    tandem_build *build = begin_build(s);
    server_snapshot(f->redis);
    assert_ok(add_row(s.cache, NEW));
    server_kill(f->redis);
    server_start(f->redis, NULL);
    assert_false(newcomer_denies(f, NEW));
    assert_eventually(STAT(s.cache, sessions) > 1);
    tandem_build_publish(build, NEVER_MS);
    assert_false(denies(s, NEW) || newcomer_denies(f, NEW));
    build_filter(s);
    await_shielding(s);
}

static void an_add_to_a_full_redis_is_not_lost(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f));
    build_filter(s);
    tandem_cache *writer = open_cache(f);
    tandem_build *build = begin_build(s), *refused = begin_build(s);
    server_run(f->redis, "CONFIG SET maxmemory 1");
    assert_ok(add_row(writer, NEW));
    assert_eventually(!denies(s, NEW));
    assert_status(tandem_build_publish(refused, NEVER_MS), TANDEM_UNAVAILABLE);
    server_run(f->redis, "CONFIG SET maxmemory 0");
    assert_false(newcomer_denies(f, NEW));
    tandem_build_publish(build, NEVER_MS);
    assert_false(denies(s, NEW) || newcomer_denies(f, NEW));
}

static void opened_with_redis_down_it_catches_up(void **state) {
    fixture *f = *state;
    SHIELD builder = open_shield(open_behind_proxy(f));
    build_filter(builder);
    partition(f);
    SHIELD s = open_shield(open_behind_proxy(f));
    assert_false(denies(s, NEW));
    tandem_build *build;
    assert_status(tandem_build_begin(s.filter, ROWS, 0.01, &build), TANDEM_UNAVAILABLE);
    heal(f);
    await_shielding(s);
}

TEST_MAIN(TEST(reads_that_ask_for_it_see_an_add_that_has_not_been_heard),
          TEST(a_silent_subscription_hides_an_add_for_max_staleness_at_most),
          TEST(an_add_during_a_download_is_kept),
          TEST(a_queued_add_holds_here_and_reaches_a_filter_built_meanwhile),
          TEST(adds_that_overflow_the_queue_end_the_filter),
          TEST(publishing_leaves_redis_no_work_for_the_rows_added_before),
          TEST(an_evicted_filter_is_not_revived_by_an_add),
          TEST(a_build_whose_log_was_evicted_is_refused),
          TEST(flushall_ends_the_filter_and_its_builds),
          TEST(a_snapshot_from_before_an_add_is_not_believed),
          TEST(an_add_to_a_full_redis_is_not_lost), TEST(opened_with_redis_down_it_catches_up))
