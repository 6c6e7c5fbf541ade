/* When L1 may answer. */
#include "engine/stage.h"

static void assert_l1_answers_for(uint64_t duration_ms) {
    pass(duration_ms - 1);
    assert_true(l1_answers(A, KEY_K));
    pass(1);
    assert_false(l1_answers(A, KEY_K));
}

TEST(l1_stops_answering_max_staleness_after_the_last_heartbeat) {
    READ(A);
    pass(UINT64_C(2) * STALENESS_MS);
    A->bus.silent = true;
    invalidate(B, KEY_K);
    assert_l1_answers_for(STALENESS_MS);
}

TEST(a_late_pong_confirms_only_the_time_of_its_ping) {
    READ(A);
    stall(A);
    pass(BEAT_MS);
    invalidate(B, KEY_K);
    pass(STALENESS_MS / 2);
    sim_hear_next(A);
    assert_l1_answers_for(STALENESS_MS / 2);
}

TEST(a_new_session_does_not_vouch_for_older_entries) {
    READ(A);
    unsubscribe(A);
    invalidate(B, KEY_K);
    resubscribe(A);
    assert_l1_answers_for(STALENESS_MS - BEAT_MS);
}

TEST(without_a_session_an_entry_is_proven_from_when_its_read_began) {
    unsubscribe(A);
    pass(STALENESS_MS);
    sim_call *old = LOAD(A);
    invalidate(B, KEY_K);
    pass(STALENESS_MS / 2);
    finish(old);
    assert_l1_answers_for(STALENESS_MS / 2);
}

TEST(a_session_does_not_vouch_for_what_an_earlier_primary_gave) {
    READ(C);
    sim_server *deposed = primary_of("k:k");
    uint64_t generation = A->generation;
    sim_replace(deposed, SIM_DEPOSE);
    pass(UINT64_C(2) * BEAT_MS);
    assert_true(A->bus.attached);

    /* As over a connection that was taken before the failover was known. */
    trap *record = hold_reply(A, "MGET k:k*");
    A->routes[deposed->shard] = deposed;
    sim_call *read = READ(A);
    A->routes[deposed->shard] = primary_of("k:k");
    read->task.op->batch.generation = generation;
    release(record);
    assert_false(read->loaded);
    assert_l1_answers_for(STALENESS_MS);
}

TEST(the_heartbeat_notices_a_flush_though_a_miss_has_made_a_new_root) {
    READ(A);
    pass(BEAT_MS);
    for (size_t i = 0; i < world.shard_count; i++) fake_flush(&world.primaries[i]->redis);
    READ(A, .name = KEY_OTHER);
    assert_l1_answers_for(BEAT_MS);
}

TEST(an_announcement_that_cannot_be_read_covers_everything) {
    static const char *const messages[] = {"2k:other", "1x:other", "1k/9/lists:other", "1"};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        READ(A);
        assert_true(l1_answers(A, KEY_K));
        sim_publish(&world.primaries[0]->redis, tandem_str(messages[i]));
        pass(0);
        assert_false(l1_answers(A, KEY_K));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(l1_stops_answering_max_staleness_after_the_last_heartbeat),
        ON_BOTH(a_late_pong_confirms_only_the_time_of_its_ping),
        ON_BOTH(a_new_session_does_not_vouch_for_older_entries),
        ON_BOTH(without_a_session_an_entry_is_proven_from_when_its_read_began),
        ON_BOTH(a_session_does_not_vouch_for_what_an_earlier_primary_gave),
        ON_BOTH(the_heartbeat_notices_a_flush_though_a_miss_has_made_a_new_root),
        ON_ONE_PRIMARY(an_announcement_that_cannot_be_read_covers_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
