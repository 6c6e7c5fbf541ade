/* Values that are served past their TTL while one refresh runs. Expired is not invalidated. */
#include "engine/stage.h"

enum { TTL_MS = 2000, STALE_MS = 20000 };

#define LASTING LISTED, .ttl_ms = TTL_MS, .stale_ttl_ms = STALE_MS

/* In Redis, and in A's L1. */
static const sim_call *make_an_expired_value(void) {
    const sim_call *maker = READ(A, LASTING);
    pass(TTL_MS);
    return maker;
}

static const sim_call *served_by_redis(void) {
    return READ(C, LASTING, .fresh = true, .no_loader = true)->maker;
}

TEST(an_expired_value_is_served_while_one_instance_refreshes_it) {
    const sim_call *old = make_an_expired_value();
    assert_true(READ(A, LASTING)->wants_refresh);
    sim_call *refresh = LOAD(A, LASTING, .refreshes = true);
    assert_returned(READ(B, LASTING, .refreshes = true), TANDEM_MISS);
    assert_ptr_equal(READ(A, LASTING)->maker, old);
    assert_ptr_equal(served_by_redis(), old);
    finish(refresh);
    assert_ptr_equal(READ(A, LASTING)->maker, refresh);
    assert_ptr_equal(served_by_redis(), refresh);
}

static void invalidate_before_the_lease(sim_name name) {
    make_an_expired_value();
    trap *record = hold_reply(A, "MGET k/*");
    const sim_call *refresh = READ(A, LASTING, .refreshes = true, .slow = true);
    invalidate(B, name);
    release(record);
    assert_true(refresh->loading);
    assert_null(served_by_redis());
}

TEST(a_refresh_gives_the_expired_value_no_new_tokens) {
    for_each(OVER_LISTED, invalidate_before_the_lease);
}

static void invalidate_during_a_refresh(sim_name name, tandem_status outcome) {
    make_an_expired_value();
    sim_call *refresh = LOAD(A, LASTING, .refreshes = true);
    stall(A);
    invalidate(B, name);
    finish_with(refresh, outcome);
    assert_null(served_by_redis());
}

static void overtake_a_refresh(sim_name name) { invalidate_during_a_refresh(name, TANDEM_OK); }

static void overtake_a_failing_refresh(sim_name name) {
    invalidate_during_a_refresh(name, TANDEM_LOAD_FAILED);
}

TEST(a_refresh_that_was_overtaken_writes_nothing) { for_each(OVER_LISTED, overtake_a_refresh); }

TEST(a_refresh_that_fails_writes_nothing_back) {
    for_each(OVER_LISTED, overtake_a_failing_refresh);
}

TEST(a_refresh_that_fails_leaves_the_value_and_frees_its_lease) {
    const sim_call *old = make_an_expired_value();
    finish_with(LOAD(A, LASTING, .refreshes = true), TANDEM_LOAD_FAILED);
    assert_ptr_equal(served_by_redis(), old);
    assert_true(READ(B, LASTING, .refreshes = true)->loaded);
}

TEST(each_caller_proves_an_expired_entry_for_itself) {
    const sim_call *old = make_an_expired_value();
    sim_call *refresh = LOAD(A, LASTING, .refreshes = true);
    stall(A);
    invalidate(B, KEY_LISTED);
    assert_ptr_equal(READ(A, LASTING)->maker, old);
    const sim_call *fresh = READ(A, LASTING, .fresh = true, .declines = true);
    pass(STALENESS_MS);
    const sim_call *later = READ(A, LASTING);
    finish_with(refresh, TANDEM_LOAD_FAILED);
    assert_true(is_current(fresh));
    assert_true(is_current(later));
}

TEST(a_reader_that_allows_no_staleness_gets_none) {
    make_an_expired_value();
    pass(BEAT_MS);
    assert_true(READ(A, LISTED)->loaded);
}

TEST(a_loader_is_not_given_an_expired_value) {
    make_an_expired_value();
    assert_true(READ(A, LASTING, .inside = LOAD(A))->loaded);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(an_expired_value_is_served_while_one_instance_refreshes_it),
        ON_BOTH(a_refresh_gives_the_expired_value_no_new_tokens),
        ON_BOTH(a_refresh_that_was_overtaken_writes_nothing),
        ON_BOTH(a_refresh_that_fails_writes_nothing_back),
        ON_BOTH(a_refresh_that_fails_leaves_the_value_and_frees_its_lease),
        ON_BOTH(each_caller_proves_an_expired_entry_for_itself),
        ON_BOTH(a_reader_that_allows_no_staleness_gets_none),
        ON_BOTH(a_loader_is_not_given_an_expired_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
