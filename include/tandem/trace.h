/* A hook at each end of every operation, for attaching tracing spans. See docs/metrics.md. */
#ifndef TANDEM_TRACE_H
#define TANDEM_TRACE_H

#include <tandem.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Valid until `begin` returns. */
typedef struct tandem_operation {
    /** In static storage: "get", "get_or_load", "peek", "reserve", "get_many", "get_many_or_load",
     * "set", "invalidate", "invalidate_tag", "clear", "invalidate_many", "write_begin",
     * "write_end", or "load" for a call of a loader. Asynchronous calls have the same names. */
    const char *name;
    tandem_bytes key; /**< The key, tag or namespace, if there is exactly one; otherwise empty. */
    size_t count;     /**< Of keys or targets. */
    void *parent;     /**< Of a load: the span of its read, unless that has ended. Or NULL. */
} tandem_operation;

/** Valid until `end` returns. */
typedef struct tandem_outcome {
    tandem_status status; /**< TANDEM_CANCELLED if it was abandoned, or its loader threw. */
    const char *message;  /**< Why it failed or was queued; otherwise "". */
    tandem_source source; /**< Of a read of one key; otherwise TANDEM_FROM_NOWHERE. */
} tandem_outcome;

/** `begin` gives a span, which may be NULL, and `end` gets that exactly once.
 *
 * Threads: both run on the user's threads, with no lock held: inside a blocking call, or inside
 *   the call that starts an asynchronous one and the tandem_async_next() that gives its result. A
 *   load's run around its loader, or up to tandem_load_finish(). Neither may call Tandem. */
typedef struct tandem_tracer {
    void *(*begin)(void *context, const tandem_operation *operation);
    void (*end)(void *context, void *span, const tandem_outcome *outcome);
    void *context;
} tandem_tracer;

#ifdef __cplusplus
}
#endif

#endif
