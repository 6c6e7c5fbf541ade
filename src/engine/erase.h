/* Invalidates names in Redis: deletes their records and stamps, and announces them.
 *
 * On one primary each name is one script. On Cluster there are four rounds, each acknowledged
 * before the next: announce the tags, delete, delete the keys' stamps, announce everything. */
#ifndef TANDEM_ENGINE_ERASE_H
#define TANDEM_ENGINE_ERASE_H

#include "engine/engine.h"

typedef struct tandem_erase {
    tandem_engine *engine;
    tandem_stamps names;
    const tandem_lease *lease; /* if given, it takes the place of the one key's record */
    struct tandem_erasure {
        size_t first, end; /* its commands in the round being run */
        bool failed;
    } *each;
    int round;
    char *error; /* why the first that failed did, or NULL */
} tandem_erase;

/* Then add its names. */
void tandem_erase_init(tandem_erase *erase, tandem_engine *engine);
void tandem_erase_free(tandem_erase *erase);

/* Adds the next round to `batch`, after whatever it holds. False if there is none. */
bool tandem_erase_next(tandem_erase *erase, tandem_batch *batch);

/* Takes the replies to that round. */
void tandem_erase_take(tandem_erase *erase, const tandem_batch *batch);

/* Once there is no next round. */
bool tandem_erase_acknowledged(const tandem_erase *erase, size_t position);
const char *tandem_erase_error(const tandem_erase *erase);

#endif
