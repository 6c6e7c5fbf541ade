/* The instances of one policy at one capacity. An invalidation reaches them all at once, and a load
 * takes no time. */
#ifndef TANDEM_LAB_FLEET_H
#define TANDEM_LAB_FLEET_H

#include "lab/opt.h"
#include "lab/tier.h"

typedef struct tandem_fleet {
    _Alignas(TANDEM_CACHE_LINE) tandem_score score;
    const tandem_plan *plan;
    uint32_t instances;
    tandem_tier **tiers; /* or else: */
    tandem_opt *opt;
    tandem_tier *l2; /* if it is bounded, and so depends on what L1 lets through */
} tandem_fleet;

static inline bool tandem_is_opt(const char *policy) { return strcmp(policy, "opt") == 0; }

/* Set `plan` and the score's policy and capacity, and zero the rest. Stop it even if this fails.
 * These are false if memory ran out. */
bool tandem_fleet_start(tandem_fleet *fleet, const tandem_facts *facts,
                        const tandem_future *future);
bool tandem_fleet_serve(tandem_fleet *fleet, const tandem_parcel *parcel);
void tandem_fleet_stop(tandem_fleet *fleet);

#endif
