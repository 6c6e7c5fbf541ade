/* Invalidations that Redis has not acknowledged. Past its bounds the queue becomes one "clear".
 *
 * Invariant: a name leaves only when a retry sent after it was last queued has succeeded.
 * Locks: `lock` guards all of it, and nothing is taken under it. */
#ifndef TANDEM_ENGINE_QUEUE_H
#define TANDEM_ENGINE_QUEUE_H

#include "base/sync.h"
#include "engine/stamps.h"

#include <stdatomic.h>

#define TANDEM_QUEUE_MAX_NAMES 10000
#define TANDEM_QUEUE_MAX_BYTES (8 << 20)

typedef struct tandem_retry_queue {
    pthread_mutex_t lock;
    struct tandem_queued *names;
    size_t bytes;
    uint64_t additions;
    uint64_t clear; /* the addition that last queued a clear; 0 if none is queued */
    _Atomic size_t length;
    _Atomic uint64_t since_ms; /* when the oldest was queued; TANDEM_NEVER if there is none */
} tandem_retry_queue;

void tandem_queue_init(tandem_retry_queue *queue);
void tandem_queue_destroy(tandem_retry_queue *queue);

/* Returns true if that made the queue overflow. `version` is as in tandem_ask. */
bool tandem_queue_add(tandem_retry_queue *queue, tandem_bytes name, uint64_t hash, uint64_t version,
                      uint64_t now_ms);

/* Whether `name`, or a clear, is queued. */
bool tandem_queue_holds(tandem_retry_queue *queue, tandem_bytes name, uint64_t hash);

/* Gives `take` up to `limit` names for a retry, and returns the ticket to remove them with. */
uint64_t tandem_queue_copy(tandem_retry_queue *queue, size_t limit,
                           void (*take)(void *context, tandem_bytes name, uint64_t version),
                           void *context);

/* Removes what an acknowledged retry of `name` covers, unless it has been queued again since. */
void tandem_queue_remove(tandem_retry_queue *queue, tandem_bytes name, uint64_t hash,
                         uint64_t ticket);

#endif
