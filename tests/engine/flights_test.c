/* What a read that is under way may put in L1, and who may share it. */
#include "engine/apply.h"
#include "engine/stage.h"

static void overtake_a_reply(sim_name name) {
    READ(B, LISTED);
    stall(A);
    trap *record = hold_reply(A, "MGET k/*");
    READ(A, LISTED);
    invalidate(A, name);
    release(record);
    assert_true(is_current(READ(A, LISTED)));
}

TEST(a_record_that_an_invalidation_overtook_does_not_enter_l1) {
    for_each(OVER_LISTED, overtake_a_reply);
}

static void overtake_a_load(sim_name name) {
    sim_call *old = LOAD(A, LISTED);
    stall(A);
    invalidate(A, name);
    finish(old);
    assert_int_equal(l1_answers(A, KEY_LISTED), name == TAG_U);
}

TEST(a_load_enters_l1_unless_an_invalidation_overtook_it) {
    for_each(OVER_LISTED | WITH(TAG_U), overtake_a_load);
}

TEST(more_invalidations_than_a_flight_remembers_count_as_all) {
    sim_call *old = LOAD(A);
    stall(A);
    invalidate(A, KEY_K);
    for (size_t i = 0; i < TANDEM_JOURNAL_SIZE; i++) tandem_apply(&A->engine, tandem_str("t:x"));
    finish(old);
    assert_false(l1_answers(A, KEY_K));
}

/* ---- Landing while an invalidation is applied ---- */

static sim_name racing_name;
static sim_call *racing_load;

static void intruder_invalidates(void) { sim_begin(A, CALL_INVALIDATE, ASK(.name = racing_name)); }
static void intruder_lands(void) { sim_finish_load(racing_load, TANDEM_OK); }

static void invalidate_inside_a_landing(void) {
    sim_call *old = LOAD(A, LISTED);
    stall(A);
    let_in(intruder_invalidates, NULL);
    finish(old);
    shut_out();
    assert_false(l1_answers(A, KEY_LISTED));
}

static void land_inside_an_invalidation(void) {
    racing_load = LOAD(A, LISTED);
    stall(A);
    let_in(intruder_lands, &A->engine.apply_lock);
    invalidate(A, racing_name);
    shut_out();
    assert_false(l1_answers(A, KEY_LISTED));
}

static void race_over_every_name(void (*scene)(void)) {
    for (racing_name = 0; racing_name < SIM_NAMES; racing_name++)
        if (OVER_LISTED & WITH(racing_name)) at_every_gap(scene);
}

TEST(the_check_and_the_insertion_are_one_step) {
    race_over_every_name(invalidate_inside_a_landing);
}

TEST(an_invalidation_reaches_the_flights_before_l1) {
    race_over_every_name(land_inside_an_invalidation);
}

/* ---- Joining ---- */

static void join_around_an_invalidation(sim_name name) {
    sim_call *old = LOAD(A, LISTED);
    stall(A);
    const sim_call *before = READ(A, LISTED);
    invalidate(A, name);
    const sim_call *after = READ(A, LISTED);
    finish(old);
    pass(BEAT_MS);
    assert_ptr_equal(before->maker, old);
    assert_true(is_current(after));
}

TEST(only_a_caller_that_joined_after_an_invalidation_reads_again) {
    for_each(OVER_LISTED, join_around_an_invalidation);
}

/* Gives the second of two calls that arrive as A's last proof runs out. */
static const sim_call *arrive_as_proof_ends(const sim_call **in_time) {
    stall(A);
    invalidate(B, TAG_T);
    pass(STALENESS_MS - 1);
    *in_time = READ(A);
    pass(1);
    return READ(A);
}

TEST(a_flight_that_is_not_proven_is_not_shared) {
    sim_call *old = LOAD(A, .tags = WITH(TAG_T));
    const sim_call *in_time, *too_late = arrive_as_proof_ends(&in_time);
    finish(old);
    pass(BEAT_MS);
    assert_ptr_equal(in_time->maker, old);
    assert_true(is_current(too_late));
}

TEST(a_confirmation_after_the_join_proves_nothing) {
    sim_call *old = LOAD(A, .tags = WITH(TAG_T));
    const sim_call *in_time, *too_late = arrive_as_proof_ends(&in_time);
    resume(A);
    finish(old);
    assert_true(is_current(too_late));
}

TEST(heartbeats_let_a_long_load_be_shared) {
    sim_call *leader = LOAD(A);
    pass(UINT64_C(2) * STALENESS_MS);
    A->isolated = true;
    const sim_call *passenger = READ(A);
    finish(leader);
    assert_ptr_equal(passenger->maker, leader);
}

TEST(a_fresh_read_does_not_join_an_earlier_flight) {
    sim_call *old = LOAD(A);
    pass(1);
    stall(A);
    invalidate(B, KEY_K);
    const sim_call *fresh = READ(A, .fresh = true);
    finish(old);
    assert_true(is_current(fresh));
}

TEST(a_fresh_read_takes_nothing_that_began_in_the_same_tick) {
    sim_call *old = LOAD(A, .name = KEY_OTHER);
    READ(A);
    stall(A);
    invalidate(B, KEY_K);
    invalidate(B, KEY_OTHER);
    assert_true(is_current(READ(A, .fresh = true)));
    const sim_call *fresh = READ(A, .name = KEY_OTHER, .fresh = true);
    finish(old);
    assert_true(is_current(fresh));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_record_that_an_invalidation_overtook_does_not_enter_l1),
        ON_BOTH(a_load_enters_l1_unless_an_invalidation_overtook_it),
        ON_ONE_PRIMARY(more_invalidations_than_a_flight_remembers_count_as_all),
        ON_ONE_PRIMARY(the_check_and_the_insertion_are_one_step),
        ON_ONE_PRIMARY(an_invalidation_reaches_the_flights_before_l1),
        ON_BOTH(only_a_caller_that_joined_after_an_invalidation_reads_again),
        ON_BOTH(a_flight_that_is_not_proven_is_not_shared),
        ON_BOTH(a_confirmation_after_the_join_proves_nothing),
        ON_BOTH(heartbeats_let_a_long_load_be_shared),
        ON_BOTH(a_fresh_read_does_not_join_an_earlier_flight),
        ON_BOTH(a_fresh_read_takes_nothing_that_began_in_the_same_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
