/* A record is valid only while its stamps hold the tokens that its load saw. */
#include "engine/stage.h"

static void overtake_a_load(sim_name name) {
    sim_call *old = LOAD(A, LISTED);
    stall(A);
    invalidate(B, name);
    READ(B, .name = KEY_OTHER, .tags = WITH(TAG_T)); /* makes stamps anew */
    finish(old);
    assert_false(redis_supplies(KEY_LISTED));
}

TEST(a_record_lists_the_tokens_from_before_its_load) {
    for_each(OVER_LISTED & ~WITH(KEY_LISTED), overtake_a_load);
}

static void delete_a_stamp(sim_name name) {
    READ(A, LISTED);
    invalidate(B, TAG_U);
    assert_true(redis_supplies(KEY_LISTED));
    invalidate(B, name);
    assert_false(redis_supplies(KEY_LISTED));
    assert_true(is_current(READ(B, LISTED)));
}

TEST(a_missing_stamp_matches_nothing) { for_each(OVER_LISTED, delete_a_stamp); }

TEST(a_stamp_that_a_late_command_makes_again_has_another_token) {
    trap *first = hold(A, "stamps t:t*");
    sim_call *old = READ(A, .tags = WITH(TAG_T), .slow = true);
    send_again(first);
    invalidate(B, TAG_T);
    release(first);
    finish(old);
    assert_false(redis_supplies(KEY_K));
}

TEST(extending_a_stamp_does_not_bring_it_back) {
    sim_call *old = LOAD(A, .tags = WITH(TAG_T));
    stall(A);
    invalidate(B, TAG_T);
    pass(A->engine.settings.ttl_ms / 8); /* more than any jitter, so that the fill extends */
    trap *extension = hold(A, "PEXPIRE t:t");
    finish(old);
    assert_false(redis_supplies(KEY_K));
    release(extension);
    assert_false(redis_supplies(KEY_K));
}

TEST(a_stamp_that_a_load_finds_near_its_end_outlasts_the_load) {
    READ(A, .tags = WITH(TAG_T));
    invalidate(B, KEY_K);
    fake_redis *redis = &primary_of("t:t")->redis;
    fake_key *stamp;
    HASH_FIND_STR(redis->keys, "shop:@t:t", stamp);
    REQUIRE(stamp);
    stamp->expires_ms = redis->now_ms + 1;
    sim_call *load = LOAD(A, .tags = WITH(TAG_T));
    pass(TANDEM_RENEW_EVERY_MS / 2);
    finish(load);
    assert_true(redis_supplies(KEY_K));
}

TEST(a_record_that_lacks_a_declared_tag_is_a_miss) {
    READ(B, .tags = WITH(TAG_U));
    assert_false(READ(A, .tags = WITH(TAG_U), .fresh = true)->loaded);
    assert_true(READ(A, .tags = SIM_TAGS, .fresh = true)->loaded);
}

static void declare_more_than(sim_name tag) {
    unsigned tags = WITH(tag) & SIM_TAGS;
    READ(A, .tags = tags);
    assert_true(l1_answers(A, KEY_K));
    assert_true(READ(A, .tags = tags | WITH(TAG_T))->loaded);
}

TEST(an_entry_that_lacks_a_declared_tag_is_a_miss) {
    for_each(WITH(KEY_K) | WITH(TAG_U), declare_more_than);
}

TEST(a_flight_that_lacks_a_declared_tag_is_not_shared) {
    sim_call *leader = LOAD(A, .late_tags = WITH(TAG_U));
    const sim_call *content = READ(A, .tags = WITH(TAG_U));
    const sim_call *wanting = READ(A, .tags = WITH(TAG_T));
    finish(leader);
    assert_ptr_equal(content->maker, leader);
    assert_ptr_equal(wanting->maker, wanting);
}

/* Leaves the server with what it held before `name` was invalidated. */
static void lose_invalidation(sim_server *server, sim_name name, sim_succession how) {
    sim_replicate(server);
    invalidate(B, name);
    B->isolated = true; /* or its clear would hide the fault */
    sim_replace(server, how);
    pass(BEAT_MS);
}

TEST(a_record_from_an_old_snapshot_is_a_miss) {
    READ(A);
    lose_invalidation(primary_of("k:k"), KEY_K, SIM_RESTART);
    assert_false(redis_supplies(KEY_K));
    assert_true(is_current(READ(A)));
    assert_true(redis_supplies(KEY_K));
}

TEST(a_stamp_from_a_lagging_replica_matches_nothing) {
    assert_ptr_not_equal(primary_of("t:t"), primary_of("k:k"));
    READ(A, .tags = WITH(TAG_T));
    lose_invalidation(primary_of("t:t"), TAG_T, SIM_PROMOTE);
    assert_false(redis_supplies(KEY_K));
    READ(A, .name = KEY_OTHER, .tags = WITH(TAG_T));
    assert_true(redis_supplies(KEY_OTHER));
    assert_false(redis_supplies(KEY_K));
}

TEST(a_lease_that_a_restart_revived_is_not_written_under) {
    fake_flush(&primary_of("k:k")->redis); /* so that the root is obtained with the lease */
    trap *root = hold(A, "stamps r*");
    sim_call *old = READ(A, .slow = true);
    sim_replicate(primary_of("k:k"));
    sim_replace(primary_of("k:k"), SIM_RESTART);
    release(root);
    finish(old);
    assert_false(redis_supplies(KEY_K));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_record_lists_the_tokens_from_before_its_load),
        ON_BOTH(a_missing_stamp_matches_nothing),
        ON_BOTH(a_stamp_that_a_late_command_makes_again_has_another_token),
        ON_BOTH(extending_a_stamp_does_not_bring_it_back),
        ON_BOTH(a_stamp_that_a_load_finds_near_its_end_outlasts_the_load),
        ON_BOTH(a_record_that_lacks_a_declared_tag_is_a_miss),
        ON_BOTH(an_entry_that_lacks_a_declared_tag_is_a_miss),
        ON_BOTH(a_flight_that_lacks_a_declared_tag_is_not_shared),
        ON_BOTH(a_record_from_an_old_snapshot_is_a_miss),
        ON_CLUSTER(a_stamp_from_a_lagging_replica_matches_nothing),
        ON_BOTH(a_lease_that_a_restart_revived_is_not_written_under),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
