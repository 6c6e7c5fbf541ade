/* Reads one key: from L1, from another caller's flight, from Redis, or from the loader.
 *
 * read.c decides where the answer may come from and hands it over; lead.c is the work of a read
 * that has to get it itself. */
#ifndef TANDEM_ENGINE_READ_H
#define TANDEM_ENGINE_READ_H

#include "engine/fetch.h"
#include "engine/load.h"

/* What the caller gives. All of it is borrowed until the read is freed. */
typedef struct tandem_request {
    tandem_ask ask;
    bool loads;         /* false: a miss is the answer, and nobody is waited for */
    tandem_load *outer; /* the innermost loader that is asking, of any cache; or NULL */
    tandem_buffer *value;
} tandem_request;

typedef struct tandem_read {
    tandem_op op;
    tandem_engine *engine;
    tandem_request request;
    tandem_status status; /* once it has ended; and set it to the loader's after TANDEM_NEED_LOAD */
    tandem_load *load;    /* for TANDEM_NEED_LOAD */

    tandem_builder name;
    tandem_sought sought;
    tandem_load *dependent; /* the innermost loader of this cache that is asking */
    tandem_stamps dependencies;
    uint64_t deadline_ms; /* of all its waiting */

    tandem_seat seat;
    uint64_t boarded_ms, boarded_position;

    tandem_fetch fetch;
    uint64_t poll_ms;
} tandem_read;

/* Then set `op.wake`. It may not be moved. */
void tandem_read_init(tandem_read *read, tandem_engine *engine, const tandem_request *request,
                      tandem_bytes key);

/* It need not have ended, if its batch is not being run: its lease is freed, and others load. */
void tandem_read_free(tandem_read *read);

/* Between read.c and lead.c. */

static inline tandem_read *tandem_read_of(tandem_op *op) {
    return TANDEM_OWNER(op, tandem_read, op);
}

/* The first begins with Redis; the second goes straight to the loader. */
tandem_step tandem_lead, tandem_lead_load;

/* Each ends the read and its flight: with a result that it got itself, or without one. */
tandem_need tandem_read_deliver(tandem_read *read, const tandem_result *result);
tandem_need tandem_read_end(tandem_read *read, tandem_status status);

#endif
