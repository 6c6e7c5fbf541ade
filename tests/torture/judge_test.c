/* Made-up histories, on each side of each promise's boundary. Times are in milliseconds. */
#include "support/child.h"
#include "torture/judge.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <tandem.h>

#include <cmocka.h>

enum { WRITER = 1, READER, STALENESS = 1000, KEY = SHAPE_PLAIN, NONE = PROMISE_COUNT };

static history *past;

static int set_up(void **state) {
    past = *state = shared_allocate(history_size(100));
    history_init(past, 100, STALENESS, 100);
    past->instance_count = 3;
    return 0;
}

static int tear_down(void **state) {
    shared_free(*state, history_size(100));
    return 0;
}

/* One that takes a millisecond. */
static event *add(event_kind kind, unsigned instance, unsigned name, int64_t at_ms) {
    event *added = history_begin(past, (event){.kind = (uint8_t)kind,
                                               .instance = (uint16_t)instance,
                                               .name = (uint16_t)name,
                                               .groups = name < KEY_COUNT ? groups_of(name) : 0});
    added->began_ns = at_ms * MILLISECOND;
    added->ended_ns = added->began_ns + MILLISECOND;
    return added;
}

static event *read_of(const event *origin, unsigned instance, int64_t at_ms, uint16_t flags) {
    event *read = add(EVENT_READ, instance, origin->name, at_ms);
    read->source = id_of(past, origin);
    read->flags = flags;
    return read;
}

/* With the read that runs it. Both end at `until_ms`. */
static event *load(unsigned key, int64_t at_ms, int64_t until_ms) {
    event *read = add(EVENT_READ, READER, key, at_ms), *made = add(EVENT_LOAD, READER, key, at_ms);
    read->source = id_of(past, made);
    made->cause = id_of(past, read);
    made->ended_ns = read->ended_ns = until_ms * MILLISECOND;
    return made;
}

/* A value from before an invalidation of `name` that is called at 100 and returns at 101. */
static event *dead_value(unsigned key, unsigned name, tandem_status status) {
    event *made = load(key, 10, 20);
    add(EVENT_INVALIDATION, WRITER, name, 100)->status = (uint8_t)status;
    return made;
}

static unsigned broken_promise(void) {
    verdict found = judge(past);
    index_free(&found.index);
    assert_in_range(violation_count(&found), 0, 1);
    unsigned which = 0;
    while (which < NONE && !found.tallies[which].broken) which++;
    return which;
}

#define TEST(name) static void name(void **state __attribute__((unused)))
#define EXPECT(which) assert_int_equal(broken_promise(), which)

static void check_boundary(const event *dead, unsigned instance, uint16_t flags, int64_t binds_ms,
                           promise which) {
    read_of(dead, instance, binds_ms, flags);
    EXPECT(NONE);
    read_of(dead, instance, binds_ms + 1, flags);
    EXPECT(which);
}

TEST(redis_may_not_supply_a_value_once_its_key_is_acknowledged) {
    event *dead = dead_value(KEY, KEY, TANDEM_OK);
    read_of(dead, READER, 101, 0)->tier = TANDEM_FROM_REDIS;
    read_of(dead, READER, 102, 0)->tier = TANDEM_FROM_LOCAL;
    EXPECT(NONE);
    read_of(dead, READER, 102, 0)->tier = TANDEM_FROM_REDIS;
    EXPECT(P1);
}

TEST(a_writer_is_bound_by_its_own_queued_clear) {
    check_boundary(dead_value(KEY, WHOLE_CACHE, TANDEM_QUEUED), WRITER, 0, 101, P2);
}

TEST(others_are_bound_by_an_outer_namespace_after_max_staleness) {
    check_boundary(dead_value(SHAPE_IN_INNER_NAMESPACE, FIRST_NAMESPACE, TANDEM_OK), READER, 0,
                   101 + STALENESS, P3);
}

TEST(a_fresh_read_is_bound_by_a_late_tag) {
    event *dead = dead_value(SHAPE_LATE_TAGGED, FIRST_TAG, TANDEM_OK);
    dead->groups |= group_of(FIRST_TAG);
    check_boundary(dead, READER, READ_FRESH, 101, P4);
}

TEST(a_value_dies_with_the_one_that_it_was_built_from) {
    event *inner = read_of(dead_value(KEY, KEY, TANDEM_OK), READER, 30, 0);
    event *outer = load(SHAPE_DERIVED, 29, 40);
    outer->source = id_of(past, inner);
    check_boundary(outer, READER, READ_FRESH, 101, P4);
}

TEST(not_found_dies_like_a_value) {
    dead_value(KEY, KEY, TANDEM_OK)->status = TANDEM_NOT_FOUND;
    past->events[1].status = TANDEM_NOT_FOUND;
    add(EVENT_READ, WRITER, KEY, 102)->status = TANDEM_NOT_FOUND;
    EXPECT(P2);
}

TEST(a_set_is_killed_only_by_a_call_after_its_return) {
    event *set = add(EVENT_SET, READER, KEY, 99);
    add(EVENT_INVALIDATION, WRITER, KEY, 100);
    read_of(set, WRITER, 200, 0);
    EXPECT(NONE);
    set->ended_ns--;
    EXPECT(P2);
}

TEST(a_queued_invalidation_binds_others_once_flushed) {
    event *dead = dead_value(KEY, KEY, TANDEM_QUEUED);
    add(EVENT_FLUSH, WRITER, 0, 50);
    add(EVENT_FLUSH, WRITER, 0, 150)->status = TANDEM_TIMEOUT;
    add(EVENT_FLUSH, WRITER, 0, 200);
    add(EVENT_FLUSH, WRITER, 0, 300);
    check_boundary(dead, READER, READ_FRESH, 201, P6);
}

static void check_failover(int64_t writer_learns_ms, int64_t reader_learns_ms) {
    event *failover = add(EVENT_FAULT, 0, 0, 50);
    failover->flags = FAULT_DEPOSES;
    failover->ended_ns = 900 * MILLISECOND;
    event *dead = dead_value(KEY, KEY, TANDEM_OK);
    add(EVENT_FLUSH, WRITER, 0, writer_learns_ms - 1)->flags = FLUSH_NEW_SESSION;
    add(EVENT_FLUSH, READER, 0, reader_learns_ms - 1)->flags = FLUSH_NEW_SESSION;
    read_of(dead, READER, 499, READ_FRESH);
    EXPECT(NONE);
    read_of(dead, READER, 501, READ_FRESH);
    EXPECT(P4);
}

TEST(a_deposed_primary_excuses_until_the_writer_has_learned) { check_failover(500, 60); }

TEST(a_deposed_primary_excuses_until_the_reader_has_learned) { check_failover(60, 500); }

TEST(a_second_load_needs_a_reason) {
    load(KEY, 10, 50);
    load(KEY, 30, 60);
    EXPECT(P5);
    add(EVENT_TROUBLE, WRITER, 0, 31);
    add(EVENT_INVALIDATION, WRITER, KEY + SHAPE_COUNT, 20);
    EXPECT(P5);
    event *reason = add(EVENT_TROUBLE, WRITER, 0, 20);
    EXPECT(NONE);
    reason->kind = EVENT_FAULT;
    EXPECT(NONE);
    reason->flags = FAULT_SPARES_LOADS;
    EXPECT(P5);
}

TEST(a_read_may_fail_only_with_a_loader) {
    load(KEY, 10, 50)->status = TANDEM_LOAD_FAILED;
    past->events[1].status = TANDEM_LOAD_FAILED;
    add(EVENT_READ, READER, KEY, 49)->status = TANDEM_LOAD_FAILED;
    EXPECT(NONE);
    add(EVENT_READ, READER, KEY, 51)->status = TANDEM_LOAD_FAILED;
    EXPECT(P6);
}

TEST(another_keys_value_is_wrong) {
    read_of(load(KEY, 10, 20), READER, 30, 0)->name = KEY + SHAPE_COUNT;
    EXPECT(INTEGRITY);
}

TEST(an_older_version_is_not_stored_unless_redis_lost_the_newer) {
    add(EVENT_INVALIDATION, WRITER, KEY, 10)->version = 5;
    event *lagging = load(KEY, 20, 30);
    lagging->version = 4;
    read_of(lagging, READER, 40, 0)->tier = TANDEM_FROM_REDIS;
    EXPECT(VERSIONS);
    add(EVENT_FAULT, 0, 0, 15)->flags = FAULT_ON_SERVER;
    EXPECT(NONE);
    read_of(lagging, READER, 50, 0)->version = 5;
    EXPECT(VERSIONS);
}

TEST(nothing_is_stored_under_a_dead_writers_guard) {
    read_of(load(KEY, 20, 30), READER, 40, 0)->tier = TANDEM_FROM_REDIS;
    event *guard = add(EVENT_GUARD, WRITER, KEY, 10);
    EXPECT(NONE);
    guard->ended_ns = NEVER;
    EXPECT(GUARDS);
}

TEST(a_filter_may_deny_a_new_row_only_for_max_staleness) {
    event *insert = add(EVENT_INSERT, WRITER, 0, 100);
    event *lookup = add(EVENT_LOOKUP, READER, 0, 101 + STALENESS);
    lookup->cause = id_of(past, insert);
    lookup->status = TANDEM_NOT_FOUND;
    EXPECT(NONE);
    lookup->began_ns++;
    EXPECT(FILTER);
}

TEST(a_repeat_binds_once_it_has_left_a_server_that_lost_nothing) {
    add(EVENT_INVALIDATION, WRITER, KEY, 10)->flags = WRITE_REPEATS;
    event *old = load(KEY, 8 + REPEAT_AFTER_MS, 120);
    add(EVENT_FLUSH, 0, 0, 5);
    add(EVENT_FLUSH, 0, 0, 20)->ended_ns = 200 * MILLISECOND;
    check_boundary(old, READER, READ_FRESH, 200, REPEATS);
    event *fault = add(EVENT_FAULT, 0, 0, 150);
    EXPECT(REPEATS);
    fault->flags = FAULT_ON_SERVER;
    EXPECT(NONE);
}

TEST(a_row_from_a_replica_is_as_old_as_its_lag) {
    add(EVENT_INVALIDATION, WRITER, KEY, 100);
    event *made = load(KEY, 150, 160);
    past->events[made->cause].tier = TANDEM_FROM_LOADER;
    made->lag_ms = 50;
    EXPECT(NONE);
    made->lag_ms = 51;
    EXPECT(REPLICAS);
    made->flags = LOAD_ROUTED_EARLY;
    EXPECT(NONE);
    read_of(made, READER, 170, 0)->tier = TANDEM_FROM_REDIS;
    EXPECT(REPLICAS);
}

TEST(outage_staleness_extends_the_bound_of_l1_alone) {
    event *read = read_of(dead_value(KEY, KEY, TANDEM_OK), READER, 101 + STALENESS, READ_SHIELDED);
    read->began_ns += past->outage_staleness_ns;
    read->tier = TANDEM_FROM_SHARED;
    EXPECT(P3);
    read->tier = TANDEM_FROM_LOCAL;
    EXPECT(NONE);
    read->began_ns++;
    EXPECT(OUTAGES);
}

/* Each has a key of its own, so that P5 has no say. */
static event *limited_load(unsigned number, int64_t at_ms, int64_t until_ms) {
    event *made = load(number * SHAPE_COUNT, at_ms, until_ms);
    past->events[made->cause].flags = READ_SHIELDED;
    return made;
}

TEST(loads_may_overlap_up_to_the_limit) {
    past->loads_per_second = 1000;
    for (unsigned i = 0; i < MOST_CONCURRENT_LOADS; i++) limited_load(i, 10, 50 + i);
    event *extra = limited_load(MOST_CONCURRENT_LOADS, 50, 60);
    EXPECT(NONE);
    extra->began_ns--;
    EXPECT(LIMITS);
    extra->flags = LOAD_SHARES_TURN;
    EXPECT(NONE);
}

TEST(loads_may_outrun_their_rate_only_by_a_burst) {
    past->loads_per_second = 2;
    limited_load(0, 10, 20);
    event *second = limited_load(1, 410, 420);
    EXPECT(NONE);
    second->began_ns -= 20 * MILLISECOND;
    EXPECT(LIMITS);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(redis_may_not_supply_a_value_once_its_key_is_acknowledged),
        CASE(a_writer_is_bound_by_its_own_queued_clear),
        CASE(others_are_bound_by_an_outer_namespace_after_max_staleness),
        CASE(a_fresh_read_is_bound_by_a_late_tag),
        CASE(a_value_dies_with_the_one_that_it_was_built_from),
        CASE(not_found_dies_like_a_value),
        CASE(a_set_is_killed_only_by_a_call_after_its_return),
        CASE(a_queued_invalidation_binds_others_once_flushed),
        CASE(a_deposed_primary_excuses_until_the_writer_has_learned),
        CASE(a_deposed_primary_excuses_until_the_reader_has_learned),
        CASE(a_second_load_needs_a_reason),
        CASE(a_read_may_fail_only_with_a_loader),
        CASE(another_keys_value_is_wrong),
        CASE(an_older_version_is_not_stored_unless_redis_lost_the_newer),
        CASE(nothing_is_stored_under_a_dead_writers_guard),
        CASE(a_filter_may_deny_a_new_row_only_for_max_staleness),
        CASE(a_repeat_binds_once_it_has_left_a_server_that_lost_nothing),
        CASE(a_row_from_a_replica_is_as_old_as_its_lag),
        CASE(outage_staleness_extends_the_bound_of_l1_alone),
        CASE(loads_may_overlap_up_to_the_limit),
        CASE(loads_may_outrun_their_rate_only_by_a_burst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
