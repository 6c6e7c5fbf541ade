/* What one call, or its loader, may change about caching. */
#include "checks.h"

#define BYPASS OPTIONS(.bypass = true)
#define NO_STORE OPTIONS(.no_store = true)
#define SKIP_LOCAL OPTIONS(.skip_local = true)

static void bypass_neither_reads_nor_stores(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    f->row->version++;
    assert_read(cache, f->row, BYPASS, 2, TANDEM_FROM_LOADER);
    assert_int_equal(row_get(cache, f->row, BYPASS), READ_MISS);
    flush(cache);
    assert_int_equal(row_get(cache, f->row, NULL), 1);
    assert_int_equal(row_get(cache, f->row, FRESH), 1);
}

static void no_store_reads_the_cache_and_leaves_nothing_in_it(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    assert_read(cache, f->row, NO_STORE, 1, TANDEM_FROM_LOADER);
    flush(cache);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    warm(cache, f->row);
    assert_read(cache, f->row, NO_STORE, 1, TANDEM_FROM_LOCAL);
    assert_int_equal(row_read(open_peer(f, cache), f->row, NO_STORE), 1);
    assert_int_equal(f->row->loads, 2);
}

static void a_private_load_neither_waits_for_others_nor_holds_them_up(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_options *modes[] = {BYPASS, NO_STORE};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        test_row *row = database_insert(f->db, numbered("row", (int)i).data, BY_KEY);
        row->version = 99; /* not committed */
        gate_close(&row->gate, 2);
        test_call *private = start_read(f, cache, row, modes[i]);
        assert_eventually(row->gate.stopped == 1);
        row->version = 1;
        test_call *public = start_read(f, cache, row, NULL);
        assert_eventually(row->gate.stopped == 2);
        assert_int_equal(result_of(start_read(f, cache, row, modes[i])), 1);
        assert_int_equal(finish_load(private), 99);
        assert_int_equal(result_of(public), 1);
        assert_int_equal(row_get(cache, row, NULL), 1);
    }
}

static void a_set_that_may_not_store_still_invalidates(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_options *modes[] = {BYPASS, NO_STORE};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        put_text(cache, "key", "old", NULL);
        put_text(cache, "key", "new", modes[i]);
        assert_true(has_text(cache, "key", NULL, NULL));
    }
}

static void skip_local_uses_redis_alone(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    assert_read(cache, f->row, SKIP_LOCAL, 1, TANDEM_FROM_LOADER);
    flush(cache);
    assert_read(cache, f->row, SKIP_LOCAL, 1, TANDEM_FROM_REDIS);
    assert_int_equal(STAT(cache, local_entries), 0);
    warm(cache, f->row);
    assert_read(cache, f->row, SKIP_LOCAL, 1, TANDEM_FROM_REDIS);
}

static void without_redis_skip_local_caches_nothing(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, SKIP_LOCAL), 1);
    assert_read(cache, f->row, NULL, 1, TANDEM_FROM_LOADER);
    assert_int_equal(row_get(cache, f->row, SKIP_LOCAL), READ_MISS);
    assert_ok(row_set(cache, f->row, SKIP_LOCAL));
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
}

static void live_briefly(tandem_load *load, int version) {
    (void)version;
    assert_ok(tandem_load_set_ttl(load, 1));
}

static void live_long(tandem_load *load, int version) {
    (void)version;
    assert_ok(tandem_load_set_ttl(load, TANDEM_MAX_TIME_MS));
}

static void a_loader_may_shorten_its_values_life(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->on_load = live_briefly;
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    flush(cache);
    assert_eventually(row_get(cache, f->row, NULL) == READ_MISS);
}

static void a_loader_may_lengthen_its_values_life(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->on_load = live_long;
    load_and_expire(cache, f->row);
    assert_int_equal(row_get(cache, f->row, NULL), 1);
    assert_int_equal(row_get(cache, f->row, FRESH), 1);
    if (f->redis) assert_true(server_run(f->redis, "PTTL shop:@t:%s", f->row->group) > NEVER_MS);
}

static void give_bad_ttls(tandem_load *load, int version) {
    (void)version;
    assert_error(tandem_load_set_ttl(load, 0), TANDEM_INVALID, "ttl_ms");
    assert_error(tandem_load_set_ttl(load, TANDEM_MAX_TIME_MS + 1), TANDEM_INVALID, "ttl_ms");
}

static void a_value_with_a_bad_ttl_is_returned_but_not_cached(void **state) {
    fixture *f = *state;
    f->row->on_load = give_bad_ttls;
    assert_not_cached(open_cache(f), f->row);
    assert_error(tandem_load_set_ttl(NULL, 1), TANDEM_INVALID, "load");
}

static void decline_if_uncommitted(tandem_load *load, int version) {
    if (version == 99) tandem_load_decline(load);
}

static void a_declined_value_reaches_no_one_else(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->on_load = decline_if_uncommitted;
    f->row->version = 99;
    test_call *private = start_stalled_load(f, cache, f->row);
    f->row->version = 1;
    test_call *joiner = start_waiting_read(f, cache, f->row);
    test_call *remote = start_waiting_read(f, open_peer(f, cache), f->row);
    assert_int_equal(finish_load(private), 99);
    assert_int_equal(result_of(joiner), 1);
    assert_int_equal(result_of(remote), 1);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_int_equal(STAT(cache, uncacheable), 1);
}

static void after_a_loader_gives_up_as_cancelled_one_joiner_loads(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->version = -TANDEM_CANCELLED; /* the loader returns that status */
    test_call *leader = start_stalled_load(f, cache, f->row);
    f->row->version = 1;
    test_call *first = start_waiting_read(f, cache, f->row);
    test_call *second = start_waiting_read(f, cache, f->row);
    assert_int_equal(finish_load(leader), -TANDEM_CANCELLED);
    assert_int_equal(result_of(first), 1);
    assert_int_equal(result_of(second), 1);
    assert_int_equal(f->row->loads, 2);
}

static void what_is_built_on_a_declined_value_is_declined_too(void **state) {
    fixture *f = *state;
    test_row *page = database_insert(f->db, "page", BY_KEY);
    page->source = f->row;
    f->row->on_load = decline_if_uncommitted;
    f->row->version = 99;
    assert_not_cached(open_cache(f), page);
}

TEST_MAIN(TEST_ALL(bypass_neither_reads_nor_stores),
          TEST_ALL(no_store_reads_the_cache_and_leaves_nothing_in_it),
          TEST_BOTH(a_private_load_neither_waits_for_others_nor_holds_them_up),
          TEST_BOTH(a_set_that_may_not_store_still_invalidates), TEST(skip_local_uses_redis_alone),
          TEST_CLUSTER(skip_local_uses_redis_alone),
          TEST_LOCAL(without_redis_skip_local_caches_nothing),
          TEST_ALL(a_loader_may_shorten_its_values_life),
          TEST_BOTH_IN(a_loader_may_lengthen_its_values_life, BY_TAG),
          TEST_IN(a_loader_may_lengthen_its_values_life, BY_LATE_TAG),
          TEST_BOTH(a_value_with_a_bad_ttl_is_returned_but_not_cached),
          TEST_ALL(a_declined_value_reaches_no_one_else),
          TEST_BOTH(after_a_loader_gives_up_as_cancelled_one_joiner_loads),
          TEST_BOTH(what_is_built_on_a_declined_value_is_declined_too))
