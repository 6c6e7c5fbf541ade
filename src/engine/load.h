/* One run of a loader: the value, and all that it depends on. */
#ifndef TANDEM_ENGINE_LOAD_H
#define TANDEM_ENGINE_LOAD_H

#include "engine/claim.h"

struct tandem_load {
    tandem_op fill; /* what it becomes once the loader has ended: see fill.h */
    tandem_claim claim;
    tandem_bytes key;   /* in the claim's name */
    tandem_load *outer; /* the load whose loader asked for this one, in any cache */
    tandem_start start;

    size_t tag_count, key_count; /* among its stamps */
    bool has_late_tags;
    bool untrusted; /* it read something that was not `trusted` */
    bool partial;   /* it has more dependencies than it could record */
    bool torn;      /* it saw two tokens of one stamp */

    tandem_buffer value;
    bool has_value, not_found;
    uint64_t made_ms, ttl_ms; /* a `ttl_ms` of 0 means that there is nothing to write */
    tandem_builder encoded_stamps;
};

/* NULL if memory ran out. */
tandem_load *tandem_load_create(tandem_engine *engine, const tandem_ask *ask, tandem_bytes name,
                                bool sharded);
void tandem_load_destroy(tandem_load *load);

/* Makes the value depend on `name`. `token` is the one that it was read under, or NULL. After an
 * error the load is `partial`. */
tandem_status tandem_load_depend(tandem_load *load, tandem_name_parts name,
                                 const tandem_token *token);

/* Each makes it depend on all that something which its loader read depends on. */
void tandem_load_inherit(tandem_load *load, const tandem_result *inner);
void tandem_load_inherit_stamps(tandem_load *load, const tandem_stamps *stamps);
void tandem_load_inherit_mark(void *load, const tandem_mark *mark);

/* An error if the loaders that are running, from `load` outwards, may not ask for the key. */
tandem_status tandem_load_admits(const tandem_load *load, const tandem_engine *engine,
                                 tandem_bytes name);

/* Call when the loader has given a value, or none. The result borrows from the load. */
tandem_result tandem_load_result(tandem_load *load, bool not_found, uint64_t now_ms);

#endif
