/* What the database held in each of its states, from the database's own record of old rows.
 *
 * Answers are worked out from the rows, not from the shop's queries or from what it invalidates.
 * So a write that misses a key, tag or namespace is caught as surely as a fault in the cache. */
#ifndef DEMO_HISTORY_H
#define DEMO_HISTORY_H

#include "traffic.h"

typedef struct demo_history demo_history;

typedef struct history_answer {
    uint64_t digest;
    uint32_t since; /**< The answer was the same in every state from this one on. */
} history_answer;

/** Adds triggers that keep each row that is overwritten. Call it before the first change. */
void history_start(const char *db_path);

/** Dies unless the database recorded exactly `changes` changes. */
demo_history *history_load(const char *db_path, uint32_t changes);
void history_destroy(demo_history *history);

/** The right answer to `request` after `state` changes. */
history_answer history_ask(const demo_history *history, demo_request request, uint32_t state);

#endif
