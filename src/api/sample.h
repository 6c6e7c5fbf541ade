/* Chooses the reads whose hits are verified.
 *
 * Each thread counts down its reads of one key, from a random number whose mean is verify_one_in. A
 * plain hit counts in hit.c, unless it is the last: that, like any other read, counts on the long
 * way, where its loader is at hand.
 *
 * Unlike a refresh, a verification ends before its read does. It can fall on any read, whose loader
 * may use a loop's variable or the request's connection. */
#ifndef TANDEM_API_SAMPLE_H
#define TANDEM_API_SAMPLE_H

#include "api/cache.h"
#include "engine/many.h"

/* These need the thread's record: see tandem_thread_get(). */

/* 0 until it is drawn. Threads that share one may lose counts, which only moves a sample. */
static inline _Atomic uint64_t *tandem_sample_countdown(tandem_engine *engine) {
    return &engine->report.hits[tandem_this_thread->index % TANDEM_HIT_STRIPES].until_sample;
}

/* Whether this thread's next read is the one. */
bool tandem_sample_is_due(tandem_engine *engine);

/* Counts a read, and says whether it was the one. */
bool tandem_sample_count(tandem_engine *engine);

/* Counts a read, and says whether a hit is to be verified. */
bool tandem_sample_read(tandem_engine *engine, const tandem_request *request,
                        const tandem_options *options);

/* Chooses among the keys of a batch. */
void tandem_sample_order(tandem_engine *engine, tandem_order *order, const tandem_options *options);

#endif
