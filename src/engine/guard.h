/* A guard keeps a key out of the cache. In Redis it sits in the record's key, where it blocks every
 * lease and survives every invalidation. This instance also keeps a list of its own.
 *
 * Locks: `guards.lock` guards the list, and nothing is taken under it. */
#ifndef TANDEM_ENGINE_GUARD_H
#define TANDEM_ENGINE_GUARD_H

#include "engine/engine.h"

typedef enum {
    TANDEM_GUARD_NOTHING,
    TANDEM_GUARD_ADD,
    TANDEM_GUARD_RENEW,
    TANDEM_GUARD_REMOVE
} tandem_guard_action;

typedef struct tandem_hold {
    tandem_builder name;
    tandem_token owner;
    uint64_t renew_at_ms;
    bool listed;
    struct tandem_hold *prev, *next;
} tandem_hold;

/* Lists it here; a write then takes it to Redis. False, with nothing to free, if memory ran out. */
bool tandem_hold_begin(tandem_engine *engine, tandem_hold *hold, tandem_name_parts key,
                       uint64_t now_ms);

/* Takes it off the list. Its name is still to be freed. */
void tandem_hold_end(tandem_engine *engine, tandem_hold *hold);

/* Whether this instance guards the key. */
bool tandem_is_guarded(tandem_engine *engine, tandem_bytes name);

/* Whether this owner still does. */
bool tandem_is_held(tandem_engine *engine, const tandem_token *owner);

/* Adds a command whose reply is 1 if the owner holds the guard afterwards. */
void tandem_guard_command(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name,
                          tandem_guard_action action, const tandem_token *owner);

/* In a forked child. */
void tandem_holds_forget(tandem_engine *engine);

#endif
