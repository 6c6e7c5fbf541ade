/* Reads many keys. many.c takes them through L1 and a survey of Redis; those that are left have
 * reads of their own, which convoy.c runs together, with one call of the loader. */
#ifndef TANDEM_ENGINE_MANY_H
#define TANDEM_ENGINE_MANY_H

#include "engine/fetch.h"
#include "engine/glance.h"
#include "engine/group.h"

/* What the caller gives. All of it is borrowed. */
typedef struct tandem_order {
    tandem_request request; /* of each key, but for its value */
    const tandem_bytes *keys;
    size_t count;
    /* All NULL if the request `refreshes`. Only keys whose status is TANDEM_MISS are read. */
    tandem_buffer *values;
    tandem_status *statuses;
    tandem_info *infos;   /* may be NULL */
    bool refreshes_later; /* or else before it ends */
    /* The key at `first_sample` is verified if it is a hit, and so is each `sample_step` on. */
    size_t first_sample, sample_step; /* a step of 0: none is */
} tandem_order;

typedef struct tandem_many {
    tandem_op op;
    tandem_engine *engine;
    tandem_order order;
    tandem_status status;   /* once it has ended: the first key's error, or TANDEM_OK */
    tandem_builder due;     /* the keys to be refreshed later, as tandem_bytes */
    tandem_builder sampled; /* likewise, the hits to be verified */

    /* For TANDEM_NEED_LOAD. Set `loaded` to the loader's status afterwards. */
    tandem_load *common; /* stands for them all: see tandem_load_create_batch() */
    tandem_load **loads;
    size_t load_count;
    tandem_status loaded;

    size_t failed_index;
    char *message;
    struct {
        size_t next; /* the first key that has not been looked at */
        tandem_sought *keys;
        size_t *indexes, count, capacity;
        tandem_builder names;
        tandem_fetch fetch;
    } survey;
    tandem_group group;
    struct tandem_straggler *stragglers;
    size_t straggler_count, most_stragglers;
    tandem_turn turn;
    tandem_buffer unwanted;
} tandem_many;

/* Then set `op.wake`. It may not be moved. */
void tandem_many_init(tandem_many *many, tandem_engine *engine, const tandem_order *order);

/* Once it has ended: takes the keys to be refreshed later, as tandem_bytes. If there are none it
 * takes those to be verified, and makes `ask` say so. */
tandem_builder tandem_many_take_due(tandem_many *many, tandem_ask *ask);

/* It need not have ended, if its batch is not being run. */
void tandem_many_free(tandem_many *many);

/* Between many.c and convoy.c. */

/* Gives a key its answer, and plans its refresh if one is wanted. */
void tandem_many_settle(tandem_many *many, size_t index, tandem_verdict verdict);

/* Gives a key a read of its own. `surveyed` may be NULL. */
void tandem_convoy_add(tandem_many *many, size_t index, bool refreshes,
                       const tandem_sought *surveyed);
tandem_step tandem_convoy_run;
void tandem_convoy_free(tandem_many *many);

#endif
