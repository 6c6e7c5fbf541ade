/* Reading many keys. many.c takes them through L1 and one survey of Redis; those that are left have
 * reads of their own, which convoy.c runs together, with one call of the loader. */
#ifndef TANDEM_API_MANY_H
#define TANDEM_API_MANY_H

#include "api/read.h"
#include "engine/fetch.h"

typedef struct tandem_many {
    tandem_cache *cache;
    tandem_request request; /* of each, but for its value */
    tandem_supplier supplier;
    const tandem_bytes *keys;
    tandem_buffer *values; /* these three are NULL where they are not wanted */
    tandem_status *statuses;
    tandem_info *infos;

    tandem_status status; /* the first error */
    char message[TANDEM_MESSAGE_SIZE];

    struct tandem_straggler *stragglers;
    size_t straggler_count;
    tandem_builder due; /* keys to be refreshed in the background, as tandem_bytes */
} tandem_many;

/* Gives a key its answer, and plans its refresh if one is wanted. */
void tandem_many_settle(tandem_many *many, size_t index, tandem_verdict verdict);

/* Gives a key a read of its own. `surveyed` may be NULL. */
void tandem_convoy_add(tandem_many *many, size_t index, bool refreshes,
                       const tandem_sought *surveyed);

/* Runs those reads, and frees them however it ends. */
void tandem_convoy_run(tandem_many *many);

#endif
