/* What a handle is, and what the public functions share. */
#ifndef TANDEM_API_CACHE_H
#define TANDEM_API_CACHE_H

#include "drivers/runtime.h"

#include <tandem/trace.h>

/* What a cache and its namespaces have in common. It lives until the user has closed them all, and
 * every filter, guard, reservation and tandem_async of theirs. */
typedef struct tandem_core {
    tandem_runtime runtime;
    char *name;
    tandem_tracer tracer;     /* all NULL if there is none */
    struct tandem_tape *tape; /* NULL unless it captures */
    _Atomic size_t handles;
    uint64_t close_timeout_ms;
    struct tandem_core *prev, *next; /* see process.h */
} tandem_core;

struct tandem_cache {
    tandem_core *core;
    tandem_scope scope;
    _Atomic size_t references; /* the user's, and those of work that outlives a call */
};

struct tandem_filter {
    tandem_core *core;
    struct tandem_sieve *sieve;
};

static inline tandem_engine *tandem_engine_of(const tandem_cache *cache) {
    return &cache->core->runtime.engine;
}

static inline tandem_core *tandem_core_retain(tandem_core *core) {
    core->handles++;
    return core;
}

/* tandem_open(); but a passive cache does no I/O yet, and has no threads: see runtime.h. */
tandem_status tandem_open_as(const tandem_config *config, bool is_passive, tandem_cache **cache);

/* `stats` must be zeroed. */
void tandem_runtime_stats(tandem_runtime *runtime, tandem_stats *stats);

/* On a user's thread. The last flushes and closes it, and returns as tandem_close() does. */
tandem_status tandem_core_release(tandem_core *core);

/* Flushes for a bounded time, and logs any invalidations that are left. */
tandem_status tandem_core_flush(tandem_core *core, uint64_t since_ms);

/* On any thread, while the core is open. */
void tandem_cache_release(tandem_cache *cache);

/* A call's options, held beyond the call. */
typedef struct tandem_kept_ask {
    tandem_cache *cache; /* NULL until something is kept */
    tandem_ask ask;
} tandem_kept_ask;

/* False, with nothing kept, if memory ran out. */
bool tandem_ask_keep(tandem_kept_ask *kept, tandem_cache *cache, const tandem_ask *ask);
void tandem_ask_release(tandem_kept_ask *kept);

/* A copy of `count` byte strings in one allocation, or NULL. */
tandem_bytes *tandem_copy_strings(const tandem_bytes *strings, size_t count);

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
    __attribute__((cleanup(tandem_restore_cancellation), unused)) int cancel_state =               \
        tandem_hold_cancellation()

#endif
