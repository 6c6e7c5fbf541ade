/* Deals the faults from a shuffled deck, one a round, so that each comes before any comes twice. */
#ifndef TANDEM_TESTS_TORTURE_SCHEDULE_H
#define TANDEM_TESTS_TORTURE_SCHEDULE_H

#include "torture/faults.h"
#include "torture/repeats.h"

enum { MAX_FAULTS = 48 };

typedef struct schedule {
    const fault *faults[MAX_FAULTS]; /* those that the options allow, the client faults first */
    size_t count, client_count;
    uint64_t strikes[MAX_FAULTS];
    int64_t slowest_recovery_ns, duration_ns;
    repeat_watch repeats;
} schedule;

/* Runs rounds until the options' seconds or operations have passed. */
schedule run_schedule(rig *run);

#endif
