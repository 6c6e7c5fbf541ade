/* Calls that never block, for event loops. Tandem's own thread talks to Redis; the results, and the
 * loads that are needed, come back as events.
 *
 * Threads: one at a time may use a tandem_async and its calls. A load may be finished from any.
 * Fork: a child may only close its parent's tandem_async, and open its own. */
#ifndef TANDEM_ASYNC_H
#define TANDEM_ASYNC_H

#include <tandem.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tandem_async tandem_async;

/** A call that is under way. Valid until its last event has been taken. */
typedef struct tandem_call tandem_call;

typedef enum tandem_event_kind {
    /** Read `load`'s key from the database, then call tandem_load_finish(). To make its value
     * depend on reads of the cache, give them `load` as their options' `outer`. */
    TANDEM_EVENT_LOAD,
    /** The call's result. Every call has exactly one. */
    TANDEM_EVENT_DONE,
    /** Follows a result that was not `last`: the refresh that it began, loaded or not, is over. */
    TANDEM_EVENT_REFRESHED
} tandem_event_kind;

/** What it points to, except `load`, lasts until the next tandem_async_next(). */
typedef struct tandem_event {
    tandem_event_kind kind;
    bool last; /**< The call has no more events, so its context can go. */
    void *context;
    tandem_load *load;
    /** The keys to read: `load` alone or, for a batch, those that `load` stands for. They are as a
     * tandem_batch_loader's, and last until `load` is finished. */
    tandem_load *const *loads;
    size_t load_count;
    tandem_status status; /**< As the blocking call would return, or TANDEM_CANCELLED. */
    const char *message;  /**< As tandem_last_error() would say. */
    tandem_bytes value;   /**< A NUL follows it. */
    tandem_format format;
    tandem_info info;
} tandem_event;

/** Serves `cache` and all its namespaces, and keeps them open until it is closed. */
TANDEM_API tandem_status tandem_async_open(tandem_cache *cache, tandem_async **async);

/** Cancels the reads, waits for Redis to answer what has been sent, and drops the events. Loads
 * that have been handed out must still be finished. NULL is ignored. */
TANDEM_API void tandem_async_close(tandem_async *async);

/** A descriptor that is readable while there may be events. Only poll it. */
TANDEM_API int tandem_async_fd(const tandem_async *async);

/** Takes the next event. Call it until it returns false before polling again. */
TANDEM_API bool tandem_async_next(tandem_async *async, tandem_event *event);

/* Each call below copies its arguments. It returns TANDEM_PENDING, and then has events that carry
 * `context`; or any other status, and then has none. */

/** An L1 hit is answered at once, in `value` and the options' `info`. `call` may be NULL. */
TANDEM_API tandem_status tandem_async_get_or_load(tandem_async *async, tandem_cache *cache,
                                                  tandem_bytes key, const tandem_options *options,
                                                  tandem_buffer *value, void *context,
                                                  tandem_call **call);
TANDEM_API tandem_status tandem_async_get(tandem_async *async, tandem_cache *cache,
                                          tandem_bytes key, const tandem_options *options,
                                          tandem_buffer *value, void *context, tandem_call **call);

/** `values`, `statuses` and the options' `info` are written until TANDEM_EVENT_DONE, or until
 * `async` is closed. If every key is a plain L1 hit, the call returns TANDEM_OK. */
TANDEM_API tandem_status tandem_async_get_many_or_load(tandem_async *async, tandem_cache *cache,
                                                       const tandem_bytes *keys, size_t count,
                                                       const tandem_options *options,
                                                       tandem_buffer *values,
                                                       tandem_status *statuses, void *context,
                                                       tandem_call **call);
TANDEM_API tandem_status tandem_async_get_many(tandem_async *async, tandem_cache *cache,
                                               const tandem_bytes *keys, size_t count,
                                               const tandem_options *options, tandem_buffer *values,
                                               tandem_status *statuses, void *context,
                                               tandem_call **call);

/** Ends a read soon, with TANDEM_CANCELLED unless it has its result already. Other callers of the
 * key go on. A load that has been handed out must still be finished. */
TANDEM_API void tandem_async_cancel(tandem_call *call);

/* A write holds, on this instance too, once its event says TANDEM_OK or TANDEM_QUEUED. One that
 * does not return TANDEM_PENDING has done nothing, and has not freed its guard. */

TANDEM_API tandem_status tandem_async_set(tandem_async *async, tandem_cache *cache,
                                          tandem_bytes key, tandem_bytes value,
                                          const tandem_options *options, void *context);

/** `targets` itself, though not what it points to, must last until the event: it gets the statuses.
 */
TANDEM_API tandem_status tandem_async_invalidate(tandem_async *async, tandem_cache *cache,
                                                 tandem_target *targets, size_t count,
                                                 const tandem_options *options, void *context);

/** `*guard` is set at once, and holds when the event comes. End it only after that. */
TANDEM_API tandem_status tandem_async_write_begin(tandem_async *async, tandem_cache *cache,
                                                  tandem_bytes key, tandem_guard **guard,
                                                  void *context);
TANDEM_API tandem_status tandem_async_write_end(tandem_async *async, tandem_guard *guard,
                                                const tandem_options *options, void *context);

#ifdef __cplusplus
}
#endif

#endif
