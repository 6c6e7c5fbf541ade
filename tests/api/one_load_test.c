/* P5: concurrent misses for one key run one loader, across threads, instances and processes. */
#include "checks.h"

enum { THREADS = 16, PROCESSES = 4 };

static void threads_that_miss_together_share_one_load(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *leader = start_stalled_load(f, cache, f->row), *others[THREADS];
    for (int i = 0; i < THREADS; i++) others[i] = start_waiting_read(f, cache, f->row);

    assert_int_equal(finish_load(leader), 1);
    for (int i = 0; i < THREADS; i++) assert_int_equal(result_of(others[i]), 1);
    assert_int_equal(f->row->loads, 1);
    tandem_stats stats = tandem_get_stats(cache);
    assert_int_equal(stats.misses, 1);
    assert_in_range(stats.shared_hits, 1, THREADS);
    assert_int_equal(stats.shared_hits + stats.local_hits + stats.redis_hits, THREADS);
}

static void another_instance_waits_for_the_load_under_way(void **state) {
    fixture *f = *state;
    tandem_cache *other = open_cache(f);
    test_call *leader = start_stalled_load(f, open_cache(f), f->row);
    test_call *waiter = start_read(f, other, f->row, NULL);
    assert_eventually(STAT(other, lease_waits) == 1);

    assert_int_equal(finish_load(leader), 1);
    assert_int_equal(result_of(waiter), 1);
    assert_int_equal(f->row->loads, 1);
    assert_int_equal(STAT(other, redis_hits), 1);
}

static void a_waiter_that_is_never_woken_finds_the_value_by_polling(void **state) {
    fixture *f = *state;
    tandem_cache *deaf = open_behind_proxy(f);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    test_call *leader = start_stalled_load(f, open_cache(f), f->row);
    test_call *waiter = start_read(f, deaf, f->row, NULL);
    assert_eventually(STAT(deaf, lease_waits) == 1);

    assert_int_equal(finish_load(leader), 1);
    assert_int_equal(result_of(waiter), 1);
    assert_int_equal(f->row->loads, 1);
}

static void fresh_reads_wait_for_the_load_under_way_too(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *leader = start_stalled_load(f, cache, f->row);
    test_call *fresh = start_read(f, cache, f->row, FRESH);
    assert_eventually(call_is_at_rest(fresh));

    assert_int_equal(finish_load(leader), 1);
    assert_int_equal(result_of(fresh), 1);
    assert_int_equal(f->row->loads, 1);
}

static void stampede_after_an_invalidation(fixture *f) {
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    gate_pass(f->gate);
    await_announcements(cache, 1);

    test_call *calls[THREADS];
    for (int i = 0; i < THREADS; i++) calls[i] = call_start(cache, f->row, NULL);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(result_of(calls[i]), 2);
        call_destroy(calls[i]);
    }
    flush(cache);
}

static void processes_share_one_load_that_is_slower_than_its_lease(void **state) {
    fixture *f = *state;
    pid_t children[PROCESSES];
    gate_close(f->gate, PROCESSES);
    for (int i = 0; i < PROCESSES; i++)
        children[i] = start_child(f, stampede_after_an_invalidation);
    assert_eventually(f->gate->stopped == PROCESSES);
    assert_int_equal(f->row->loads, 1);

    update_elsewhere(f, f->row);
    gate_close(&f->row->gate, PROCESSES * THREADS);
    gate_open(f->gate);
    assert_eventually(f->row->gate.stopped);
    sleep_ms(LEASE_MS + 1000);
    gate_open(&f->row->gate);

    for (int i = 0; i < PROCESSES; i++) assert_int_equal(status_of_child(f, children[i]), 0);
    assert_int_equal(f->row->loads, 2);
}

static void a_stalled_load_holds_up_neither_other_keys_nor_a_plain_get(void **state) {
    fixture *f = *state;
    f->config.max_connections = 1;
    f->config.local_shards = 1;
    tandem_cache *cache = open_cache(f);
    test_call *slow = start_stalled_load(f, cache, f->row);

    assert_int_equal(row_read(cache, database_insert(f->db, "user:2", BY_KEY), NULL), 1);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    assert_int_equal(row_get(open_peer(f, cache), f->row, NULL), READ_MISS);
    assert_int_equal(finish_load(slow), 1);
}

static void a_load_is_not_shared_with_a_caller_that_needs_another_tag_or_schema(void **state) {
    fixture *f = *state;
    tandem_options *needs[] = {TAGGED("team:8"), OPTIONS(.schema = 2)};
    tandem_cache *cache = open_cache(f);
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        test_row *row = database_insert(f->db, i ? "schema" : "tag", BY_KEY);
        test_call *slow = start_stalled_load(f, cache, row);
        row->version++;
        test_call *choosy = start_read(f, cache, row, needs[i]);
        assert_eventually(call_is_at_rest(choosy));

        assert_int_equal(finish_load(slow), 1);
        assert_int_equal(result_of(choosy), 2);
    }
}

TEST_MAIN(TEST_SCOPES(threads_that_miss_together_share_one_load),
          TEST_LOCAL(threads_that_miss_together_share_one_load),
          TEST_SCOPES(another_instance_waits_for_the_load_under_way),
          TEST(a_waiter_that_is_never_woken_finds_the_value_by_polling),
          TEST(fresh_reads_wait_for_the_load_under_way_too),
          TEST(processes_share_one_load_that_is_slower_than_its_lease),
          TEST_BOTH(a_stalled_load_holds_up_neither_other_keys_nor_a_plain_get),
          TEST_BOTH(a_load_is_not_shared_with_a_caller_that_needs_another_tag_or_schema))
