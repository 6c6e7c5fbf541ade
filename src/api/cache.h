/* What a handle is, and what the public functions share. */
#ifndef TANDEM_API_CACHE_H
#define TANDEM_API_CACHE_H

#include "drivers/runtime.h"

/* What a cache and its namespaces have in common. It lives until the last of them is closed. */
typedef struct tandem_core {
    tandem_runtime runtime;
    _Atomic size_t handles;
    uint64_t close_timeout_ms;
    struct tandem_core *prev, *next; /* see process.h */
} tandem_core;

struct tandem_cache {
    tandem_core *core;
    tandem_scope scope;
};

static inline tandem_engine *tandem_engine_of(const tandem_cache *cache) {
    return &cache->core->runtime.engine;
}

/* Flushes for a bounded time, and logs any invalidations that are left. */
tandem_status tandem_core_flush(tandem_core *core, uint64_t since_ms);

/* A thread is cancelled only inside its loader, where the read is ready for it. */
static inline int tandem_hold_cancellation(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void tandem_restore_cancellation(const int *state) {
    pthread_setcancelstate(*state, NULL);
}

/* Until the end of the block. */
#define TANDEM_UNCANCELLABLE                                                                       \
    __attribute__((cleanup(tandem_restore_cancellation))) int cancel_state =                       \
        tandem_hold_cancellation()

#endif
