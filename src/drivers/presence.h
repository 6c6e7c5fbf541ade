/* Keeps an instance on its cache's roster in Redis, which `tandem top` reads.
 *
 * It reports with plain commands, so that it is listed even while it has no subscription. On
 * Cluster the roster is in the channel's slot, whose primary the heartbeat has just reached.
 * Threads: any, under the monitor's lock. */
#ifndef TANDEM_DRIVERS_PRESENCE_H
#define TANDEM_DRIVERS_PRESENCE_H

#include "engine/engine.h"
#include "redis/topology.h"

typedef struct tandem_snapshot {
    uint64_t at_ms;
    tandem_stats stats;
} tandem_snapshot;

typedef struct tandem_presence {
    tandem_engine *engine;
    tandem_topology *topology;
    char id[TANDEM_DECIMAL_SIZE + 1];
    uint64_t began_ms, due_ms; /* nothing has been reported while `due_ms` is 0 */
    bool was_well, has_left;
    tandem_snapshot older, newer; /* the window of recent activity starts at `older` */
} tandem_presence;

void tandem_presence_init(tandem_presence *presence, tandem_engine *engine,
                          tandem_topology *topology);

/* Call after each heartbeat, with why that failed or "". Reports if it is time, or health changed.
 */
void tandem_presence_report(tandem_presence *presence, const char *complaint);

/* Reports no more, and takes the instance off the roster if that needs no wait. */
void tandem_presence_leave(tandem_presence *presence);

/* Adds the key of an instance's report to the batch's last command; for no `id`, the roster's. */
void tandem_add_roster_key(const tandem_engine *engine, tandem_batch *batch, tandem_bytes id);

#endif
