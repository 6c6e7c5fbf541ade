/* Invalidates names in Redis: deletes their records and stamps, and announces them.
 *
 * It goes in rounds, each acknowledged before the next. The first, which most writes do without,
 * prepares: floors, guards, filters and repeats. On one primary each name is then one script. On
 * Cluster it is announced, deleted, has its key's stamp deleted, and is announced again. */
#ifndef TANDEM_ENGINE_ERASE_H
#define TANDEM_ENGINE_ERASE_H

#include "engine/claim.h"
#include "engine/guard.h"

/* How one name fares. */
typedef struct tandem_erasure {
    uint64_t version;  /* as in tandem_ask */
    size_t first, end; /* its commands in the round being run */
    bool failed;
    bool is_outdated;                      /* a higher version has been stated */
    bool spares_record;                    /* a `set` of an older version leaves the newer record */
    bool has_floor, has_repeat, has_guard; /* Redis took each */
} tandem_erasure;

typedef struct tandem_erase {
    tandem_engine *engine;
    tandem_stamps names;
    tandem_erasure *each;
    size_t capacity;

    tandem_bytes position; /* borrowed */
    uint64_t repeat_after_ms;
    struct { /* of the one key */
        tandem_guard_action action;
        tandem_token owner;
    } guard;
    tandem_claim *claim; /* if given, its lease takes the place of the one key's record */

    int round;
    tandem_builder attributes;
    char *error; /* why the first that failed did, or NULL */
} tandem_erase;

void tandem_erase_init(tandem_erase *erase, tandem_engine *engine);
void tandem_erase_free(tandem_erase *erase);

/* Each gives the name's position, or TANDEM_NO_STAMP if memory ran out. */
size_t tandem_erase_add(tandem_erase *erase, tandem_name_parts name, uint64_t version);
size_t tandem_erase_add_name(tandem_erase *erase, tandem_bytes name, uint64_t version);

/* Fills `batch` with the next round. False if there is none. */
bool tandem_erase_next(tandem_erase *erase, tandem_batch *batch, uint64_t now_ms);

/* Takes the replies to that round. */
void tandem_erase_take(tandem_erase *erase, const tandem_batch *batch);

const char *tandem_erase_error(const tandem_erase *erase);

#endif
