/* Reads records from Redis with their stamps, and judges them. One round trip, or two if a record
 * lists stamps that the reader did not declare. */
#ifndef TANDEM_ENGINE_FETCH_H
#define TANDEM_ENGINE_FETCH_H

#include "engine/engine.h"

typedef enum tandem_finding {
    TANDEM_FOUND_VALUE,
    TANDEM_FOUND_NOTHING,
    TANDEM_FOUND_OTHER,   /* a lease, a dead record or junk: `head` is its start */
    TANDEM_FOUND_UNKNOWN, /* Redis failed, or lacks an invalidation that is queued here */
} tandem_finding;

/* One key. Set `name` and `hash`. What is found is valid until the fetch is freed. */
typedef struct tandem_sought {
    tandem_bytes name;
    uint64_t hash;
    tandem_finding finding;
    tandem_bytes head;
    tandem_result result;
    size_t root;
} tandem_sought;

typedef struct tandem_fetch {
    tandem_engine *engine;
    uint32_t schema;
    tandem_sought *keys;
    size_t key_count;
    tandem_start start;
    tandem_stamps stamps;
    size_t declared, asked; /* how many of the stamps every record must list; have been asked for */
    tandem_batch records;   /* the first round trip */
    bool has_records;
} tandem_fetch;

/* Fills `batch`. `fetch` must be zeroed or freed. */
void tandem_fetch_begin(tandem_fetch *fetch, tandem_engine *engine, const tandem_ask *ask,
                        tandem_sought *keys, size_t key_count, const tandem_start *start,
                        tandem_batch *batch);

/* Takes the replies. True once every key has its finding; otherwise run `batch` again. */
bool tandem_fetch_advance(tandem_fetch *fetch, tandem_batch *batch, uint64_t now_ms);

void tandem_fetch_free(tandem_fetch *fetch);

#endif
