/* Invalidates whole tables for what the log does not tell: DDL, new rules, a crash, and rows that
 * were written while a table was not published. It compares the catalog with the state in the
 * publication's comment.
 *
 * Invariant: a state is stored only after all that it differs by has been acknowledged, and after
 * every transaction that was then writing to those tables has ended, since the log may lack its
 * rows. No state is stored from before a new slot is made until everything has been invalidated. */
#ifndef TANDEM_FEEDS_CAPTURE_POSTGRES_WATCH_H
#define TANDEM_FEEDS_CAPTURE_POSTGRES_WATCH_H

#include "feeds/capture/postgres/publication.h"
#include "feeds/capture/postgres/slot.h"
#include "feeds/core/stream.h"

#include <jansson.h>

typedef struct tandem_pg_watch {
    tandem_stream *stream;
    tandem_pg_slot *slot;
    tandem_pg_publication publication;

    /* Each of these two is {schema: {table: fingerprint}}. */
    json_t *known;         /* at the last look */
    json_t *unsettled;     /* the tables to invalidate again as each of `writers` ends */
    tandem_buffer writers; /* a PostgreSQL array of virtual transaction ids */

    char *state;         /* the latest that may be stored, unless it has been */
    uint64_t generation; /* counts those */
    uint64_t due_ms, pause_ms;
    bool has_complained;
} tandem_pg_watch;

/* With the slot claimed: readies it and the publication, and takes the first look. If `is_strict`
 * it refuses a table that cannot be published, which otherwise each look invalidates. */
tandem_status tandem_pg_watch_open(tandem_pg_watch *watch, bool is_strict);

/* Call it at `due_ms`. */
tandem_status tandem_pg_watch_look(tandem_pg_watch *watch);

/* All that was given to the courier up to the time when this was `generation` is acknowledged. */
tandem_status tandem_pg_watch_save(tandem_pg_watch *watch, uint64_t generation);

void tandem_pg_watch_close(tandem_pg_watch *watch);

#endif
