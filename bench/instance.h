/* A Tandem cache under measurement. Its settings are the defaults, except that L1 keeps a value for
 * as long as Redis does, so that none expires in the middle of a row. */
#ifndef BENCH_INSTANCE_H
#define BENCH_INSTANCE_H

#include "workload.h"

typedef struct bench_instance {
    const char *url;          /* NULL: L1 only */
    size_t tag_count;         /* that each entry has, up to 3 */
    bool namespaced;          /* the entries are in a namespace */
    size_t value_size;        /* 0: BENCH_VALUE_SIZE */
    const char *capture_path; /* NULL: it captures nothing */

    char name[32];
    tandem_cache *root;
    tandem_cache *view; /* where the entries are: `root`, or a namespace of it */
} bench_instance;

/* Opens an empty cache, and waits until it is connected. Opened again after it was closed, it has
 * an empty L1 and the L2 that it had. */
void bench_instance_open(bench_instance *instance);
void bench_instance_close(bench_instance *instance);
void bench_instance_flush(const bench_instance *instance);

/* Loads the value of the bench_instance that is its context. */
tandem_status bench_loader(tandem_load *load, void *instance);

/* Reads `key`, declaring as many of `tags` as the instance's entries have, or loads it. */
static inline void bench_instance_read(bench_instance *instance, const bench_name *key,
                                       const bench_tags *tags, tandem_buffer *value) {
    tandem_bytes declared[] = {tandem_str(BENCH_SHARED_TAG), bench_bytes(&tags->group),
                               bench_bytes(&tags->own)};
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.tags = declared;
    options.tag_count = instance->tag_count;
    bench_ok(tandem_get_or_load(instance->view, bench_bytes(key), &options, bench_loader, instance,
                                value));
}

/* Loads `count` keys that neither tier has, in the order of their ids, and flushes. */
void bench_instance_fill(bench_instance *instance, size_t first, size_t count);

/* Fails unless the statistics that tell operations apart have each grown, since `before`, by
 * `count` times their value in `each`. */
void bench_instance_check(const bench_instance *instance, const tandem_stats *before,
                          const tandem_stats *each, size_t count);

#endif
