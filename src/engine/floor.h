/* A key's floor: the highest version that has been stated for it. Nothing lower is cached.
 *
 * A writer raises it before deleting the record, and a loader checks it after taking the lease. So
 * either the loader sees it or the lease is gone, and the two keys need not share a server. Floors
 * that Redis has not taken are kept in L1, under a namespace that no user can name. */
#ifndef TANDEM_ENGINE_FLOOR_H
#define TANDEM_ENGINE_FLOOR_H

#include "engine/engine.h"

typedef enum { TANDEM_FLOOR_IS_HIGHER, TANDEM_FLOOR_RAISED, TANDEM_FLOOR_UNKNOWN } tandem_floor;

/* Adds the command that raises it in Redis, for a value that lives `life_ms`. */
void tandem_floor_raise_in_redis(const tandem_engine *engine, tandem_batch *batch,
                                 tandem_bytes name, uint64_t version, uint64_t life_ms);
tandem_floor tandem_floor_answer(const tandem_batch *batch, size_t index);

/* Each is false if the one kept here is higher. A version of 0 passes, and changes nothing. */
bool tandem_floor_allows(tandem_engine *engine, tandem_bytes name, uint64_t version,
                         uint64_t now_ms);
bool tandem_floor_raise(tandem_engine *engine, tandem_bytes name, uint64_t version,
                        uint64_t now_ms);
/* With apply_lock held. */
bool tandem_floor_raise_locked(tandem_engine *engine, tandem_bytes name, uint64_t version,
                               uint64_t now_ms);

#endif
