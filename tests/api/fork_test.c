/* A forked child goes on using its parent's handles, as the workers of a preloading server do. */
#include "checks.h"

enum { WORKERS = 3 };

static tandem_cache *open_parent(fixture *f) {
    if (UNDER_TSAN) skip(); /* it does not support new threads in the child of a threaded process */
    return open_cache(f);
}

static tandem_cache *inherited(fixture *f) { return f->handles[0]; }

static void serve_until_a_sibling_writes(fixture *f) {
    warm(inherited(f), f->row);
    gate_pass(f->gate);
    assert_eventually(row_read(inherited(f), f->row, NULL) == 2);
    assert_ok(tandem_close(inherited(f)));
}

static void write_the_row(fixture *f) {
    assert_ok(row_update(inherited(f), f->row));
    assert_int_equal(row_read(inherited(f), f->row, NULL), 2);
    flush(inherited(f));
}

static void workers_and_their_parent_hear_a_siblings_invalidation(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_parent(f);
    warm(cache, f->row);
    pid_t workers[WORKERS];
    gate_close(f->gate, WORKERS);
    for (int i = 0; i < WORKERS; i++) workers[i] = start_child(f, serve_until_a_sibling_writes);
    assert_eventually(f->gate->stopped == WORKERS);
    assert_eventually(server_run(f->redis, "PUBLISH shop:@bus:0 1k:other") == WORKERS + 1);

    assert_int_equal(status_of_child(f, start_child(f, write_the_row)), 0);
    gate_open(f->gate);
    for (int i = 0; i < WORKERS; i++) assert_int_equal(status_of_child(f, workers[i]), 0);
    assert_eventually(row_read(cache, f->row, NULL) == 2);
    assert_true(caching_works(f, cache));
    assert_int_equal(STAT(cache, sessions), 1);
    assert_int_equal(STAT(cache, redis_errors), 0);
}

static void read_only_after_the_write(fixture *f) {
    gate_pass(f->gate);
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(inherited(f), f->row, NULL), 2);
    assert_eventually(STAT(inherited(f), subscribed));
}

static void a_worker_trusts_what_it_inherited_only_for_max_staleness(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *cache = open_parent(f);
    warm(cache, f->row);
    gate_close(f->gate, 1);
    pid_t worker = start_child(f, read_only_after_the_write);
    assert_ok(row_update(cache, f->row));
    gate_open(f->gate);
    assert_int_equal(status_of_child(f, worker), 0);
}

static void store_the_row(fixture *f) { warm(inherited(f), f->row); }

static void store_a_neighbour(fixture *f) {
    gate_pass(f->gate);
    test_row *neighbour = database_insert(f->db, "user:2", BY_TAG);
    FORMAT(neighbour->group, "%s", f->row->group);
    warm(inherited(f), neighbour);
}

/* Both start from one state and do the same, so a shared generator would give the same tokens. */
static void siblings_do_not_repeat_each_others_tokens(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_parent(f);
    gate_close(f->gate, 1);
    pid_t later = start_child(f, store_a_neighbour);
    assert_int_equal(status_of_child(f, start_child(f, store_the_row)), 0);
    assert_ok(row_update(cache, f->row));

    gate_open(f->gate);
    assert_int_equal(status_of_child(f, later), 0);
    assert_int_equal(version_in_redis(f, f->row), READ_MISS);
}

static void read_the_row(fixture *f) { assert_int_equal(row_read(inherited(f), f->row, NULL), 1); }

static void a_child_does_not_wait_for_a_thread_that_it_did_not_inherit(void **state) {
    fixture *f = *state;
    test_call *slow = start_stalled_load(f, open_parent(f), f->row);
    pid_t child = start_child(f, read_the_row);
    assert_int_equal(finish_load(slow), 1);
    assert_int_equal(status_of_child(f, child), 0);
    assert_int_equal(f->row->loads, f->redis ? 1 : 2);
}

static void wait_for_the_sweep(fixture *f) {
    put_text(inherited(f), "brief", "value", OPTIONS(.ttl_ms = SHORT_MS));
    assert_eventually(STAT(inherited(f), local_entries) == 0);
}

static void a_child_reclaims_its_own_expired_entries(void **state) {
    fixture *f = *state;
    open_parent(f);
    assert_int_equal(status_of_child(f, start_child(f, wait_for_the_sweep)), 0);
}

static void close_unused(fixture *f) { assert_ok(tandem_close(inherited(f))); }

static void a_child_that_only_closes_leaves_its_parent_connected(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_parent(f);
    warm(cache, f->row);
    assert_int_equal(status_of_child(f, start_child(f, close_unused)), 0);
    update_elsewhere(f, f->row);
    await_announcements(cache, 1);
    assert_int_equal(STAT(cache, sessions), 1);
}

static void fork_again(fixture *f) {
    warm(inherited(f), f->row);
    assert_int_equal(status_of_child(f, start_child(f, write_the_row)), 0);
    assert_eventually(row_read(inherited(f), f->row, NULL) == 2);
}

static void a_child_may_fork_in_its_turn(void **state) {
    fixture *f = *state;
    open_parent(f);
    assert_int_equal(status_of_child(f, start_child(f, fork_again)), 0);
}

TEST_MAIN(TEST_IN(workers_and_their_parent_hear_a_siblings_invalidation, BY_KEY),
          TEST_IN(workers_and_their_parent_hear_a_siblings_invalidation, BY_LATE_TAG),
          TEST(a_worker_trusts_what_it_inherited_only_for_max_staleness),
          TEST_IN(siblings_do_not_repeat_each_others_tokens, BY_TAG),
          TEST_BOTH(a_child_does_not_wait_for_a_thread_that_it_did_not_inherit),
          TEST_ALONE(a_child_reclaims_its_own_expired_entries),
          TEST(a_child_that_only_closes_leaves_its_parent_connected),
          TEST(a_child_may_fork_in_its_turn))
