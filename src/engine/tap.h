/* Describes reads and writes to whoever is capturing them. No I/O.
 *
 * Keys are sampled by the hash that L1 gives them, which a hit has worked out anyway. While it
 * captures, L1's seed comes from the shared secret, so every instance samples the same keys. */
#ifndef TANDEM_ENGINE_TAP_H
#define TANDEM_ENGINE_TAP_H

#include "engine/glance.h"
#include "local/lookup.h"

static inline bool tandem_is_tapped(const tandem_engine *engine) {
    return TANDEM_UNLIKELY(engine->settings.tap.take != NULL);
}

/* As tandem_local_get(), and captures the hit if the key is sampled. */
tandem_status tandem_tapped_get(tandem_engine *engine, const tandem_query *query, uint64_t now_ms,
                                tandem_buffer *value,
                                bool (*accept)(void *, const tandem_sighting *), void *context);

/* A read of the key `name` that L1 did not answer. `result` is NULL if nothing did. */
void tandem_tap_read(tandem_engine *engine, const tandem_request *request, tandem_bytes name,
                     const tandem_result *result, tandem_source source);

/* An invalidation of `name` or, if `ask` is given, a set of that key. */
void tandem_tap_write(tandem_engine *engine, tandem_bytes name, const tandem_ask *ask,
                      size_t value_size);

#endif
