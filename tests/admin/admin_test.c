/* Usage: admin_test [PATTERN [cluster|sentinel]] */
#include "sweep_cases.h"

#include <stdio.h>
#include <unistd.h>

tandem_admin *admin;

void open_admin(fixture *f, const char *url) {
    tandem_config config = f->config;
    if (url) config.redis_url = url;
    tandem_admin_close(admin);
    assert_ok(tandem_admin_open(&config, &admin));
}

bool is_text(tandem_bytes bytes, const char *text) {
    return bytes.size == strlen(text) && (!bytes.size || !memcmp(bytes.data, text, bytes.size));
}

bool names_process(tandem_bytes name, pid_t pid) {
    char host[80] = "", expected[100];
    REQUIRE(gethostname(host, sizeof host - 1) == 0);
    return is_text(name, FORMAT(expected, "%s:%d", host, (int)pid));
}

test_server *primary_of(const fixture *f, const char *key) {
    return f->redis ? f->redis : topology_primary(topology, slot_of("%s", key));
}

static int tear_down(void **state) {
    tandem_admin_close(admin);
    admin = NULL;
    return topology ? topology_tear_down(state) : fixture_tear_down(state);
}

#define CASE(test, set_up, scope, has_redis)                                                       \
    {                                                                                              \
        #test ": " #scope, test, set_up, tear_down, &(variant) { scope, "default", has_redis }     \
    }
#define ALONE_IN(test, scope) CASE(test, fixture_set_up, scope, true)
#define ALONE(test) ALONE_IN(test, BY_KEY)
#define SPREAD_IN(test, scope) CASE(test, topology_set_up, scope, false)
#define SPREAD(test) SPREAD_IN(test, BY_KEY)

int main(int argc, char **argv) {
    const struct CMUnitTest alone[] = {
        ALONE(explain_names_what_killed_a_value),
        ALONE_IN(explain_names_what_killed_a_value, BY_LATE_TAG),
        ALONE_IN(explain_names_what_killed_a_value, BY_NAMESPACE),
        ALONE_IN(explain_names_what_killed_a_value, BY_OUTER_NAMESPACE),
        ALONE_IN(explain_names_what_killed_a_value, BY_CLEAR),
        ALONE(explain_describes_a_record_and_writes_nothing),
        ALONE(explain_names_the_key_that_a_value_was_built_from),
        ALONE(explain_names_who_loads_and_who_guards),
        ALONE(explain_names_who_refreshes_an_expired_value),
        ALONE(explain_tells_a_restart_from_a_clear),
        ALONE(the_instances_settings_are_adopted),
        ALONE(watch_gives_each_invalidation_once_with_its_sender),
        ALONE(a_forked_child_signs_as_itself),
        ALONE(watch_says_when_it_may_have_missed_some),
        ALONE(the_roster_has_each_open_instance),
        ALONE(a_process_that_exits_leaves_the_roster),
        ALONE(the_roster_shows_an_instance_that_cannot_subscribe),
        ALONE(the_roster_shows_the_silent_and_the_newer_and_forgets_the_old),
        ALONE(a_mistyped_name_or_database_is_doubted),
        ALONE(the_doctor_finds_nothing_broken_and_harms_nothing),
        ALONE(the_doctor_advises_on_settings),
        ALONE(the_doctor_names_missing_rights),
        ALONE(the_doctor_notices_a_full_or_deaf_redis),
        ALONE(a_prefix_is_text_and_a_pattern_is_a_glob),
        ALONE(a_purge_stays_inside_its_cache_and_namespace),
        ALONE(a_purge_reaches_copies_that_redis_lacks_and_derived_values),
        ALONE(a_purge_stops_loads_in_flight),
        ALONE(a_purge_keeps_floors_and_guards),
        ALONE(a_large_purge_is_announced_twice),
        ALONE(a_purge_that_dies_still_reaches_l1),
        ALONE(a_purge_frees_a_full_redis),
        ALONE(an_audit_finds_the_planted_values_and_no_others_under_writes),
        ALONE(an_audit_judges_only_valid_records),
        ALONE(an_audit_waits_for_a_late_invalidation),
        ALONE(a_failing_truth_is_an_error_and_repairs_nothing),
        ALONE(a_sample_is_drawn_evenly_from_valid_values),
    };
    const struct CMUnitTest spread[] = {
        SPREAD_IN(explain_names_what_killed_a_value, BY_LATE_TAG),
        SPREAD(explain_names_who_loads_and_who_guards),
        SPREAD(watch_gives_each_invalidation_once_with_its_sender),
        SPREAD(the_roster_has_each_open_instance),
        SPREAD(the_doctor_finds_nothing_broken_and_harms_nothing),
        SPREAD(a_purge_reaches_copies_that_redis_lacks_and_derived_values),
        SPREAD(a_purge_keeps_floors_and_guards),
        SPREAD(a_large_purge_is_announced_twice),
        SPREAD(a_purge_that_may_have_missed_keys_says_so),
        SPREAD(an_audit_finds_the_planted_values_and_no_others_under_writes),
        SPREAD(watch_follows_a_failover),
        /* The last two are for Cluster alone. */
        SPREAD(explain_blames_a_failover),
        SPREAD(the_doctor_names_a_primary_that_is_down),
    };
    if (argc > 2 && !strcmp(argv[2], "cluster"))
        return run_on_topology(TOPOLOGY_CLUSTER, spread, COUNT_OF(spread), argv);
    if (argc > 2) return run_on_topology(TOPOLOGY_SENTINEL, spread, COUNT_OF(spread) - 2, argv);
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(alone, NULL, NULL) != 0;
}
