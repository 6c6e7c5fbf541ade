/* Loaders that fail, vanish or never return: nothing is cached, and nobody waits for ever. */
#include "checks.h"

/* Freed, and not merely expired: a lease is renewed only while its load runs, so it would be gone
 * LEASE_MS later in any case. */
static void assert_lease_is_freed(fixture *f, tandem_cache *cache) {
    flush(cache);
    if (f->redis) assert_int_equal(server_run(f->redis, "EXISTS shop:@k:user:1"), 0);
}

static void an_error_reaches_the_caller_and_is_not_cached(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->ending = LOAD_FAILS;
    assert_int_equal(row_read(cache, f->row, NULL), READ_FAILED);
    assert_non_null(strstr(tandem_last_error(), ROW_FAILURE));
    assert_lease_is_freed(f, cache);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);

    f->row->ending = LOAD_RETURNS;
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_int_equal(STAT(cache, loads), 2);
    assert_int_equal(STAT(cache, load_errors), 1);
}

static tandem_status return_status(tandem_load *load, void *context) {
    (void)load;
    return *(const tandem_status *)context;
}

static void a_loader_that_gives_no_value_is_an_error(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_status statuses[] = {TANDEM_OK, TANDEM_MISS, TANDEM_QUEUED, TANDEM_TIMEOUT};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        tandem_status status = tandem_get_or_load(cache, tandem_str("user:1"), NULL, return_status,
                                                  &statuses[i], &f->value);
        assert_in_range(status, TANDEM_INVALID, TANDEM_SYSTEM);
        assert_non_null(strstr(tandem_last_error(), "loader"));
        assert_int_equal(f->value.size, 0);
        assert_lease_is_freed(f, cache);
    }
}

/* Starts a load that is to end as given, with a caller waiting, and ends it. Gives the waiter. */
static test_call *doom_a_load(fixture *f, tandem_cache *cache, load_ending ending, bool cancel) {
    f->row->ending = ending;
    test_call *leader = start_stalled_load(f, cache, f->row);
    f->row->ending = LOAD_RETURNS;
    test_call *waiter = start_waiting_read(f, cache, f->row);

    if (cancel) REQUIRE(pthread_cancel(leader->thread) == 0);
    assert_int_equal(cancel ? result_of(leader) : finish_load(leader),
                     ending == LOAD_FAILS ? READ_FAILED : READ_ABANDONED);
    gate_open(&f->row->gate);
    return waiter;
}

static void callers_that_were_waiting_get_the_loaders_error(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *waiter = doom_a_load(f, cache, LOAD_FAILS, false);
    /* A caller that had not quite joined loads for itself, rightly; then the test tries again. */
    for (uint64_t attempt = 1; attempt < 20 && result_of(waiter) == 1; attempt++) {
        assert_ok(row_invalidate(cache, f->row));
        if (f->redis) await_announcements(cache, attempt);
        waiter = doom_a_load(f, cache, LOAD_FAILS, false);
    }
    assert_int_equal(result_of(waiter), READ_FAILED);
    assert_non_null(strstr(waiter->error, ROW_FAILURE));
    assert_lease_is_freed(f, cache);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
}

static void assert_the_waiter_takes_over(fixture *f, load_ending ending, bool cancel) {
    tandem_cache *cache = open_cache(f);
    assert_int_equal(result_of(doom_a_load(f, cache, ending, cancel)), 1);
    assert_true(l1_answers(cache, f->row));
    assert_int_equal(f->row->loads, 2);
    flush(cache);
    if (f->redis) assert_int_equal(version_in_redis(f, f->row), 1);
}

static void a_waiter_takes_over_from_a_loader_that_exits_its_thread(void **state) {
    assert_the_waiter_takes_over(*state, LOAD_EXITS_THREAD, false);
}

static void a_waiter_takes_over_from_a_loader_that_is_cancelled(void **state) {
    assert_the_waiter_takes_over(*state, LOAD_RETURNS, true);
}

static void a_thread_that_exits_in_a_nested_loader_frees_both_leases(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->source = database_insert(f->db, "inner", BY_KEY);
    f->row->source->ending = LOAD_EXITS_THREAD;
    assert_int_equal(result_of(start_read(f, cache, f->row, NULL)), READ_ABANDONED);
    assert_lease_is_freed(f, cache);
    assert_int_equal(server_run(f->redis, "EXISTS shop:@k:inner"), 0);

    f->row->source->ending = LOAD_RETURNS;
    assert_int_equal(row_read(cache, f->row, NULL), 1);
}

static void cancelling_a_waiter_disturbs_no_other_caller(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    test_call *leader = start_stalled_load(f, cache, f->row);
    test_call *cancelled[] = {start_waiting_read(f, cache, f->row),
                              start_waiting_read(f, peer, f->row)};
    test_call *patient = start_waiting_read(f, cache, f->row);
    for (size_t i = 0; i < COUNT_OF(cancelled); i++)
        REQUIRE(pthread_cancel(cancelled[i]->thread) == 0);

    assert_int_equal(finish_load(leader), 1);
    assert_int_equal(result_of(patient), 1);
    for (size_t i = 0; i < COUNT_OF(cancelled); i++) assert_eventually(cancelled[i]->done);
    assert_int_equal(row_read(peer, f->row, NULL), 1);
    assert_int_equal(f->row->loads, 1);
}

static void another_instance_loads_for_itself_when_the_load_fails(void **state) {
    fixture *f = *state;
    tandem_cache *other = open_cache(f);
    f->row->ending = LOAD_FAILS;
    test_call *leader = start_stalled_load(f, open_cache(f), f->row);
    f->row->ending = LOAD_RETURNS;
    test_call *waiter = start_read(f, other, f->row, NULL);
    assert_eventually(STAT(other, lease_waits) == 1);

    assert_int_equal(finish_load(leader), READ_FAILED);
    assert_int_equal(result_of(waiter), 1);
    flush(other);
    assert_int_equal(version_in_redis(f, f->row), 1);
}

static void load_the_row(fixture *f) { row_read(open_cache(f), f->row, NULL); }

static void the_lease_of_a_killed_process_runs_out(void **state) {
    fixture *f = *state;
    gate_close(&f->row->gate, 1);
    pid_t holder = start_child(f, load_the_row);
    assert_eventually(f->row->gate.stopped);
    kill_child(f, holder);
    assert_in_range(server_run(f->redis, "PTTL shop:@k:user:1"), 1, LEASE_MS);

    tandem_cache *cache = open_cache(f);
    assert_int_equal(result_of(start_read(f, cache, f->row, NULL)), 1);
    flush(cache);
    assert_int_equal(version_in_redis(f, f->row), 1);
}

static void callers_give_up_on_a_stuck_load_at_wait_timeout(void **state) {
    fixture *f = *state;
    f->config.wait_timeout_ms = SHORT_MS;
    tandem_cache *cache = open_cache(f), *callers[] = {cache, open_peer(f, cache)};
    test_call *stuck = start_stalled_load(f, cache, f->row);

    for (size_t i = 0; i < (f->redis ? 2 : 1); i++) {
        int64_t began_ms = now_ms();
        assert_int_equal(row_read(callers[i], f->row, NULL), 1);
        assert_true(now_ms() - began_ms >= SHORT_MS * 9 / 10);
        assert_int_equal(STAT(callers[i], wait_timeouts), 1);
        flush(callers[i]);
        assert_int_equal(STAT(callers[i], fills), 0);
    }
    assert_false(stuck->done);
}

static void after_max_load_a_stuck_load_no_longer_keeps_its_key_uncached(void **state) {
    fixture *f = *state;
    f->config.wait_timeout_ms = SHORT_MS;
    f->config.max_load_ms = 2L * SHORT_MS;
    tandem_cache *cache = open_cache(f);
    test_call *stuck = start_stalled_load(f, cache, f->row);
    f->row->version++;

    warm(cache, f->row);
    if (f->redis)
        assert_eventually(row_read(cache, f->row, FRESH) == 2 && version_in_redis(f, f->row) == 2);

    assert_int_equal(finish_load(stuck), 1);
    flush(cache);
    if (f->redis) assert_int_equal(version_in_redis(f, f->row), 2);
}

TEST_MAIN(TEST_BOTH(an_error_reaches_the_caller_and_is_not_cached),
          TEST_BOTH(a_loader_that_gives_no_value_is_an_error),
          TEST_BOTH(callers_that_were_waiting_get_the_loaders_error),
          TEST_BOTH(a_waiter_takes_over_from_a_loader_that_exits_its_thread),
          TEST_BOTH(a_waiter_takes_over_from_a_loader_that_is_cancelled),
          TEST(a_thread_that_exits_in_a_nested_loader_frees_both_leases),
          TEST_BOTH(cancelling_a_waiter_disturbs_no_other_caller),
          TEST(another_instance_loads_for_itself_when_the_load_fails),
          TEST(the_lease_of_a_killed_process_runs_out),
          TEST_BOTH(callers_give_up_on_a_stuck_load_at_wait_timeout),
          TEST_BOTH(after_max_load_a_stuck_load_no_longer_keeps_its_key_uncached))
