/* Tags that a loader adds after it has read the database, whose tokens alone prove nothing. */
#include "engine/stage.h"

static sim_call *load_with_a_late_tag(void) { return LOAD(A, .late_tags = WITH(TAG_T)); }

static void invalidate_unheard(sim_name tag) {
    sim_call *load = load_with_a_late_tag();
    stall(A);
    invalidate(B, tag);
    finish(load);
    assert_false(redis_supplies(KEY_K));
    resume(A);
    assert_int_equal(redis_supplies(KEY_K), tag != TAG_T);
}

TEST(the_fill_waits_for_a_trip_through_the_subscription) { for_each(SIM_TAGS, invalidate_unheard); }

TEST(the_trip_comes_after_the_stamps) {
    trap *stamps = hold(A, "stamps t:t");
    finish(load_with_a_late_tag());
    stall(A);
    invalidate(B, TAG_T);
    release(stamps);
    resume(A);
    assert_false(redis_supplies(KEY_K));
}

TEST(nothing_is_written_if_the_session_broke_during_the_load) {
    sim_call *old = load_with_a_late_tag();
    unsubscribe(A);
    invalidate(B, TAG_T);
    resubscribe(A);
    finish(old);
    assert_false(redis_supplies(KEY_K));
}

TEST(nothing_is_written_if_the_session_breaks_during_the_trip) {
    sim_call *old = load_with_a_late_tag();
    stall(A);
    invalidate(B, TAG_T);
    finish(old);
    unsubscribe(A);
    assert_false(redis_supplies(KEY_K));
}

TEST(an_announcement_after_the_leader_has_returned_still_stops_the_fill) {
    trap *stamps = hold(A, "stamps t:t");
    finish(load_with_a_late_tag());
    invalidate(B, TAG_T);
    release(stamps);
    assert_false(redis_supplies(KEY_K));
}

/* The tag's stamp is deleted, and the writer learns of that only after the fill. */
static void fill_during_an_invalidation(sim_instance *writer) {
    sim_call *old = load_with_a_late_tag();
    trap *deletion = hold_reply(writer, world.sharded ? "DEL t:t" : "erase t:t*");
    BEGIN_INVALIDATING(writer, TAG_T);
    finish(old);
    release(deletion);
    assert_false(redis_supplies(KEY_K));
}

TEST(an_instance_obeys_its_own_announcements) { fill_during_an_invalidation(A); }

TEST(a_tag_is_announced_before_its_stamp_is_deleted) { fill_during_an_invalidation(B); }

TEST(a_tag_is_announced_again_after_its_stamp_is_deleted) {
    READ(C, .tags = WITH(TAG_T));
    trap *deletion = hold(B, "DEL t:t");
    BEGIN_INVALIDATING(B, TAG_T);
    READ(A);
    assert_true(l1_answers(A, KEY_K));
    release(deletion);
    assert_false(l1_answers(A, KEY_K));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(the_fill_waits_for_a_trip_through_the_subscription),
        ON_BOTH(the_trip_comes_after_the_stamps),
        ON_BOTH(nothing_is_written_if_the_session_broke_during_the_load),
        ON_BOTH(nothing_is_written_if_the_session_breaks_during_the_trip),
        ON_BOTH(an_announcement_after_the_leader_has_returned_still_stops_the_fill),
        ON_BOTH(an_instance_obeys_its_own_announcements),
        ON_CLUSTER(a_tag_is_announced_before_its_stamp_is_deleted),
        ON_CLUSTER(a_tag_is_announced_again_after_its_stamp_is_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
