/* Tells a loader whether a database replica may be behind what it reads.
 *
 * The journal has every invalidation since the session began, and each tick notes how far it had
 * got. So if the session is older than replica_lag, and has just made a round trip, whatever is not
 * in the journal since then has reached every replica. Redis holds nothing for this, and so can
 * lose nothing.
 * Locks: the journal's lock also guards the milestones. */
#ifndef TANDEM_ENGINE_RECENT_H
#define TANDEM_ENGINE_RECENT_H

#include "engine/load.h"

#define TANDEM_LONGEST_LAG_MS 60000

/* Called by each tick. */
void tandem_recent_mark(tandem_engine *engine, uint64_t now_ms);

/* Call as the loader begins, after the trip if there is Redis. */
void tandem_recent_begin(tandem_load *load);

/* Leaves the positions in `load->lag.positions`. */
tandem_db_route tandem_recent_route(tandem_load *load);

/* Whether a tag added since the last route makes that answer wrong. The load must be sealed. */
bool tandem_recent_misled(tandem_load *load);

#endif
