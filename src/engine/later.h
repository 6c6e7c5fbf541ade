/* Invalidations to be made again after a delay.
 *
 * They wait in Redis, where any instance can take them when they are due: each looks when it hears
 * of one, and at the start of a session. One stays there until it has been acknowledged. Those that
 * Redis did not take wait here; too many of those become one clear.
 * Locks: `later.lock` guards the list here, and nothing is taken under it. */
#ifndef TANDEM_ENGINE_LATER_H
#define TANDEM_ENGINE_LATER_H

#include "engine/engine.h"

void tandem_later_add(tandem_engine *engine, tandem_bytes name, uint64_t due_ms);

/* Spawns what is due. */
void tandem_later_if_due(tandem_engine *engine, uint64_t now_ms);

/* Spawns another try at giving Redis those that wait here. */
void tandem_later_hand_over(tandem_engine *engine, uint64_t now_ms);
bool tandem_later_waits(tandem_engine *engine);

/* Drops those that wait here. */
void tandem_later_drop(tandem_engine *engine);

#endif
