/* For how long L1 may answer, to the millisecond, and how dead entries are swept. */
#include "local/l1.h"

/* Moves the clock to `end_ms`, at which the proof of the row's read must run out. */
static void assert_proven_until(l1 *cache, const l1_row *row, uint64_t end_ms) {
    for (uint64_t now_ms = end_ms - 1; now_ms <= end_ms; now_ms++) {
        cache->now_ms = now_ms;
        assert_int_equal(l1_serves(cache, row), now_ms < end_ms);
        assert_int_equal(
            tandem_local_proves(&cache->local, row->began->era, row->began->ms, now_ms),
            now_ms < end_ms);
    }
}

static void begin_endless_session(l1 *cache) {
    tandem_local_begin_session(&cache->local);
    tandem_local_vouch(&cache->local, TANDEM_NEVER);
}

static void unvouched_an_entry_lasts_max_staleness_from_when_its_read_began(void **state) {
    l1 *cache = *state;
    l1_moment began = l1_now(cache);
    cache->now_ms += 400;
    l1_put(cache, ROW("k", .began = &began));
    assert_proven_until(cache, ROW("k", .began = &began), began.ms + L1_STALENESS_MS);
}

static void an_entry_of_the_session_lasts_while_that_is_vouched_for(void **state) {
    l1 *cache = *state;
    tandem_local_begin_session(&cache->local);
    l1_moment began = l1_now(cache);
    const l1_row *row = ROW("k", .began = &began);
    l1_put(cache, row);
    tandem_local_vouch(&cache->local, began.ms + 5000);
    tandem_local_vouch(&cache->local, began.ms + 4000);
    assert_proven_until(cache, row, began.ms + 5000);

    l1_sweep(cache);
    tandem_local_vouch(&cache->local, began.ms + 9000);
    assert_proven_until(cache, row, began.ms + 9000);
}

static void a_session_does_not_vouch_for_a_read_that_began_before_it(void **state) {
    l1 *cache = *state;
    begin_endless_session(cache);
    l1_moment began = l1_now(cache);
    begin_endless_session(cache);
    l1_put(cache, ROW("k", .began = &began));
    assert_proven_until(cache, ROW("k", .began = &began), began.ms + L1_STALENESS_MS);
}

static void a_new_session_does_not_inherit_the_proof(void **state) {
    l1 *cache = *state;
    begin_endless_session(cache);
    tandem_local_begin_session(&cache->local);
    l1_moment began = l1_now(cache);
    l1_put(cache, ROW("k"));
    assert_proven_until(cache, ROW("k", .began = &began), began.ms + L1_STALENESS_MS);
}

static void an_entry_expires_on_time_however_it_is_proven(void **state) {
    l1 *cache = *state;
    begin_endless_session(cache);
    const uint64_t lives_ms[] = {1, L1_TTL_MS, TANDEM_LONGEST_LIFE_MS + 1, TANDEM_MAX_TIME_MS};
    for (size_t i = 0; i < COUNT_OF(lives_ms); i++) {
        l1_put(cache, ROW("k", .ttl_ms = lives_ms[i]));
        cache->now_ms += lives_ms[i] - 1;
        assert_true(l1_serves(cache, ROW("k")));
        cache->now_ms++;
        assert_false(l1_serves(cache, ROW("k")));
    }
}

static void a_life_too_long_to_record_is_never_taken_for_youth(void **state) {
    l1 *cache = *state;
    l1_put(cache, ROW("longest", .ttl_ms = TANDEM_LONGEST_LIFE_MS));
    l1_put(cache, ROW("longer", .ttl_ms = TANDEM_LONGEST_LIFE_MS + 5000));
    assert_true(l1_serves(cache, ROW("longest")));
    cache->now_ms += L1_STALENESS_MS;
    assert_false(l1_serves(cache, ROW("longest")));
    assert_false(l1_serves(cache, ROW("longer")));
}

static void no_entry_comes_back_when_the_eras_start_again(void **state) {
    l1 *cache = *state;
    begin_endless_session(cache);
    l1_moment long_ago = l1_now(cache);
    l1_put(cache, ROW("first"));
    while (cache->local.era < TANDEM_ERA_MASK) tandem_local_clear(&cache->local);
    l1_put(cache, ROW("last"));
    for (int i = 0; i < 3; i++) {
        tandem_local_clear(&cache->local);
        assert_int_equal(l1_put(cache, ROW("slow", .began = &long_ago)), TANDEM_MISS);
        assert_false(l1_serves(cache, ROW("first")));
        assert_false(l1_serves(cache, ROW("last")));
        l1_put(cache, ROW("new"));
        cache->now_ms += L1_STALENESS_MS;
        assert_true(l1_serves(cache, ROW("new")));
    }
}

static void no_old_read_joins_a_session_when_the_eras_start_again(void **state) {
    l1 *cache = *state;
    while (cache->local.era < TANDEM_ERA_MASK) tandem_local_begin_session(&cache->local);
    l1_moment before = l1_now(cache);
    l1_put(cache, ROW("stored"));
    begin_endless_session(cache);
    l1_put(cache, ROW("under way", .began = &before));
    l1_put(cache, ROW("new"));
    cache->now_ms += L1_STALENESS_MS;
    assert_false(l1_serves(cache, ROW("stored")));
    assert_false(l1_serves(cache, ROW("under way")));
    assert_true(l1_serves(cache, ROW("new")));
}

static void assert_swept_to(l1 *cache, size_t entries) {
    l1_sweep(cache);
    assert_int_equal(l1_stats(cache).local_entries, entries);
}

static void sweeping_frees_each_kind_of_dead_entry_unread(void **state) {
    enum { EACH = 2000, ALL = 5 * EACH };
    l1 *cache = *state;
    uint64_t empty_bytes = l1_stats(cache).local_bytes;
    for (int i = 0; i < EACH; i++) l1_put(cache, NUMBERED(i, .space = "before the session"));
    begin_endless_session(cache);
    for (int i = 0; i < EACH; i++) {
        l1_put(cache, NUMBERED(i, .space = "tagged", .tags = {"t"}));
        l1_put(cache, NUMBERED(i, .space = "cleared"));
        l1_put(cache, NUMBERED(i, .space = "brief", .ttl_ms = 2000));
        l1_put(cache, NUMBERED(i));
    }
    size_t left = ALL;
    assert_swept_to(cache, left);
    l1_kill_tag(cache, "t");
    assert_swept_to(cache, left -= EACH);
    l1_kill_space(cache, "cleared");
    assert_swept_to(cache, left -= EACH);
    for (int second = 0; second < 2; second++) {
        cache->now_ms += 999;
        assert_swept_to(cache, left);
        cache->now_ms++;
        assert_swept_to(cache, left -= EACH);
    }
    tandem_local_clear(&cache->local);
    assert_swept_to(cache, 0);
    assert_int_equal(l1_stats(cache).local_reclaimed, ALL);
    assert_int_equal(l1_stats(cache).local_bytes, empty_bytes);
}

static void a_sweep_does_a_slice_and_survives_the_table_growing(void **state) {
    enum { ENTRIES = 10000 };
    l1 *cache = *state;
    for (int i = 0; i < ENTRIES; i++) l1_put(cache, NUMBERED(i));
    tandem_local_clear(&cache->local);
    tandem_local_sweep(&cache->local, cache->now_ms);
    assert_in_range(l1_stats(cache).local_reclaimed, 1, ENTRIES / 4);
    for (int i = 0; i < ENTRIES; i++) l1_put(cache, NUMBERED(ENTRIES + i));
    assert_swept_to(cache, ENTRIES);
}

static void an_entry_that_arrives_dead_after_a_pass_is_swept_too(void **state) {
    l1 *cache = *state;
    l1_moment before = l1_now(cache);
    begin_endless_session(cache);
    l1_sweep(cache);
    l1_put(cache, ROW("k", .began = &before));
    cache->now_ms += L1_STALENESS_MS;
    assert_swept_to(cache, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        L1_TEST(unvouched_an_entry_lasts_max_staleness_from_when_its_read_began),
        L1_TEST(an_entry_of_the_session_lasts_while_that_is_vouched_for),
        L1_TEST(a_session_does_not_vouch_for_a_read_that_began_before_it),
        L1_TEST(a_new_session_does_not_inherit_the_proof),
        L1_TEST(an_entry_expires_on_time_however_it_is_proven),
        L1_TEST(a_life_too_long_to_record_is_never_taken_for_youth),
        L1_TEST(no_entry_comes_back_when_the_eras_start_again),
        L1_TEST(no_old_read_joins_a_session_when_the_eras_start_again),
        L1_TEST(sweeping_frees_each_kind_of_dead_entry_unread),
        L1_TEST(a_sweep_does_a_slice_and_survives_the_table_growing),
        L1_TEST(an_entry_that_arrives_dead_after_a_pass_is_swept_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
