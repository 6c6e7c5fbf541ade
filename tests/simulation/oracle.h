/* Holds every call to the promises of docs/guarantees.md, and fails the timeline on a broken one.
 *
 * Each write commits a new version of its name. A value is dead to that write if the name covers it
 * and it saw an older version. It does not ask the engine whether a value is dead. */
#ifndef TANDEM_TESTS_ORACLE_H
#define TANDEM_TESTS_ORACLE_H

#include "simulation/call.h"

void oracle_reset(void);

void oracle_call_begins(sim_call *call);
void oracle_load_begins(sim_call *call);
void oracle_call_ends(sim_call *call);

/* Whether the value that this call made is dead to no write so far. */
bool oracle_is_current(const sim_call *maker);

#endif
