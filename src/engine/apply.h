/* What enters and leaves L1.
 *
 * Invariant: an invalidation is in the journal before it purges L1, and a result is checked against
 * the journal in the same step as it enters L1. So one of the two always sees the other. */
#ifndef TANDEM_ENGINE_APPLY_H
#define TANDEM_ENGINE_APPLY_H

#include "engine/engine.h"

/* Applies the invalidation of a name to this instance. One that is not well formed clears it. */
void tandem_apply(tandem_engine *engine, tandem_bytes name);

/* Whether the journal has, in `span`, the key with this hash or anything that the record lists. */
bool tandem_covered(tandem_engine *engine, tandem_span span, uint64_t key_hash,
                    const tandem_record *record);

/* Puts the value of the key `name` in L1, unless it has been invalidated since it began. */
void tandem_keep(tandem_engine *engine, const tandem_scope *scope, tandem_bytes name,
                 uint64_t key_hash, const tandem_result *result);

/* Invalidates the key and puts the value in L1, in one step. After an error it is only invalidated.
 */
tandem_status tandem_replace(tandem_engine *engine, const tandem_scope *scope, tandem_bytes name,
                             const tandem_result *result);

/* What to ask L1 for. */
TANDEM_ALWAYS_INLINE tandem_query tandem_query_of(tandem_engine *engine, const tandem_ask *ask,
                                                  tandem_bytes key) {
    return (tandem_query){tandem_place_of(&engine->local.commons, ask->scope->mark, key), ask->tags,
                          ask->tag_count, ask->schema ^ engine->settings.schema};
}

#endif
