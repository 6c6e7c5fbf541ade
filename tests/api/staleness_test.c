/* P3: max_staleness_ms after an acknowledgement no instance gives a dead value, come what may. */
#include "checks.h"

static void an_announcement_empties_the_l1_of_every_instance(void **state) {
    fixture *f = *state;
    tandem_cache *caches[2] = {open_cache(f)};
    f->config.local_policy = "lru";
    caches[1] = open_cache(f);
    for (size_t i = 0; i < COUNT_OF(caches); i++) warm(caches[i], f->row);

    update_elsewhere(f, f->row);
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        await_announcements(caches[i], 1);
        assert_int_equal(row_read(caches[i], f->row, NULL), 2);
    }
}

static void heartbeats_keep_l1_answering_long_past_max_staleness(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *cache = open_cache(f);
    /* Retried, because L1 is right to stop answering if the machine stalls the heartbeat. */
    assert_eventually((warm(cache, f->row), sleep_ms(3L * SHORT_MS), l1_answers(cache, f->row)));
    assert_int_equal(f->row->loads, 1);
}

static tandem_cache *open_warm_behind_proxy(fixture *f) {
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *cache = open_behind_proxy(f);
    warm(cache, f->row);
    return cache;
}

static void assert_update_is_seen_in_time(fixture *f, tandem_cache *cache) {
    update_elsewhere(f, f->row);
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(cache, f->row, NULL), f->row->version);
}

static void l1_stops_answering_when_the_subscription_falls_silent(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_warm_behind_proxy(f);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    assert_update_is_seen_in_time(f, cache);
}

static void a_new_subscription_does_not_vouch_for_what_the_old_one_missed(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_warm_behind_proxy(f);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);
    uint64_t sessions = STAT(cache, sessions);
    proxy_cut(f->proxy, PROXY_SUBSCRIBERS);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_PASS);

    assert_eventually(STAT(cache, sessions) > sessions);
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
}

static void an_instance_whose_subscription_is_killed_subscribes_again(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_warm_behind_proxy(f);
    uint64_t sessions = STAT(cache, sessions);
    assert_eventually(server_run(f->redis, "CLIENT KILL TYPE pubsub") == 1);
    assert_update_is_seen_in_time(f, cache);

    assert_eventually(STAT(cache, sessions) > sessions && STAT(cache, subscribed));
    warm(cache, f->row);
    assert_update_is_seen_in_time(f, cache);
    warm(cache, f->row);
}

static void an_instance_whose_traffic_is_swallowed_stops_serving_and_redials(void **state) {
    fixture *f = *state;
    f->config.redis_timeout_ms = SHORT_MS;
    tandem_cache *cache = open_warm_behind_proxy(f);
    proxy_set(f->proxy, PROXY_ALL, PROXY_BLACK_HOLE);
    size_t connections = proxy_accepted(f->proxy);
    assert_update_is_seen_in_time(f, cache);
    assert_eventually(!STAT(cache, subscribed) && proxy_accepted(f->proxy) > connections);

    proxy_set(f->proxy, PROXY_ALL, PROXY_PASS);
    assert_eventually(STAT(cache, subscribed));
    assert_eventually(caching_works(f, cache));
}

static void a_caller_does_not_share_a_load_that_nothing_vouches_for(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *cache = open_behind_proxy(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);
    sleep_ms(SHORT_MS);

    test_call *second = start_waiting_read(f, cache, f->row);
    assert_int_equal(finish_load(slow), 1);
    assert_int_equal(result_of(second), 2);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
}

static void read_before_and_after_a_pause(fixture *f) {
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    f->gate->stopped++;
    /* Spins, so that on waking it reads before the subscription's thread can. */
    while (f->gate->closed) continue;
    assert_int_equal(row_read(cache, f->row, NULL), 2);
}

static void a_process_that_was_paused_serves_nothing_dead_on_waking(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    gate_close(f->gate, 1);
    pid_t child = start_child(f, read_before_and_after_a_pause);
    assert_eventually(f->gate->stopped);
    child_freeze(child);

    server_run(f->redis, "CLIENT KILL TYPE pubsub");
    update_elsewhere(f, f->row);
    sleep_ms(SHORT_MS);
    gate_open(f->gate);
    child_thaw(child);
    assert_int_equal(status_of_child(f, child), 0);
}

static void flushall_reaches_l1(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_warm_behind_proxy(f);
    f->row->version++;
    server_run(f->redis, "FLUSHALL");
    /* This miss makes a new root stamp, so the heartbeat finds one and must compare it. */
    read_bytes(cache, tandem_str("other"), tandem_str("value"), NULL);
    assert_eventually(row_read(cache, f->row, NULL) == 2);
}

static void an_announcement_from_any_client_is_obeyed(void **state) {
    fixture *f = *state;
    static const char *const announcements[] = {[BY_KEY] = "1k:user:1",
                                                [BY_TAG] = "1t:group:user:1",
                                                [BY_OUTER_NAMESPACE] = "1n/5/outer",
                                                [BY_CLEAR] = "1r"};
    tandem_cache *cache = open_cache(f);
    test_row *bystander = database_insert(f->db, "user:2", BY_KEY);
    warm(cache, f->row);
    warm(cache, bystander);

    server_run(f->redis, "PUBLISH shop:@bus:0 %s", announcements[f->row->scope]);
    await_announcements(cache, 1);
    assert_false(l1_answers(cache, f->row));
    assert_int_equal(l1_answers(cache, bystander), f->row->scope != BY_CLEAR);
}

static void an_announcement_that_cannot_be_parsed_empties_l1(void **state) {
    fixture *f = *state;
    static const char *const garbled[] = {"", "1", "2k:other", "1z:other", "1k/99/short:other"};
    tandem_cache *cache = open_cache(f);
    for (size_t i = 0; i < COUNT_OF(garbled); i++) {
        warm(cache, f->row);
        assert_int_equal(server_run(f->redis, "PUBLISH shop:@bus:0 %s", garbled[i]), 1);
        assert_eventually(!l1_answers(cache, f->row));
    }
}

TEST_MAIN(TEST_SCOPES(an_announcement_empties_the_l1_of_every_instance),
          TEST(heartbeats_keep_l1_answering_long_past_max_staleness),
          TEST_SCOPES(l1_stops_answering_when_the_subscription_falls_silent),
          TEST(a_new_subscription_does_not_vouch_for_what_the_old_one_missed),
          TEST(an_instance_whose_subscription_is_killed_subscribes_again),
          TEST(an_instance_whose_traffic_is_swallowed_stops_serving_and_redials),
          TEST_IN(a_caller_does_not_share_a_load_that_nothing_vouches_for, BY_KEY),
          TEST_IN(a_caller_does_not_share_a_load_that_nothing_vouches_for, BY_TAG),
          TEST(a_process_that_was_paused_serves_nothing_dead_on_waking), TEST(flushall_reaches_l1),
          TEST_IN(an_announcement_from_any_client_is_obeyed, BY_KEY),
          TEST_IN(an_announcement_from_any_client_is_obeyed, BY_TAG),
          TEST_IN(an_announcement_from_any_client_is_obeyed, BY_OUTER_NAMESPACE),
          TEST_IN(an_announcement_from_any_client_is_obeyed, BY_CLEAR),
          TEST(an_announcement_that_cannot_be_parsed_empties_l1))
