/* Batches that meet each other, single reads and invalidations. */
#include "batch_rig.h"

typedef struct runner {
    batch b;
    tandem_cache *cache;
    pthread_t thread;
    tandem_status status;
    atomic_bool done;
} runner;

static void *run(void *argument) {
    runner *r = argument;
    r->status = batch_read(r->cache, &r->b, NULL);
    r->done = true;
    return NULL;
}

static runner *start(tandem_cache *cache, batch b, test_gate *gate) {
    runner *r = allocate(sizeof *r);
    *r = (runner){.b = b, .cache = cache};
    r->b.gate = gate;
    REQUIRE(pthread_create(&r->thread, NULL, run, r) == 0);
    return r;
}

static runner *start_stalled(fixture *f, tandem_cache *cache, batch b) {
    gate_close(f->gate, 1);
    runner *r = start(cache, b, f->gate);
    assert_eventually(f->gate->stopped == 1);
    return r;
}

/* Waits for it, checks that every key has its value, and says how many it loaded. */
static int finish(runner *r) {
    assert_eventually(r->done);
    REQUIRE(pthread_join(r->thread, NULL) == 0);
    assert_ok(r->status);
    assert_int_equal(batch_count(&r->b, TANDEM_OK), r->b.count);
    int loaded = r->b.loaded;
    batch_free(&r->b);
    free(r);
    return loaded;
}

static void a_batch_loads_its_own_keys_before_it_waits_for_the_others(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    runner *first = start_stalled(f, cache, batch_of("id", 0, 19));
    runner *second = start(open_peer(f, cache), batch_of("id", 29, 10), NULL);
    assert_eventually(second->b.calls == 1);
    gate_open(f->gate);
    assert_int_equal(finish(first), 20);
    assert_int_equal(finish(second), 10);
}

static void batches_in_opposite_orders_load_each_key_once(void **state) {
    fixture *f = *state;
    tandem_cache *caches[2] = {open_cache(f)};
    caches[1] = open_peer(f, caches[0]);
    for (int round = 0; round < SCALED(20); round++) {
        int low = round * 100, high = low + 99, loaded = 0;
        runner *runners[6];
        for (size_t i = 0; i < COUNT_OF(runners); i++)
            runners[i] = start(caches[i / 3],
                               i % 2 ? batch_of("id", low, high) : batch_of("id", high, low), NULL);
        for (size_t i = 0; i < COUNT_OF(runners); i++) loaded += finish(runners[i]);
        assert_int_equal(loaded, 100);
    }
}

static void the_keys_of_a_cancelled_thread_are_loaded_by_those_who_waited(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    runner *first = start_stalled(f, cache, batch_of("id", 0, 19));
    runner *second = start(cache, batch_of("id", 29, 10), NULL);
    assert_eventually(second->b.calls == 1);
    REQUIRE(pthread_cancel(first->thread) == 0 && pthread_join(first->thread, NULL) == 0);
    batch_free(&first->b);
    free(first);
    assert_int_equal(finish(second), 20);
}

static void a_key_invalidated_during_the_load_is_the_only_one_not_cached(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    runner *stalled = start_stalled(f, cache, batch_of("id", 0, 9));
    assert_ok(tandem_invalidate(cache, tandem_str("id:4")));
    gate_open(f->gate);
    finish(stalled);
    flush(cache);
    BATCH b = batch_of("id", 0, 9);
    for (int fresh = 0; fresh < 2; fresh++) {
        assert_ok(batch_get(cache, &b, OPTIONS(.fresh = fresh)));
        assert_int_equal(batch_count(&b, TANDEM_OK), 9);
        assert_int_equal(b.statuses[4], TANDEM_MISS);
    }
}

static void a_batch_stops_waiting_at_its_timeout(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    runner *stalled = start_stalled(f, cache, batch_of("id", 0, 9));
    BATCH b = batch_of("id", 5, 14);
    assert_batch_reads(open_peer(f, cache), &b, OPTIONS(.wait_timeout_ms = 50));
    assert_int_equal(b.loaded, 10);
    gate_open(f->gate);
    finish(stalled);
}

static bool has_loaded(void *context) { return ((batch *)context)->calls > 0; }

static void an_interrupted_batch_keeps_what_it_has(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    runner *stalled = start_stalled(f, cache, batch_of("id", 0, 9));
    BATCH b = batch_of("id", 5, 14);
    assert_status(batch_read(open_peer(f, cache), &b, OPTIONS(.interrupted = has_loaded)),
                  TANDEM_CANCELLED);
    assert_int_equal(batch_count(&b, TANDEM_OK), 5);
    assert_int_equal(batch_count(&b, TANDEM_CANCELLED), 5);
    gate_open(f->gate);
    finish(stalled);
}

static void a_batch_takes_one_turn_to_load(void **state) {
    fixture *f = *state;
    f->config.max_concurrent_loads = 1;
    tandem_cache *cache = open_cache(f);
    runner *stalled = start_stalled(f, cache, batch_of("id", 0, 9));
    BATCH b = batch_of("id", 10, 19);
    assert_status(batch_read(cache, &b, OPTIONS(.wait_timeout_ms = 20)), TANDEM_OVERLOADED);
    assert_int_equal(batch_count(&b, TANDEM_OVERLOADED), 10);
    flush(cache); /* frees their leases */
    runner *queued = start(cache, batch_of("id", 5, 19), NULL);
    assert_eventually(STAT(cache, misses) == 30); /* it waits for a turn, and for five keys */
    gate_open(f->gate);
    assert_int_equal(finish(stalled) + finish(queued), 20);
}

TEST_MAIN(TEST_BOTH(a_batch_loads_its_own_keys_before_it_waits_for_the_others),
          TEST_BOTH(batches_in_opposite_orders_load_each_key_once),
          TEST_BOTH(the_keys_of_a_cancelled_thread_are_loaded_by_those_who_waited),
          TEST_BOTH(a_key_invalidated_during_the_load_is_the_only_one_not_cached),
          TEST_BOTH(a_batch_stops_waiting_at_its_timeout),
          TEST_BOTH(an_interrupted_batch_keeps_what_it_has),
          TEST_BOTH(a_batch_takes_one_turn_to_load))
