/* Limits on loading, modes, batches, repeated invalidations and routes. */
#include "engine/stage.h"

enum { REPEAT_MS = 500, LAG_MS = 500 };

TEST(loads_past_the_limit_wait_in_line_and_then_are_refused) {
    A->engine.limiter.limits = (tandem_limits){.running = 1, .waiting = 1};
    sim_call *first = LOAD(A);
    const sim_call *second = READ(A, .name = KEY_OTHER);
    assert_returned(READ(A, .name = KEY_LISTED), TANDEM_OVERLOADED);
    assert_true(READ(B, .name = KEY_LISTED)->loaded); /* the refused one freed its lease */
    assert_true(READ(A, .name = KEY_INNER, .inside = first)->loaded);
    assert_false(second->loaded);
    finish(first);
    assert_true(second->loaded);
}

TEST(a_read_inside_a_loader_does_not_wait_for_a_load_that_needs_its_turn) {
    A->engine.limiter.limits = (tandem_limits){.running = 1, .waiting = 1};
    sim_call *outer = LOAD(A);
    const sim_call *in_line = READ(A, .name = KEY_INNER);
    assert_returned(READ(A, .name = KEY_INNER, .inside = outer), TANDEM_OK);
    assert_false(in_line->ended);
    finish(outer);
    assert_returned(in_line, TANDEM_OK);
}

TEST(a_declined_value_reaches_nobody_else_even_inside_another) {
    sim_call *outer = LOAD(A);
    const sim_call *passenger = READ(A, .declines = true);
    READ(A, .name = KEY_INNER, .declines = true, .inside = outer);
    finish(outer);
    assert_ptr_equal(passenger->maker, passenger);
    assert_false(redis_supplies(KEY_INNER));
    assert_false(redis_supplies(KEY_K));
}

TEST(a_batch_judges_each_record_by_its_own_stamps_and_tags) {
    const sim_ask asks[] = {
        {.tags = WITH(TAG_U)}, {.name = KEY_OTHER, .tags = WITH(TAG_U)}, {.name = KEY_INNER}};
    READ(B, .tags = WITH(TAG_U));
    READ(B, .name = KEY_OTHER);
    READ(B, .name = KEY_INNER, .late_tags = WITH(TAG_T));
    invalidate(B, TAG_T);
    sim_call **calls = &service.calls[service.count];
    sim_begin_survey(A, asks, COUNT_OF(asks));
    pass(0);
    assert_int_equal(calls[0]->source, TANDEM_FROM_REDIS);
    assert_true(calls[1]->loaded);
    assert_true(calls[2]->loaded);
}

TEST(an_invalidation_is_repeated_though_its_writer_has_gone) {
    pass(TANDEM_TICK_MS);
    begin(B, CALL_INVALIDATE, ASK(.repeat_after_ms = REPEAT_MS));
    B->paused_until_ms = TANDEM_NEVER;
    READ(A);
    pass(REPEAT_MS - 1);
    assert_true(redis_supplies(KEY_K));
    pass(TANDEM_TICK_MS);
    assert_false(l1_answers(A, KEY_K));
    assert_false(redis_supplies(KEY_K));
}

static void age_the_session(void) {
    A->engine.settings.replica_lag_ms = LAG_MS;
    pass(UINT64_C(2) * LAG_MS);
}

static tandem_db_route route(void) { return READ(A, LISTED, .declines = true)->route; }

static void route_after_an_unheard_invalidation(sim_name name) {
    age_the_session();
    stall(A);
    invalidate(B, name);
    const sim_call *read = READ(A, LISTED, .declines = true);
    resume(A);
    assert_int_equal(read->route, name == TAG_U ? TANDEM_USE_REPLICA : TANDEM_USE_PRIMARY);
    pass(UINT64_C(2) * LAG_MS);
    assert_int_equal(route(), TANDEM_USE_REPLICA);
}

TEST(a_loader_is_sent_to_the_primary_after_a_write_that_it_has_yet_to_hear_of) {
    for_each(OVER_LISTED | WITH(TAG_U), route_after_an_unheard_invalidation);
}

TEST(a_repeat_is_made_though_its_announcement_failed) {
    enum { AFTER_THE_RETRY_MS = 5000 };
    pass(TANDEM_TICK_MS);
    trap *announcement = hold(B, world.sharded ? "SPUBLISH *" : "erase *");
    const sim_call *write = begin(B, CALL_INVALIDATE, ASK(.repeat_after_ms = AFTER_THE_RETRY_MS));
    time_out(announcement);
    assert_returned(write, TANDEM_QUEUED);
    pass(AFTER_THE_RETRY_MS - 1);
    READ(A);
    assert_true(redis_supplies(KEY_K));
    pass(UINT64_C(2) * TANDEM_TICK_MS);
    assert_false(redis_supplies(KEY_K));
}

TEST(a_young_session_sends_every_loader_to_the_primary) {
    age_the_session();
    unsubscribe(A);
    assert_int_equal(route(), TANDEM_USE_PRIMARY);
    resubscribe(A);
    assert_int_equal(route(), TANDEM_USE_PRIMARY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_ONE_PRIMARY(loads_past_the_limit_wait_in_line_and_then_are_refused),
        ON_BOTH(a_read_inside_a_loader_does_not_wait_for_a_load_that_needs_its_turn),
        ON_BOTH(a_declined_value_reaches_nobody_else_even_inside_another),
        ON_BOTH(a_batch_judges_each_record_by_its_own_stamps_and_tags),
        ON_BOTH(an_invalidation_is_repeated_though_its_writer_has_gone),
        ON_BOTH(a_loader_is_sent_to_the_primary_after_a_write_that_it_has_yet_to_hear_of),
        ON_BOTH(a_repeat_is_made_though_its_announcement_failed),
        ON_BOTH(a_young_session_sends_every_loader_to_the_primary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
