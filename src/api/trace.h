/* Calls the user's tracer around operations, and times loaders. */
#ifndef TANDEM_API_TRACE_H
#define TANDEM_API_TRACE_H

#include "api/cache.h"

/* An operation between its two hooks. All zeros if it is not traced, or has ended. */
typedef struct tandem_trace {
    const tandem_tracer *tracer;
    void *span;
} tandem_trace;

tandem_trace tandem_trace_operation(const tandem_tracer *tracer, tandem_operation operation);

/* `cache` may be NULL, and `keys` anything that the user gave. */
static inline tandem_trace tandem_trace_begin(const tandem_cache *cache, const char *name,
                                              const tandem_bytes *keys, size_t count) {
    if (!cache || TANDEM_LIKELY(!cache->core->tracer.begin)) return (tandem_trace){0};
    tandem_operation operation = {.name = name, .count = count};
    if (keys && count == 1) operation.key = *keys;
    return tandem_trace_operation(&cache->core->tracer, operation);
}

void tandem_trace_outcome(tandem_trace *trace, tandem_outcome outcome);

/* Returns `status`, which tandem_last_error() explains. */
static inline tandem_status tandem_trace_end(tandem_trace *trace, tandem_status status,
                                             tandem_source source) {
    if (TANDEM_UNLIKELY(trace->tracer))
        tandem_trace_outcome(trace, (tandem_outcome){status, tandem_last_error(), source});
    return status;
}

static inline void tandem_trace_abandon(tandem_trace *trace) {
    if (TANDEM_UNLIKELY(trace->tracer))
        tandem_trace_outcome(trace, (tandem_outcome){.status = TANDEM_CANCELLED});
}

/* One that ends with its block, even if a loader throws. */
#define TANDEM_SCOPED_TRACE __attribute__((cleanup(tandem_trace_abandon))) tandem_trace

/* A call of a loader. All zeros while there is none. */
typedef struct tandem_loading {
    tandem_core *core;
    const tandem_load *load;
    int64_t began_ns;
    tandem_trace trace;
} tandem_loading;

/* `load` stands for all the `loads`. `parent` is the span of their read, or NULL. */
tandem_loading tandem_loading_begin(tandem_core *core, const tandem_load *load,
                                    tandem_load *const *loads, size_t count, void *parent);

/* Does nothing if it has ended. */
void tandem_loading_end(tandem_loading *loading, tandem_status status);

#endif
