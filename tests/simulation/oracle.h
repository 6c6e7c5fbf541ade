/* Holds every call to the promises of docs/guarantees.md, and fails the timeline on a broken one.
 *
 * Each write commits a new version of its name. A value is dead to that write if the name covers it
 * and it saw an older version. It does not ask the engine whether a value is dead. */
#ifndef TANDEM_TESTS_ORACLE_H
#define TANDEM_TESTS_ORACLE_H

#include "simulation/call.h"

/* More than the world's doubt of a server's clock, both ways. */
#define CLOCK_SLACK_MS 5

/* However its renewals fare. */
#define SURE_GUARD_LIFE_MS 14000

/* In the order of the promises. */
enum { NO_RESURRECTION, OWN_WRITES, BOUNDED_STALENESS, FRESH_ON_DEMAND, FLOORS };

/* What the oracle knows of a call. */
typedef struct sim_facts {
    uint64_t began_ms, ended_ms;
    uint64_t disturbances; /* when it began */
    bool began_calm;
    sim_versions floors[FLOORS]; /* of a read: the oldest that each promise allows it */
    uint32_t version;            /* that a write committed */
    uint64_t acknowledged_ms;    /* of a write; 0 until it is */
} sim_facts;

void oracle_reset(void);

void oracle_call_begins(sim_call *call);
void oracle_load_begins(sim_call *call);
void oracle_call_ends(sim_call *call);

/* Whether the value that this call made is dead to no write so far. */
bool oracle_is_current(const sim_call *maker);

/* Whether a plain read that starts now on the instance must show the write. Notice retries first.
 */
bool oracle_binds(const sim_call *write, const sim_instance *instance);
void oracle_notice_retries(void);

/* The row's version now, as in tandem_ask. */
uint64_t oracle_version_of(sim_name key);

/* options.c: what expiry, versions, guards, modes, limits and routes add to the promises. */
void oracle_check_options_of_load(const sim_call *call);
void oracle_check_options_of_read(const sim_call *read);

#endif
