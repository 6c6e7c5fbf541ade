/* Cached values that differed from what their loader gave.
 *
 * That alone proves nothing: a write may have committed, and not yet invalidated. So a suspect is
 * held for verify_grace_ms. If the very same copy is served after that, no invalidation came for
 * it. It is then invalidated, counted and logged.
 * Locks: `suspects.lock` guards the list, and nothing is taken under it. */
#ifndef TANDEM_ENGINE_SUSPECT_H
#define TANDEM_ENGINE_SUSPECT_H

#include "engine/fetch.h"

/* What one tier serves for a key. Free its `stamps`. */
typedef struct tandem_copy {
    bool is_served, is_new;
    uint64_t digest;   /* of its value: see tandem_digest_value() */
    uint64_t identity; /* tells it from another that was made at another time */
    uint64_t made_ms, version;
    tandem_builder stamps; /* all that it dies with, as in a record */
} tandem_copy;

enum { TANDEM_IN_L1, TANDEM_IN_REDIS, TANDEM_TIERS };

uint64_t tandem_digest_value(const tandem_engine *engine, tandem_bytes value, bool not_found);

/* An expired value is not served, as far as these two say. */
tandem_copy tandem_copy_in_l1(tandem_engine *engine, const tandem_query *query, uint64_t now_ms);
tandem_copy tandem_copy_in_redis(const tandem_engine *engine, const tandem_sought *fetched);

/* False if it is a suspect already, or there is no room for another. */
bool tandem_may_suspect(tandem_engine *engine, uint64_t key_hash);

/* Takes those `copies` that are served. They were seen after `position` in the journal. */
void tandem_suspect(tandem_engine *engine, const tandem_sought *key,
                    tandem_copy copies[TANDEM_TIERS], uint64_t position, uint64_t now_ms);

/* Spawns a second look at each whose time has come. */
void tandem_suspects_if_due(tandem_engine *engine, uint64_t now_ms);

void tandem_suspects_drop(tandem_engine *engine);

#endif
