/* The tests of tandem/admin.h. `admin` is opened by open_admin(), and closed when the test ends. */
#ifndef TANDEM_TESTS_ADMIN_CASES_H
#define TANDEM_TESTS_ADMIN_CASES_H

#include "deploy/deployment.h"

#include <tandem/admin.h>

extern tandem_admin *admin;

/* With the fixture's settings, and at `url` if one is given. */
void open_admin(fixture *f, const char *url);

bool is_text(tandem_bytes bytes, const char *text);

/* Whether it is "host:pid". */
bool names_process(tandem_bytes name, pid_t pid);

/* The primary that has the slot of a Redis key. */
test_server *primary_of(const fixture *f, const char *key);

typedef void test_case(void **state);

/* explain_cases.c */
test_case explain_names_what_killed_a_value, explain_describes_a_record_and_writes_nothing,
    explain_names_the_key_that_a_value_was_built_from, explain_names_who_loads_and_who_guards,
    explain_names_who_refreshes_an_expired_value, explain_tells_a_restart_from_a_clear,
    explain_blames_a_failover, the_instances_settings_are_adopted;

/* watch_cases.c */
test_case watch_gives_each_invalidation_once_with_its_sender, a_forked_child_signs_as_itself,
    watch_says_when_it_may_have_missed_some, watch_follows_a_failover,
    the_roster_has_each_open_instance, the_roster_shows_an_instance_that_cannot_subscribe,
    the_roster_shows_the_silent_and_the_newer_and_forgets_the_old,
    a_process_that_exits_leaves_the_roster, a_mistyped_name_or_database_is_doubted;

/* doctor_cases.c */
test_case the_doctor_finds_nothing_broken_and_harms_nothing, the_doctor_advises_on_settings,
    the_doctor_names_missing_rights, the_doctor_notices_a_full_or_deaf_redis,
    the_doctor_names_a_primary_that_is_down;

#endif
