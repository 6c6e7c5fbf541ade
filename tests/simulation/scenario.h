/* One random run. Each seed first draws which kinds of call and of fault it will have, so that some
 * runs are calm and others have much of one trouble. */
#ifndef TANDEM_TESTS_SCENARIO_H
#define TANDEM_TESTS_SCENARIO_H

#include "simulation/call.h"

static inline sim_instance *any_instance(void) { return world.instances[sim_draw(SIM_INSTANCES)]; }

/* 0 half the time, so that a run leaves out about half of what it could have. */
static inline unsigned perhaps_up_to(unsigned most) {
    return sim_chance(50) ? 1 + sim_draw(most) : 0;
}

/* Mostly a few milliseconds, and now and then a few seconds. */
static inline uint64_t any_duration(void) { return sim_draw((size_t)1 << sim_draw(13)); }

/* workload.c: schedules the calls. They may go on for some time after the last has begun. */
void workload_start(void);
bool workload_has_begun_all(void);

/* filter.c: a run may have a filter. Forget it either way, before the calls. */
void filter_start(void);
void filter_forget(void);
extern uint64_t filter_denials; /* of a row that does not exist, in all runs */

/* faults.c: the second also repairs what they have left broken. */
void faults_start(void);
void faults_stop(void);

#endif
