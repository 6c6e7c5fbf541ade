/* Nothing lower than a version that has been stated is cached, though a loader reads a replica. */
#include "engine/stage.h"

#define LAGGING .versioned = true, .lag = 1

static sim_call *state_a_version(sim_instance *instance) {
    return begin(instance, CALL_INVALIDATE, ASK(.versioned = true));
}

TEST(a_load_below_the_floor_is_returned_but_not_cached) {
    state_a_version(B);
    assert_returned(READ(A, LAGGING), TANDEM_OK);
    assert_false(l1_answers(A, KEY_K));
    assert_false(redis_supplies(KEY_K));
    READ(A, .versioned = true);
    assert_true(redis_supplies(KEY_K));
}

TEST(the_floor_is_raised_before_the_record_is_deleted) {
    trap *floor = hold(B, "floor *");
    state_a_version(B);
    READ(A, LAGGING);
    release(floor);
    assert_false(redis_supplies(KEY_K));
}

TEST(a_load_whose_floor_is_unknown_is_not_written) {
    state_a_version(B);
    trap *floor = hold(A, "floor *");
    READ(A, LAGGING);
    time_out(floor);
    assert_false(redis_supplies(KEY_K));
}

TEST(a_queued_version_holds_here_and_then_in_redis) {
    A->isolated = true;
    assert_returned(state_a_version(A), TANDEM_QUEUED);
    READ(A, LAGGING);
    assert_false(l1_answers(A, KEY_K));
    A->isolated = false;
    pass(TANDEM_TICK_MS);
    READ(B, LAGGING);
    assert_false(redis_supplies(KEY_K));
}

TEST(nothing_is_cached_that_is_built_on_a_load_below_the_floor) {
    begin(B, CALL_INVALIDATE, ASK(.name = KEY_INNER, .versioned = true));
    sim_call *outer = LOAD(A);
    READ(A, .name = KEY_INNER, LAGGING, .inside = outer);
    finish(outer);
    assert_false(l1_answers(A, KEY_K));
    assert_false(redis_supplies(KEY_K));
}

TEST(an_older_set_that_arrives_later_leaves_the_newer_value) {
    trap *floor = hold(A, "floor *"), *header = hold(A, "header *");
    SET(A, .versioned = true);
    const sim_call *newer = SET(B, .versioned = true);
    release(floor);
    release(header);
    assert_ptr_equal(READ(C)->maker, newer);
}

TEST(a_set_that_is_overtaken_before_it_seizes_stores_nothing) {
    trap *seizure = hold(A, "erase *");
    SET(A, .versioned = true);
    state_a_version(B);
    release(seizure);
    assert_false(redis_supplies(KEY_K));
}

TEST(min_version_passes_over_an_entry_and_a_record) {
    READ(A, .versioned = true);
    assert_false(READ(A, .wants_latest = true)->loaded);
    queue_invalidation(B, KEY_K);
    assert_true(is_current(READ(A, .versioned = true, .wants_latest = true)));
}

TEST(min_version_passes_over_a_flight) {
    sim_call *old = LOAD(A, .versioned = true);
    queue_invalidation(B, KEY_K);
    const sim_call *read = READ(A, .versioned = true, .wants_latest = true);
    finish(old);
    assert_true(is_current(read));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_load_below_the_floor_is_returned_but_not_cached),
        ON_BOTH(the_floor_is_raised_before_the_record_is_deleted),
        ON_BOTH(a_load_whose_floor_is_unknown_is_not_written),
        ON_BOTH(a_queued_version_holds_here_and_then_in_redis),
        ON_BOTH(nothing_is_cached_that_is_built_on_a_load_below_the_floor),
        ON_BOTH(an_older_set_that_arrives_later_leaves_the_newer_value),
        ON_BOTH(a_set_that_is_overtaken_before_it_seizes_stores_nothing),
        ON_BOTH(min_version_passes_over_an_entry_and_a_record),
        ON_BOTH(min_version_passes_over_a_flight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
