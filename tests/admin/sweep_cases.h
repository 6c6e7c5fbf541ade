/* The tests of purging and auditing. */
#ifndef TANDEM_TESTS_SWEEP_CASES_H
#define TANDEM_TESTS_SWEEP_CASES_H

#include "cases.h"

#define UNPACED 1000000000

/* A tandem_sweep that is not held back. */
#define SWEEP(...) (&(tandem_sweep){sizeof(tandem_sweep), .keys_per_second = UNPACED, __VA_ARGS__})

/* Loads the keys "STEM:0" and up into Redis, and not into L1. */
void load_numbered(tandem_cache *cache, const char *stem, int count, tandem_batch_loader loader,
                   void *context);

/* purge_cases.c */
test_case a_prefix_is_text_and_a_pattern_is_a_glob, a_purge_stays_inside_its_cache_and_namespace,
    a_purge_reaches_copies_that_redis_lacks_and_derived_values, a_purge_stops_loads_in_flight,
    a_purge_keeps_floors_and_guards, a_large_purge_is_announced_twice,
    a_purge_that_dies_still_reaches_l1, a_purge_frees_a_full_redis,
    a_purge_that_may_have_missed_keys_says_so;

/* audit_cases.c */
test_case an_audit_finds_the_planted_values_and_no_others_under_writes,
    an_audit_judges_only_valid_records, an_audit_waits_for_a_late_invalidation,
    a_failing_truth_is_an_error_and_repairs_nothing, a_sample_is_drawn_evenly_from_valid_values;

#endif
