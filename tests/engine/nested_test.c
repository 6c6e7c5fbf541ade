/* A value whose loader reads the cache dies with what it read. KEY_K is the outer key. */
#include "engine/stage.h"

static void read_a_dead_entry(sim_name name) {
    READ(A, LISTED);
    stall(A);
    invalidate(B, name);
    assert_true(is_current(READ(A, LISTED, .inside = LOAD(A))));
}

TEST(a_read_inside_a_loader_is_fresh) { for_each(OVER_LISTED, read_a_dead_entry); }

/* The inner read declares nothing, so the tags are known only from its record. */
static sim_call *load_over(sim_name inner) {
    sim_call *outer = LOAD(A);
    assert_returned(READ(A, .name = inner, .inside = outer), TANDEM_OK);
    return outer;
}

static void kill_the_inner_value(sim_name name) {
    READ(C, LISTED);
    finish(load_over(KEY_LISTED));
    assert_true(redis_supplies(KEY_K));
    assert_true(l1_answers(A, KEY_K));
    invalidate(B, name);
    assert_false(l1_answers(A, KEY_K));
    assert_false(redis_supplies(KEY_K));
}

TEST(an_invalidation_reaches_the_entries_and_records_built_on_its_name) {
    for_each(OVER_LISTED, kill_the_inner_value);
}

TEST(an_announcement_reaches_the_flights_built_on_its_key) {
    sim_call *outer = load_over(KEY_INNER);
    invalidate(B, KEY_INNER);
    const sim_call *passenger = READ(A);
    finish(outer);
    assert_true(is_current(passenger));
    assert_true(is_current(READ(A)));
}

TEST(an_inherited_tag_is_a_late_tag) {
    sim_call *outer = LOAD(A);
    stall(A);
    invalidate(B, TAG_T);
    READ(A, .name = KEY_INNER, .tags = WITH(TAG_T), .inside = outer);
    finish(outer);
    resume(A);
    assert_false(redis_supplies(KEY_K));
}

TEST(the_echo_of_an_inner_keys_earlier_invalidation_does_not_stop_the_fill) {
    stall(A);
    invalidate(A, KEY_INNER);
    sim_call *outer = LOAD(A);
    READ(A, .name = KEY_INNER, .tags = WITH(TAG_T), .inside = outer);
    resume(A);
    finish(outer);
    assert_true(redis_supplies(KEY_K));
}

TEST(the_outer_record_lists_the_inner_tokens) {
    READ(C, .name = KEY_INNER, .tags = WITH(TAG_T));
    trap *deletion = hold(B, "DEL t:t"), *deleted = hold_reply(B, "DEL t:t");
    BEGIN_INVALIDATING(B, TAG_T);
    sim_call *outer = load_over(KEY_INNER);
    release(deletion);
    finish(outer);
    release(deleted);
    assert_false(redis_supplies(KEY_K));
}

TEST(the_outer_record_lists_the_inner_root) {
    assert_ptr_not_equal(primary_of("k:inner"), primary_of("k:k"));
    READ(C, .name = KEY_INNER);
    trap *inner_root = hold(B, "DEL r*");
    inner_root->server = primary_of("k:inner");
    BEGIN_INVALIDATING(B, EVERYTHING);
    finish(load_over(KEY_INNER));
    release(inner_root);
    assert_false(redis_supplies(KEY_K));
}

static void load_the_inner_without_redis(sim_call *outer) {
    A->isolated = true;
    assert_true(READ(A, .name = KEY_INNER, .inside = outer)->loaded);
    A->isolated = false;
}

TEST(nothing_is_written_if_the_inner_read_had_no_tokens) {
    sim_call *outer = LOAD(A);
    load_the_inner_without_redis(outer);
    finish(outer);
    invalidate(B, KEY_INNER);
    assert_false(redis_supplies(KEY_K));
}

TEST(a_second_inner_read_does_not_supply_the_tokens_that_the_first_lacked) {
    sim_call *outer = LOAD(A);
    trap *stamp = hold(A, "stamps d:inner");
    READ(A, .name = KEY_INNER, .inside = outer);
    time_out(stamp);
    invalidate(B, KEY_INNER);
    READ(A, .name = KEY_INNER, .inside = outer);
    finish(outer);
    assert_false(redis_supplies(KEY_K));
}

static void read_on_both_sides_of(sim_name name) {
    sim_call *outer = load_over(KEY_LISTED);
    stall(A);
    invalidate(B, name);
    READ(A, .name = KEY_LISTED, .inside = outer);
    finish(outer);
    assert_false(redis_supplies(KEY_K));
}

TEST(nothing_is_written_if_a_stamp_showed_two_tokens) {
    for_each(OVER_LISTED & ~SIM_TAGS, read_on_both_sides_of);
}

TEST(the_inner_keys_stamp_is_taken_before_it_is_read) {
    READ(C, .name = KEY_INNER);
    sim_call *outer = LOAD(A);
    stall(A);
    trap *record = hold_reply(A, "MGET k:inner*");
    READ(A, .name = KEY_INNER, .inside = outer);
    invalidate(B, KEY_INNER);
    release(record);
    finish(outer);
    assert_false(redis_supplies(KEY_K));
}

TEST(a_keys_record_is_deleted_before_its_stamp) {
    READ(C, .name = KEY_INNER);
    trap *record = hold(B, "erase k:inner");
    BEGIN_INVALIDATING(B, KEY_INNER);
    sim_call *outer = load_over(KEY_INNER);
    stall(A);
    release(record);
    finish(outer);
    assert_false(redis_supplies(KEY_K));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_read_inside_a_loader_is_fresh),
        ON_BOTH(an_invalidation_reaches_the_entries_and_records_built_on_its_name),
        ON_BOTH(an_announcement_reaches_the_flights_built_on_its_key),
        ON_BOTH(an_inherited_tag_is_a_late_tag),
        ON_BOTH(the_echo_of_an_inner_keys_earlier_invalidation_does_not_stop_the_fill),
        ON_CLUSTER(the_outer_record_lists_the_inner_tokens),
        ON_CLUSTER(the_outer_record_lists_the_inner_root),
        ON_BOTH(nothing_is_written_if_the_inner_read_had_no_tokens),
        ON_CLUSTER(a_second_inner_read_does_not_supply_the_tokens_that_the_first_lacked),
        ON_BOTH(nothing_is_written_if_a_stamp_showed_two_tokens),
        ON_BOTH(the_inner_keys_stamp_is_taken_before_it_is_read),
        ON_CLUSTER(a_keys_record_is_deleted_before_its_stamp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
