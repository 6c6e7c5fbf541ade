/* Building, reading and adding. filter_faults_test.c has what Redis may do meanwhile. */
#include "async_rig.h"
#include "batch_rig.h"
#include "filter_rig.h"

#include <math.h>

#define NEW tandem_str("new")

static void it_lets_through_every_row_and_about_its_error_rate_of_the_rest(void **state) {
    enum { COUNT = 2000, TRIES = 20000 };
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH rows = batch_of("id", 0, COUNT - 1), absent = batch_of("absent", 1, TRIES);
    static const double rates[] = {0.3, 0.05, 0.01};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        SHIELD s = open_shield(open_view(f, cache, numbered("table", (int)i)));
        assert_ok(tandem_build_publish(begin_sized(s, COUNT, COUNT, rates[i]), NEVER_MS));
        assert_true(tandem_filter_ready(s.filter));
        assert_batch_gets(s.cache, &rows, OPTIONS(.filter = s.filter), TANDEM_MISS);
        assert_ok(batch_get(s.cache, &absent, OPTIONS(.filter = s.filter)));
        size_t expected = (size_t)(rates[i] * (double)absent.count);
        assert_in_range(batch_count(&absent, TANDEM_MISS), expected * 3 / 4, expected * 5 / 4);
    }
}

static void every_kind_of_read_is_denied_without_redis_or_the_loader(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f));
    build_filter(s);
    if (f->redis) server_freeze(f->redis);
    tandem_options *options = OPTIONS(.filter = s.filter);
    assert_int_equal(row_read(s.cache, f->row, options), READ_NOT_FOUND);
    BATCH b = batch_of("absent", 1, 10);
    assert_batch(batch_read(s.cache, &b, options), &b, TANDEM_NOT_FOUND);
    tandem_load *load;
    assert_status(tandem_reserve(s.cache, NEW, options, &f->value, &load), TANDEM_NOT_FOUND);
    ASYNC *async = open_async(s.cache);
    assert_status(tandem_async_get_or_load(async, s.cache, NEW, options, &f->value, NULL, NULL),
                  TANDEM_NOT_FOUND);
    assert_status(tandem_peek(s.cache, NEW, options, &f->value), TANDEM_NOT_FOUND);
    assert_int_equal(STAT(s.cache, filtered), 14);
    assert_int_equal(STAT(s.cache, loads), 0);
    if (f->redis) server_thaw(f->redis);
    assert_int_equal(row_read(s.cache, f->row, NULL), 1);
}

static void it_denies_nothing_until_it_is_published_or_after_it_expires(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f)), peer = open_shield(open_peer(f, s.cache));
    tandem_build *build = begin_build(s);
    assert_false(tandem_filter_ready(s.filter) || denies(s, NEW) || denies(peer, NEW));
    tandem_build_abandon(build);
    assert_false(denies(s, NEW));
    build_filter(s);
    await_shielding(peer);
    assert_ok(tandem_build_publish(begin_build(s), 50));
    sleep_ms(50);
    assert_false(tandem_filter_ready(s.filter) || denies(s, NEW));
    assert_eventually(!denies(peer, NEW));
}

static void an_added_row_is_seen_at_once_here_and_soon_everywhere(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f)), peer = open_shield(open_peer(f, s.cache));
    f->row->version = 0;
    assert_int_equal(row_read(s.cache, f->row, NULL), READ_NOT_FOUND);
    build_filter(s);
    await_shielding(peer);
    f->row->version = 1;
    assert_ok(add_row(s.cache, tandem_str(f->row->key)));
    assert_int_equal(row_read(s.cache, f->row, OPTIONS(.filter = s.filter)), 1);
    assert_eventually(row_read(peer.cache, f->row, OPTIONS(.filter = peer.filter)) == 1);

    BATCH b = batch_of("more", 0, 199);
    assert_ok(tandem_filter_add(open_peer(f, s.cache), b.keys, b.count));
    SHIELD newcomer = open_shield(open_peer(f, s.cache));
    assert_true(denies(newcomer, NEW));
    assert_int_equal(count_denied(newcomer, "more", 200), 0);
    assert_eventually(count_denied(peer, "more", 200) == 0);
}

static void an_event_loop_adds_a_row_as_a_target(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    SHIELD s = open_shield(open_view(f, cache, tandem_str("users")));
    build_filter(s);
    ASYNC *async = open_async(cache);
    tandem_target target = {TANDEM_TARGET_NEW_KEY, NEW, .within = s.cache};
    assert_status(tandem_async_invalidate(async, cache, &target, 1, NULL, NULL), TANDEM_PENDING);
    next_result(async, TANDEM_OK);
    assert_ok(target.status);
    assert_false(denies(s, NEW));
}

static void a_rebuild_takes_the_rows_added_meanwhile_and_drops_deleted_ones(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f)), peer = open_shield(open_peer(f, s.cache));
    build_filter(s);
    assert_ok(add_row(s.cache, tandem_str("deleted")));
    tandem_build *slow = begin_sized(s, ROWS, 20000, 0.0001);
    assert_ok(add_row(peer.cache, numbered("during", 0)));
    tandem_build *quick = begin_build(peer);
    assert_ok(tandem_build_put(quick, numbered("during", 0)));
    assert_ok(add_row(open_peer(f, s.cache), numbered("during", 1)));
    await_shielding(s);
    assert_ok(tandem_build_publish(quick, NEVER_MS));
    assert_int_equal(count_denied(peer, "during", 2), 0);
    assert_ok(add_row(peer.cache, numbered("during", 2)));
    assert_ok(tandem_build_publish(slow, NEVER_MS));
    assert_int_equal(count_denied(s, "during", 3), 0);
    assert_eventually(denies(peer, tandem_str("deleted")));
    assert_int_equal(count_denied(peer, "during", 3), 0);
}

typedef struct inserter {
    shield s;
    atomic_int rows, wrongly_denied;
    atomic_bool stop;
} inserter;

static void *insert_rows(void *argument) {
    inserter *work = argument;
    while (!work->stop) {
        int row = work->rows++;
        REQUIRE(add_row(work->s.cache, numbered("id", row)) == TANDEM_OK);
        work->wrongly_denied += denies(work->s, numbered("id", row));
        work->wrongly_denied += denies(work->s, numbered("id", row - row % 16));
        if (row % 16 == 0) sleep_ms(1);
    }
    return NULL;
}

static void no_row_is_denied_while_builds_race_with_inserts(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f)), peer = open_shield(open_peer(f, s.cache));
    static inserter work;
    work = (inserter){.s = peer};
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, insert_rows, &work) == 0);
    for (int round = 0; round < 20; round++) {
        tandem_build *build = begin_sized(s, 0, 100000, 0.01);
        int rows = work.rows;
        for (int i = 0; i < rows; i++) tandem_build_put(build, numbered("id", i));
        assert_eventually(work.rows > rows + 20);
        assert_ok(tandem_build_publish(build, NEVER_MS));
    }
    work.stop = true;
    REQUIRE(pthread_join(thread, NULL) == 0);
    assert_int_equal(work.wrongly_denied, 0);
    await_shielding(peer);
    assert_int_equal(count_denied(peer, "id", work.rows), 0);
    assert_eventually(count_denied(s, "id", work.rows) == 0);
}

static tandem_status load_from_row(tandem_load *load, void *context) {
    const shield *s = context;
    tandem_buffer value = {0};
    tandem_status status = tandem_get_or_load(s->cache, NEW, OPTIONS(.filter = s->filter),
                                              load_bytes, &(tandem_bytes){"", 0}, &value);
    tandem_buffer_free(&value);
    return tandem_load_set_value(load, tandem_str(tandem_status_text(status)));
}

static void a_value_built_on_a_denial_dies_when_the_row_is_added(void **state) {
    fixture *f = *state;
    SHIELD s = open_shield(open_cache(f));
    build_filter(s);
    assert_ok(tandem_get_or_load(s.cache, tandem_str("page"), NULL, load_from_row, &s, &f->value));
    flush(s.cache);
    assert_true(has_text(s.cache, "page", f->value.data, NULL));
    assert_ok(add_row(s.cache, NEW));
    assert_true(has_text(s.cache, "page", NULL, NULL));
}

static void each_namespace_has_its_own_and_a_clear_ends_them_all(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    SHIELD users = open_shield(open_view(f, cache, tandem_str("users"))), root = open_shield(cache);
    build_filter(users);
    assert_false(denies(root, NEW));
    assert_ok(add_row(cache, NEW));
    assert_true(denies(users, NEW));
    assert_error(tandem_get(cache, NEW, OPTIONS(.filter = users.filter), &f->value), TANDEM_INVALID,
                 "namespace");
    assert_ok(tandem_clear(cache));
    assert_false(tandem_filter_ready(users.filter) || denies(users, NEW));
    build_filter(users);
    await_shielding(users);
}

static void bad_arguments_are_refused_and_spoil_a_build(void **state) {
    SHIELD s = open_shield(open_cache(*state));
    tandem_build *build;
    static const double rates[] = {0, 1, -1, NAN};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        assert_error(tandem_build_begin(s.filter, 1, rates[i], &build), TANDEM_INVALID, "rate");
    assert_error(tandem_build_begin(s.filter, -1, 0.01, &build), TANDEM_INVALID, "capacity");
    assert_status(tandem_build_begin(s.filter, INT64_MAX, 0.01, &build), TANDEM_LIMIT);
    assert_null(build);
    assert_error(tandem_build_publish(begin_build(s), 0), TANDEM_INVALID, "ttl_ms");
    build = begin_build(s);
    assert_status(tandem_build_put(build, filler(TANDEM_MAX_KEY_SIZE + 1)), TANDEM_LIMIT);
    assert_status(tandem_build_publish(build, NEVER_MS), TANDEM_INVALID);
    assert_false(tandem_filter_ready(s.filter));

    assert_ok(tandem_build_publish(begin_sized(s, 0, 0, 0.01), NEVER_MS));
    assert_true(denies(s, NEW));
    tandem_bytes keys[] = {filler(TANDEM_MAX_KEY_SIZE + 1), NEW};
    assert_status(tandem_filter_add(s.cache, keys, 2), TANDEM_LIMIT);
    assert_false(denies(s, NEW));
}

static void a_build_outlives_its_filter_and_its_cache(void **state) {
    fixture *f = *state;
    shield s = open_shield(open_cache(f));
    tandem_build *build = begin_build(s);
    assert_ok(close_cache(f, s.cache));
    close_shield(&s);
    assert_ok(tandem_build_publish(build, NEVER_MS));
    SHIELD newcomer = open_shield(open_cache(f));
    assert_true(tandem_filter_ready(newcomer.filter));
}

static shield parents;

static void go_on_with_the_parents_filter(fixture *f) {
    sleep_ms(f->config.max_staleness_ms);
    assert_eventually(tandem_filter_ready(parents.filter));
    await_shielding(parents);
    assert_ok(add_row(parents.cache, NEW));
    assert_false(denies(parents, NEW));
}

static void a_child_goes_on_with_its_parents_filter(void **state) {
    fixture *f = *state;
    if (UNDER_TSAN) skip();
    f->config.max_staleness_ms = SHORT_MS;
    SHIELD s = parents = open_shield(open_cache(f));
    build_filter(s);
    assert_int_equal(status_of_child(f, start_child(f, go_on_with_the_parents_filter)), 0);
}

TEST_MAIN(TEST_BOTH(it_lets_through_every_row_and_about_its_error_rate_of_the_rest),
          TEST_BOTH(every_kind_of_read_is_denied_without_redis_or_the_loader),
          TEST_BOTH(it_denies_nothing_until_it_is_published_or_after_it_expires),
          TEST_BOTH(an_added_row_is_seen_at_once_here_and_soon_everywhere),
          TEST_BOTH(an_event_loop_adds_a_row_as_a_target),
          TEST_BOTH(a_rebuild_takes_the_rows_added_meanwhile_and_drops_deleted_ones),
          TEST_BOTH(no_row_is_denied_while_builds_race_with_inserts),
          TEST_BOTH(a_value_built_on_a_denial_dies_when_the_row_is_added),
          TEST_BOTH(each_namespace_has_its_own_and_a_clear_ends_them_all),
          TEST_BOTH(bad_arguments_are_refused_and_spoil_a_build),
          TEST(a_build_outlives_its_filter_and_its_cache),
          TEST(a_child_goes_on_with_its_parents_filter),
          TEST_ALONE(a_child_goes_on_with_its_parents_filter))
