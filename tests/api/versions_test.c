/* Row versions: an older one is never stored over a newer, and a read may demand one. */
#include "checks.h"

enum { READ_OUTDATED = -TANDEM_OUTDATED };

#define AT_LEAST(number) OPTIONS(.min_version = (number))

static tandem_cache *open_versioned(fixture *f) {
    f->row->on_load = state_version;
    return open_cache(f);
}

static tandem_status set_version(tandem_cache *cache, int64_t version) {
    return tandem_set(cache, tandem_str("key"), tandem_str("value"),
                      OPTIONS(.version = version, .has_version = true));
}

/* TANDEM_NONE after a miss. */
static int64_t version_of_key(tandem_cache *cache) {
    tandem_info info;
    has_text(cache, "key", "value", OPTIONS(.fresh = true, .info = &info));
    return info.version;
}

static void a_row_older_than_its_invalidation_is_returned_but_not_cached(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_versioned(f), *reader = open_peer(f, writer);
    assert_ok(row_invalidate_with(writer, f->row, OPTIONS(.version = 10)));
    f->row->version = 9; /* on a replica that lags */
    assert_not_cached(reader, f->row);
    assert_int_equal(STAT(reader, uncacheable), 2);
    assert_not_cached(writer, f->row);
    f->row->version = 10;
    warm(reader, f->row);
    assert_int_equal(row_get(writer, f->row, NULL), 10);
}

static void a_version_that_a_loader_stated_outlives_an_invalidation(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_versioned(f);
    f->row->version = 5;
    warm(cache, f->row);
    assert_ok(row_invalidate(cache, f->row));
    f->row->version = 4;
    assert_not_cached(open_peer(f, cache), f->row);
}

static void a_version_binds_its_own_key_only(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *view = open_view(f, cache, tandem_str("view"));
    assert_ok(set_version(cache, 5));
    assert_ok(set_version(view, 4));
    assert_int_equal(version_of_key(view), 4);
}

static void a_version_is_forgotten_after_the_ttl(void **state) {
    fixture *f = *state;
    f->config.ttl_ms = SHORT_MS;
    tandem_cache *cache = open_versioned(f);
    assert_ok(row_invalidate_with(cache, f->row, OPTIONS(.version = 10)));
    warm(cache, f->row);
}

static void a_late_set_of_an_older_version_leaves_the_newer(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    /* The last two are the same as doubles, which are all that Lua has. */
    const int64_t versions[] = {0, 1, 9, 10, INT64_MAX - 1, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        assert_ok(set_version(cache, versions[i]));
        if (i) assert_ok(set_version(peer, versions[i - 1]));
        assert_int_equal(version_of_key(cache), versions[i]);
    }
}

static void a_set_of_the_same_version_or_of_none_is_stored(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    assert_ok(set_version(cache, 5));
    put_text(cache, "key", "same", OPTIONS(.version = 5));
    assert_true(has_text(cache, "key", "same", NULL));
    put_text(cache, "key", "none", NULL);
    assert_true(has_text(cache, "key", "none", NULL));
    assert_ok(set_version(cache, 4));
    assert_true(has_text(cache, "key", NULL, NULL));
}

typedef struct racer {
    tandem_cache *cache;
    _Atomic int64_t *commits;
    pthread_t thread;
    int faults;
} racer;

static void *commit_and_set(void *argument) {
    racer *self = argument;
    for (int i = 0; i < SCALED(200); i++) {
        int64_t version = ++*self->commits;
        self->faults += set_version(self->cache, version) != TANDEM_OK;
        int64_t seen = version_of_key(self->cache);
        self->faults += seen != TANDEM_NONE && seen < version;
    }
    return NULL;
}

static void racing_sets_never_leave_an_older_version(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    _Atomic int64_t commits = 0;
    racer racers[4];
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        racers[i] = (racer){.cache = i % 2 ? cache : peer, .commits = &commits};
        REQUIRE(pthread_create(&racers[i].thread, NULL, commit_and_set, &racers[i]) == 0);
    }
    int faults = 0;
    for (size_t i = 0; i < COUNT_OF(racers); i++) {
        REQUIRE(pthread_join(racers[i].thread, NULL) == 0);
        faults += racers[i].faults;
    }
    assert_int_equal(faults, 0);
    int64_t last = version_of_key(cache);
    assert_true(last == commits || last == TANDEM_NONE);
}

static void min_version_sees_a_write_that_this_instance_has_not_heard_of(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_versioned(f);
    warm(cache, f->row);
    f->row->version = 2;
    assert_read(cache, f->row, AT_LEAST(1), 1, TANDEM_FROM_LOCAL);
    assert_int_equal(row_get(cache, f->row, AT_LEAST(2)), READ_MISS);
    assert_read(cache, f->row, AT_LEAST(2), 2, TANDEM_FROM_LOADER);
    assert_read(cache, f->row, NULL, 2, TANDEM_FROM_LOCAL);
    flush(cache);
    assert_int_equal(row_get(open_peer(f, cache), f->row, AT_LEAST(2)), 2);
}

static void a_value_with_no_version_does_not_meet_min_version(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    assert_int_equal(row_get(cache, f->row, AT_LEAST(1)), READ_MISS);
    assert_read(cache, f->row, AT_LEAST(1), 1, TANDEM_FROM_LOADER);
}

static void a_loader_below_min_version_fails_only_the_caller_who_asked(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_versioned(f);
    gate_close(&f->row->gate, 1);
    test_call *demanding = start_read(f, cache, f->row, AT_LEAST(2));
    assert_eventually(f->row->gate.stopped);
    test_call *joiner = start_waiting_read(f, cache, f->row);
    assert_int_equal(finish_load(demanding), READ_OUTDATED);
    assert_non_null(strstr(demanding->error, "version 1; min_version is 2"));
    assert_int_equal(result_of(joiner), 1);
}

static void min_version_does_not_share_an_older_load(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_versioned(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    f->row->version = 2;
    test_call *demanding = start_read(f, cache, f->row, AT_LEAST(2));
    assert_eventually(call_is_at_rest(demanding));
    assert_int_equal(finish_load(slow), 1);
    assert_int_equal(result_of(demanding), 2);
}

static void a_queued_version_binds_here_at_once_and_elsewhere_later(void **state) {
    fixture *f = *state;
    tandem_cache *reader = open_versioned(f), *writer = open_behind_proxy(f);
    partition(f);
    assert_status(row_invalidate_with(writer, f->row, OPTIONS(.version = 2)), TANDEM_QUEUED);
    for (int i = 0; i < 2; i++) assert_read(writer, f->row, NULL, 1, TANDEM_FROM_LOADER);
    heal(f);
    flush(writer);
    assert_not_cached(reader, f->row);
}

static void the_options_version_serves_a_target_that_has_none(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_versioned(f);
    tandem_target target = {.kind = TANDEM_TARGET_KEY, .name = tandem_str(f->row->key)};
    assert_ok(tandem_invalidate_many(cache, &target, 1, OPTIONS(.version = 2)));
    assert_not_cached(cache, f->row);
}

static void state_a_negative_version(tandem_load *load, int version) {
    assert_error(tandem_load_set_version(load, -version), TANDEM_INVALID, "version");
}

static void negative_versions_are_refused(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "key", "old", NULL);
    assert_error(tandem_get(cache, tandem_str("key"), AT_LEAST(-2), &f->value), TANDEM_INVALID,
                 "min_version");
    assert_error(set_version(cache, -2), TANDEM_INVALID, "version");
    assert_true(has_text(cache, "key", NULL, NULL));
    tandem_target target = {TANDEM_TARGET_KEY, tandem_str("key"), .version = TANDEM_NONE - 1};
    assert_error(tandem_invalidate_many(cache, &target, 1, NULL), TANDEM_INVALID, "version");
    f->row->on_load = state_a_negative_version;
    assert_not_cached(cache, f->row);
}

TEST_MAIN(TEST_ALL(a_row_older_than_its_invalidation_is_returned_but_not_cached),
          TEST_BOTH(a_version_that_a_loader_stated_outlives_an_invalidation),
          TEST_BOTH_IN(a_version_that_a_loader_stated_outlives_an_invalidation, BY_TAG),
          TEST_BOTH_IN(a_version_that_a_loader_stated_outlives_an_invalidation, BY_NAMESPACE),
          TEST_IN(a_version_that_a_loader_stated_outlives_an_invalidation, BY_CLEAR),
          TEST_BOTH(a_version_binds_its_own_key_only),
          TEST_BOTH_IN(a_version_is_forgotten_after_the_ttl, BY_KEY),
          TEST_ALL(a_late_set_of_an_older_version_leaves_the_newer),
          TEST_BOTH(a_set_of_the_same_version_or_of_none_is_stored),
          TEST_ALL(racing_sets_never_leave_an_older_version),
          TEST_ALL(min_version_sees_a_write_that_this_instance_has_not_heard_of),
          TEST_BOTH(a_value_with_no_version_does_not_meet_min_version),
          TEST_BOTH(a_loader_below_min_version_fails_only_the_caller_who_asked),
          TEST_BOTH(min_version_does_not_share_an_older_load),
          TEST(a_queued_version_binds_here_at_once_and_elsewhere_later),
          TEST_BOTH(the_options_version_serves_a_target_that_has_none),
          TEST_BOTH(negative_versions_are_refused))
