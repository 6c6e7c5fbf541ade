/* What the public reads share. */
#ifndef TANDEM_API_READ_H
#define TANDEM_API_READ_H

#include "api/trace.h"
#include "drivers/blocking.h"
#include "engine/many.h"

/* A user's loader of either kind, or neither. */
typedef struct tandem_supplier {
    tandem_loader one;
    tandem_batch_loader many;
    void *context;
    const tandem_options *options; /* for its callbacks; NULL in a refresh that outlives its call */
    void *span;                    /* of the read; likewise */
} tandem_supplier;

/* Checks a read's handle and options, and fills in the rest of `request`. `*full` gets the options
 * with their defaults, even after an error. */
tandem_status tandem_check_read(tandem_cache *cache, const tandem_options *options,
                                tandem_options *full, tandem_request *request);

/* The same for a batch, which then takes its plain L1 hits. TANDEM_MISS if there is more to do. */
tandem_status tandem_begin_order(tandem_cache *cache, const tandem_options *options,
                                 tandem_options *full, tandem_order *order);

/* tandem_report_verdict(), which also ends the read's trace. */
static inline tandem_status tandem_end_read(tandem_trace *trace, tandem_verdict verdict,
                                            tandem_buffer *value, tandem_info *info) {
    return tandem_trace_end(trace, tandem_report_verdict(verdict, value, info),
                            verdict.info.source);
}

static inline tandem_trace tandem_trace_order(const tandem_cache *cache,
                                              const tandem_order *order) {
    return tandem_trace_begin(cache, order->request.loads ? "get_many_or_load" : "get_many",
                              order->keys, order->count);
}

/* Gives the error to each key that has no answer, and returns it. */
tandem_status tandem_abandon_order(const tandem_order *order, tandem_status status);

/* Call before it runs. `keys` are the user's own. */
void tandem_refuse_bad_keys(tandem_many *many, const tandem_bytes *keys);

/* A thread that is running a read, and perhaps its loader. */
typedef struct tandem_caller {
    tandem_sleeper sleeper;
    tandem_load *running; /* on that thread before */
    tandem_loading loading;
} tandem_caller;

/* The thread must have its record: see tandem_thread_get(). */
void tandem_caller_begin(tandem_caller *caller, tandem_op *op, const tandem_supplier *supplier);
void tandem_caller_end(tandem_caller *caller);

/* Around a loader, which alone runs with the caller's own state of cancellation. Begin the caller's
 * `loading` first. */
void tandem_enter_loader(tandem_load *load, const int *cancel_state);
int tandem_leave_loader(tandem_caller *caller, tandem_load *load, tandem_status status);

#define tandem_interrupted() tandem_fail(TANDEM_CANCELLED, "the call was interrupted")

/* Notes why a loader that has just returned on this thread failed, if it has not said. */
void tandem_load_note_error(tandem_load *load, tandem_status status);

/* Each has the keys refreshed: on this thread, by `supplier`, dropping the values. */
void tandem_refresh_one(tandem_cache *cache, const tandem_ask *ask, tandem_bytes key,
                        const tandem_supplier *supplier);
void tandem_refresh_many(tandem_cache *cache, const tandem_ask *ask, const tandem_bytes *keys,
                         size_t count, const tandem_supplier *supplier);

/* The same on one of Tandem's threads, if there is room. The supplier's options must `retain`. */
void tandem_refresh_later(tandem_cache *cache, const tandem_ask *ask, const tandem_bytes *keys,
                          size_t count, const tandem_supplier *supplier);

#endif
