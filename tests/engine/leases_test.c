/* One load of a key at a time, and only its holder writes. */
#include "engine/stage.h"

TEST(a_load_whose_lease_was_deleted_writes_nothing) {
    sim_call *old = LOAD(A);
    stall(A);
    invalidate(B, KEY_K);
    finish(old);
    assert_false(redis_supplies(KEY_K));
}

TEST(a_load_does_not_write_under_the_lease_of_a_later_one) {
    sim_call *old = LOAD(A);
    invalidate(B, KEY_K);
    sim_call *later = LOAD(B);
    finish(old);
    assert_false(redis_supplies(KEY_K));
    finish(later);
    assert_true(redis_supplies(KEY_K));
}

TEST(a_lease_that_was_sent_twice_is_not_written_under) {
    trap *first = hold(A, "SET k:k");
    sim_call *old = READ(A, .slow = true);
    send_again(first);
    invalidate(B, KEY_K);
    release(first);
    finish(old);
    assert_false(redis_supplies(KEY_K));
}

TEST(another_instance_waits_for_the_holder_and_is_woken) {
    sim_call *holder = LOAD(A);
    const sim_call *waiter = READ(B);
    assert_false(waiter->ended);
    finish(holder);
    assert_ptr_equal(waiter->maker, holder);
}

TEST(a_lease_is_renewed_while_its_loader_runs) {
    sim_call *holder = LOAD(A);
    pass(UINT64_C(3) * TANDEM_LEASE_MS);
    const sim_call *waiter = READ(B);
    finish(holder);
    assert_ptr_equal(waiter->maker, holder);
}

TEST(no_lease_is_given_once_a_record_has_appeared) {
    trap *lease = hold(B, "SET k:k");
    const sim_call *late = READ(B), *first = READ(A);
    release(lease);
    assert_ptr_equal(late->maker, first);
}

TEST(no_lease_is_given_once_a_rejected_record_has_been_replaced) {
    READ(C, .schema = 1);
    trap *lease = hold(B, "lease k:k");
    const sim_call *late = READ(B), *first = READ(A);
    release(lease);
    assert_ptr_equal(late->maker, first);
}

TEST(a_rejected_record_does_not_block_the_lease) {
    READ(B, .schema = 1);
    assert_true(READ(A)->loaded);
    assert_true(redis_supplies(KEY_K));
}

TEST(a_load_that_fails_frees_its_lease) {
    sim_call *holder = LOAD(A);
    const sim_call *waiter = READ(B);
    finish_with(holder, TANDEM_LOAD_FAILED);
    assert_true(waiter->loaded);
}

TEST(a_load_that_may_not_be_written_frees_its_lease) {
    sim_call *holder = LOAD(A, .late_tags = WITH(TAG_T));
    invalidate(B, TAG_T);
    const sim_call *waiter = READ(B);
    finish(holder);
    assert_true(waiter->loaded);
}

TEST(a_waiter_loads_without_writing_at_wait_timeout) {
    LOAD(A);
    const sim_call *waiter = READ(B);
    pass(B->engine.settings.wait_timeout_ms - 1);
    assert_false(waiter->ended);
    pass(1);
    assert_true(waiter->loaded);
    assert_false(redis_supplies(KEY_K));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_load_whose_lease_was_deleted_writes_nothing),
        ON_BOTH(a_load_does_not_write_under_the_lease_of_a_later_one),
        ON_BOTH(a_lease_that_was_sent_twice_is_not_written_under),
        ON_BOTH(another_instance_waits_for_the_holder_and_is_woken),
        ON_BOTH(a_lease_is_renewed_while_its_loader_runs),
        ON_BOTH(no_lease_is_given_once_a_record_has_appeared),
        ON_BOTH(no_lease_is_given_once_a_rejected_record_has_been_replaced),
        ON_BOTH(a_rejected_record_does_not_block_the_lease),
        ON_BOTH(a_load_that_fails_frees_its_lease),
        ON_BOTH(a_load_that_may_not_be_written_frees_its_lease),
        ON_BOTH(a_waiter_loads_without_writing_at_wait_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
