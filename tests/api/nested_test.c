/* Loaders that read the cache: the outer value dies with the inner one, and cycles end. */
#include "checks.h"

static test_row *derive(fixture *f, const char *key, test_row *source) {
    test_row *row = database_insert(f->db, key, BY_KEY);
    row->source = source;
    return row;
}

static void assert_page_dies_with_the_row(fixture *f, tandem_cache *cache, test_row *page) {
    tandem_cache *peer = open_peer(f, cache);
    warm(cache, page);
    int page_loads = page->loads;
    warm(peer, page);
    assert_int_equal(page->loads, page_loads);

    assert_ok(row_update(cache, f->row));
    assert_int_equal(row_get(cache, page, NULL), READ_MISS);
    if (f->redis) await_announcements(peer, 1);
    assert_int_equal(row_read(peer, page, NULL), 2);
}

static void a_value_dies_with_one_that_its_loader_loaded(void **state) {
    fixture *f = *state;
    assert_page_dies_with_the_row(f, open_cache(f), derive(f, "page", f->row));
}

static void a_value_dies_with_one_that_its_loader_found_cached(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    assert_page_dies_with_the_row(f, cache, derive(f, "page", f->row));
}

static void a_value_dies_with_one_that_it_depends_on_through_a_cached_third(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_row *section = derive(f, "section", f->row);
    warm(cache, section);
    assert_page_dies_with_the_row(f, cache, derive(f, "page", section));
}

static void a_value_built_on_not_found_dies_when_the_row_appears(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_row *page = derive(f, "page", f->row);
    f->row->version = 0;
    assert_int_equal(row_read(cache, page, NULL), READ_NOT_FOUND);
    flush(cache);
    assert_ok(row_update(cache, f->row));
    assert_int_equal(row_read(cache, page, NULL), 1);
}

static void invalidating_the_outer_value_spares_the_inner(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_row *page = derive(f, "page", f->row);
    warm(cache, page);
    assert_ok(row_invalidate(cache, page));
    assert_int_equal(row_read(cache, page, NULL), 1);
    assert_int_equal(page->loads, 2);
    assert_int_equal(f->row->loads, 1);
}

static void a_loader_is_not_given_a_dead_value_from_l1(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    warm(cache, f->row);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);
    assert_int_equal(row_read(cache, derive(f, "page", f->row), NULL), 2);
}

static void a_value_whose_source_dies_while_it_loads_is_not_kept(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_row *page = derive(f, "page", f->row);
    test_call *slow = start_stalled_load(f, cache, page);
    assert_ok(row_update(open_peer(f, cache), f->row));
    if (f->redis) await_announcements(cache, 1);

    assert_int_equal(finish_load(slow), 1);
    flush(cache);
    if (f->redis) assert_redis_has_no_dead_value(f, page);
    assert_int_equal(row_read(cache, page, NULL), 2);
}

static void loaders_nest_up_to_the_limit(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_row *top = f->row;
    for (int depth = 1; depth < TANDEM_MAX_DEPTH; depth++)
        top = derive(f, numbered("level", depth).data, top);
    assert_int_equal(row_read(cache, derive(f, "too deep", top), NULL), READ_LIMIT);
    assert_non_null(strstr(tandem_last_error(), "32"));
    assert_page_dies_with_the_row(f, cache, top);
}

static void a_loader_that_asks_for_its_own_key_gets_an_error(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->source = f->row;
    assert_int_equal(row_read(cache, f->row, NULL), READ_CYCLE);
    f->row->source = derive(f, "go-between", f->row);
    assert_int_equal(row_read(cache, f->row, NULL), READ_CYCLE);
    assert_int_equal(f->row->loads, 2);

    f->row->source = NULL;
    assert_int_equal(row_read(cache, f->row, NULL), 1);
}

static void a_loader_may_read_its_own_key_in_another_namespace(void **state) {
    fixture *f = *state;
    f->row->source = database_insert(f->db, f->row->key, BY_NAMESPACE);
    assert_int_equal(row_read(open_cache(f), f->row, NULL), 1);
}

typedef struct rival {
    tandem_cache *cache;
    const char *key, *wanted;
    pthread_barrier_t *both_loading;
    tandem_status status;
} rival;

static tandem_status load_the_rivals_key(tandem_load *load, void *context) {
    const rival *r = context;
    tandem_bytes value = tandem_str("value");
    tandem_buffer found = {0};
    pthread_barrier_wait(r->both_loading);
    tandem_status status =
        tandem_get_or_load(r->cache, tandem_str(r->wanted), NULL, load_bytes, &value, &found);
    tandem_buffer_free(&found);
    return status == TANDEM_OK ? tandem_load_set_value(load, value) : status;
}

static void *read_as_rival(void *argument) {
    rival *r = argument;
    tandem_buffer found = {0};
    r->status =
        tandem_get_or_load(r->cache, tandem_str(r->key), NULL, load_the_rivals_key, r, &found);
    tandem_buffer_free(&found);
    return NULL;
}

static void loaders_that_ask_for_each_others_key_do_not_deadlock(void **state) {
    fixture *f = *state;
    f->config.wait_timeout_ms = SHORT_MS;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    tandem_cache *cache = open_cache(f), *others[] = {cache, open_peer(f, cache)};
    for (size_t i = 0; i < (f->redis ? 2 : 1); i++) {
        rival a = {cache, i ? "a" : "c", i ? "b" : "d", &barrier, TANDEM_MISS};
        rival b = {others[i], a.wanted, a.key, &barrier, TANDEM_MISS};
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, read_as_rival, &a) == 0);
        read_as_rival(&b);
        pthread_join(thread, NULL);
        assert_true(a.status == TANDEM_OK || a.status == TANDEM_CYCLE);
        assert_true(b.status == TANDEM_OK || b.status == TANDEM_CYCLE);
    }
    pthread_barrier_destroy(&barrier);
}

static tandem_status load_what_get_finds(tandem_load *load, void *cache) {
    bool found = has_text(cache, "price", "9", NULL);
    return tandem_load_set_value(load, tandem_str(found ? "priced" : "unpriced"));
}

static void a_value_depends_on_a_plain_get_in_its_loader_even_one_that_missed(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_bytes page = tandem_str("page");
    for (int round = 0; round < 3; round++) {
        assert_ok(tandem_get_or_load(cache, page, NULL, load_what_get_finds, cache, &f->value));
        assert_string_equal(f->value.data, round == 1 ? "priced" : "unpriced");
        flush(cache);
        put_text(cache, "price", round == 0 ? "9" : "", NULL);
    }
}

TEST_MAIN(TEST_BOTH_SCOPES(a_value_dies_with_one_that_its_loader_loaded),
          TEST_BOTH_SCOPES(a_value_dies_with_one_that_its_loader_found_cached),
          TEST_BOTH_SCOPES(a_value_dies_with_one_that_it_depends_on_through_a_cached_third),
          TEST_BOTH(a_value_built_on_not_found_dies_when_the_row_appears),
          TEST_BOTH(invalidating_the_outer_value_spares_the_inner),
          TEST_SCOPES(a_loader_is_not_given_a_dead_value_from_l1),
          TEST_BOTH_SCOPES(a_value_whose_source_dies_while_it_loads_is_not_kept),
          TEST_BOTH(loaders_nest_up_to_the_limit),
          TEST_BOTH(a_loader_that_asks_for_its_own_key_gets_an_error),
          TEST_BOTH(a_loader_may_read_its_own_key_in_another_namespace),
          TEST_BOTH(loaders_that_ask_for_each_others_key_do_not_deadlock),
          TEST_BOTH(a_value_depends_on_a_plain_get_in_its_loader_even_one_that_missed))
