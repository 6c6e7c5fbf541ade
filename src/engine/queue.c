#include "engine/queue.h"

#include "base/clock.h"
#include "base/memory.h"

typedef struct tandem_queued {
    UT_hash_handle hh;
    uint64_t addition, version, since_ms;
    char name[];
} tandem_queued;

void tandem_queue_init(tandem_retry_queue *queue) {
    pthread_mutex_init(&queue->lock, NULL);
    queue->since_ms = TANDEM_NEVER;
}

static void drop_names(tandem_retry_queue *queue) {
    tandem_queued *queued = queue->names;
    HASH_CLEAR(hh, queue->names);
    for (tandem_queued *next; queued; queued = next) {
        next = queued->hh.next;
        free(queued);
    }
    queue->bytes = 0;
}

void tandem_queue_destroy(tandem_retry_queue *queue) {
    drop_names(queue);
    pthread_mutex_destroy(&queue->lock);
}

static tandem_queued *find(const tandem_retry_queue *queue, tandem_bytes name, uint64_t hash) {
    tandem_queued *queued;
    HASH_FIND_BYHASHVALUE(hh, queue->names, name.data, name.size, (unsigned)hash, queued);
    return queued;
}

/* NULL if there is no room for it. */
static tandem_queued *create(tandem_retry_queue *queue, tandem_bytes name, uint64_t hash) {
    if (HASH_COUNT(queue->names) == TANDEM_QUEUE_MAX_NAMES ||
        queue->bytes + name.size > TANDEM_QUEUE_MAX_BYTES)
        return NULL;
    tandem_queued *queued = calloc(1, sizeof *queued + name.size);
    if (!queued) return NULL;
    memcpy(queued->name, name.data, name.size);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, queue->names, queued->name, name.size, (unsigned)hash, queued);
    if (!queued->hh.tbl) {
        free(queued);
        return NULL;
    }
    queue->bytes += name.size;
    return queued;
}

static void unlock_changed(tandem_retry_queue *queue) {
    if (!queue->clear) queue->since_ms = queue->names ? queue->names->since_ms : TANDEM_NEVER;
    queue->length = HASH_COUNT(queue->names) + (queue->clear != 0);
    pthread_mutex_unlock(&queue->lock);
}

bool tandem_queue_add(tandem_retry_queue *queue, tandem_bytes name, uint64_t hash, uint64_t version,
                      uint64_t now_ms) {
    pthread_mutex_lock(&queue->lock);
    bool clears = queue->clear || tandem_name_kind(name) == TANDEM_KIND_ROOT;
    tandem_queued *queued = clears ? NULL : find(queue, name, hash);
    if (!clears && !queued) queued = create(queue, name, hash);
    if (queued) {
        if (!queued->addition) queued->since_ms = now_ms;
        queued->addition = ++queue->additions;
        queued->version = tandem_max(queued->version, version);
    } else {
        queue->clear = ++queue->additions;
        queue->since_ms = tandem_min(queue->since_ms, now_ms);
        drop_names(queue);
    }
    unlock_changed(queue);
    return !clears && !queued;
}

bool tandem_queue_holds(tandem_retry_queue *queue, tandem_bytes name, uint64_t hash) {
    pthread_mutex_lock(&queue->lock);
    bool held = queue->clear || find(queue, name, hash);
    pthread_mutex_unlock(&queue->lock);
    return held;
}

uint64_t tandem_queue_copy(tandem_retry_queue *queue, size_t limit,
                           void (*take)(void *context, tandem_bytes name, uint64_t version),
                           void *context) {
    pthread_mutex_lock(&queue->lock);
    if (queue->clear) take(context, TANDEM_ROOT_NAME, 0);
    for (tandem_queued *queued = queue->names; queued && limit; queued = queued->hh.next, limit--)
        take(context, (tandem_bytes){queued->name, queued->hh.keylen}, queued->version);
    uint64_t ticket = queue->additions;
    pthread_mutex_unlock(&queue->lock);
    return ticket;
}

void tandem_queue_remove(tandem_retry_queue *queue, tandem_bytes name, uint64_t hash,
                         uint64_t ticket) {
    pthread_mutex_lock(&queue->lock);
    tandem_queued *queued = find(queue, name, hash);
    if (queued && queued->addition <= ticket) {
        HASH_DELETE(hh, queue->names, queued);
        queue->bytes -= name.size;
        free(queued);
    }
    if (tandem_name_kind(name) == TANDEM_KIND_ROOT && queue->clear <= ticket) queue->clear = 0;
    unlock_changed(queue);
}
