/* What enters L1.
 *
 * Invariant: an invalidation is in the journal before it purges L1, and a result is checked against
 * the journal in the same step as it enters L1. So one of the two always sees the other. */
#ifndef TANDEM_ENGINE_KEEP_H
#define TANDEM_ENGINE_KEEP_H

#include "engine/engine.h"

/* A hot key asks for a refresh this often at most. */
#define TANDEM_REFRESH_INTERVAL_MS 100

/* Whether the journal has, in `span`, the key with this hash or anything that the record lists. */
bool tandem_covered(tandem_engine *engine, tandem_span span, uint64_t key_hash,
                    const tandem_record *record);

/* From when a read of the value should refresh it. */
uint64_t tandem_refresh_time(const tandem_engine *engine, const tandem_result *result);

/* Puts the value of the key `name` in L1, unless it has been invalidated since it began, or L1 has
 * a higher version. */
void tandem_keep(tandem_engine *engine, const tandem_ask *ask, tandem_bytes name, uint64_t key_hash,
                 const tandem_result *result);

/* Invalidates the key and puts the value in L1, in one step. After an error it is only invalidated.
 */
tandem_status tandem_replace(tandem_engine *engine, const tandem_ask *ask, tandem_bytes name,
                             const tandem_result *result);

/* What to ask L1 for. */
TANDEM_ALWAYS_INLINE tandem_query tandem_query_of(tandem_engine *engine, const tandem_ask *ask,
                                                  tandem_bytes key) {
    return (tandem_query){.place = tandem_place_of(&engine->local.commons, ask->scope->mark, key),
                          .tags = ask->tags,
                          .tag_count = ask->tag_count,
                          .schema = ask->schema ^ engine->settings.schema};
}

#endif
