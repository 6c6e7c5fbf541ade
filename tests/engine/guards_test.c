/* Nothing is cached under a key while its row is being changed. */
#include "engine/stage.h"

enum { LAPSE_MS = 16000 };

static sim_call *guard(sim_instance *instance) {
    sim_call *call = begin(instance, CALL_GUARD, ASK());
    assert_returned(call, TANDEM_OK);
    return call;
}

static sim_call *unguard(sim_call *held) {
    return begin(held->task.instance, CALL_UNGUARD, ASK(.guard = held));
}

static void commit_and_die(sim_call *held) {
    begin(held->task.instance, CALL_COMMIT, ASK(.guard = held));
    sim_abandon_guard(held);
}

static bool a_load_is_cached(void) {
    assert_true(READ(A)->loaded);
    return l1_answers(A, KEY_K) || redis_supplies(KEY_K);
}

TEST(nothing_is_cached_while_a_guard_is_held_however_long) {
    READ(A);
    sim_call *held = guard(B);
    assert_false(a_load_is_cached());
    pass(LAPSE_MS);
    assert_false(a_load_is_cached());
    unguard(held);
    assert_true(a_load_is_cached());
}

TEST(neither_an_invalidation_nor_a_set_removes_a_guard) {
    guard(B);
    invalidate(C, KEY_K);
    assert_false(a_load_is_cached());
    SET(C);
    assert_false(a_load_is_cached());
}

TEST(overlapping_guards_hold_until_the_last_ends) {
    sim_call *first = guard(B), *second = guard(C);
    unguard(first);
    assert_false(a_load_is_cached());
    unguard(second);
    assert_true(a_load_is_cached());
}

TEST(a_writer_that_dies_after_its_commit_leaves_nothing_stale) {
    sim_call *before = LOAD(A), *held = guard(B), *during = LOAD(C);
    commit_and_die(held);
    finish(before);
    finish(during);
    assert_false(l1_answers(C, KEY_K));
    assert_false(a_load_is_cached());
    pass(LAPSE_MS);
    assert_true(a_load_is_cached());
}

static void assert_l1_soon_drops(sim_call *load, sim_call *held) {
    commit_and_die(held);
    finish(load);
    pass(STALENESS_MS);
    assert_false(l1_answers(A, KEY_K));
}

TEST(a_load_that_could_not_see_a_guard_is_not_vouched_for) {
    sim_call *held = guard(B);
    trap *lease = hold(A, "lease k:k");
    sim_call *load = READ(A, .slow = true);
    time_out(lease);
    assert_l1_soon_drops(load, held);
}

TEST(a_load_whose_lease_a_guard_took_before_it_began_is_not_vouched_for) {
    trap *lease = hold_reply(A, "SET k:k");
    sim_call *load = READ(A, .slow = true), *held = guard(B);
    release(lease);
    assert_l1_soon_drops(load, held);
}

TEST(a_load_whose_lease_is_older_than_the_session_is_not_vouched_for) {
    trap *lease = hold_reply(A, "SET k:k");
    sim_call *load = READ(A, .slow = true);
    unsubscribe(A);
    sim_call *held = guard(B);
    resubscribe(A);
    release(lease);
    assert_l1_soon_drops(load, held);
}

TEST(a_refresh_that_read_its_record_before_a_guard_is_not_vouched_for) {
    enum { TTL_MS = 2000 };
    READ(A, .ttl_ms = TTL_MS, .stale_ttl_ms = LAPSE_MS);
    pass(TTL_MS);
    trap *record = hold_reply(A, "MGET k:k*");
    sim_call *refresh = READ(A, .stale_ttl_ms = LAPSE_MS, .refreshes = true, .slow = true);
    sim_call *held = guard(B);
    release(record);
    assert_l1_soon_drops(refresh, held);
}

TEST(a_guard_that_redis_lost_is_put_back_and_its_key_invalidated) {
    guard(B);
    world.may_forget = true;
    fake_flush(&primary_of("k:k")->redis);
    pass(BEAT_MS);
    assert_true(a_load_is_cached());
    pass(TANDEM_RENEW_EVERY_MS);
    assert_false(a_load_is_cached());
}

TEST(a_late_renewal_does_not_bring_an_ended_guard_back) {
    sim_call *held = guard(B);
    trap *renewal = hold(B, "guard *");
    pass(TANDEM_RENEW_EVERY_MS);
    unguard(held);
    release(renewal);
    assert_true(a_load_is_cached());
}

TEST(what_the_holder_loads_is_not_shared) {
    guard(A);
    sim_call *in_transaction = LOAD(A);
    const sim_call *other = READ(A);
    finish(in_transaction);
    assert_ptr_equal(other->maker, other);
}

TEST(a_reader_may_wait_for_the_guard_to_end) {
    A->engine.settings.guarded_reads_wait = true;
    sim_call *held = guard(B);
    const sim_call *read = READ(A);
    assert_false(read->ended);
    unguard(held);
    assert_true(is_current(read));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(nothing_is_cached_while_a_guard_is_held_however_long),
        ON_BOTH(neither_an_invalidation_nor_a_set_removes_a_guard),
        ON_BOTH(overlapping_guards_hold_until_the_last_ends),
        ON_BOTH(a_writer_that_dies_after_its_commit_leaves_nothing_stale),
        ON_BOTH(a_load_that_could_not_see_a_guard_is_not_vouched_for),
        ON_BOTH(a_load_whose_lease_a_guard_took_before_it_began_is_not_vouched_for),
        ON_BOTH(a_load_whose_lease_is_older_than_the_session_is_not_vouched_for),
        ON_BOTH(a_refresh_that_read_its_record_before_a_guard_is_not_vouched_for),
        ON_BOTH(a_guard_that_redis_lost_is_put_back_and_its_key_invalidated),
        ON_BOTH(a_late_renewal_does_not_bring_an_ended_guard_back),
        ON_BOTH(what_the_holder_loads_is_not_shared),
        ON_BOTH(a_reader_may_wait_for_the_guard_to_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
