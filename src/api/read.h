/* The blocking reads, for each other and for refreshes. */
#ifndef TANDEM_API_READ_H
#define TANDEM_API_READ_H

#include "api/cache.h"
#include "engine/glance.h"

/* A user's loader of either kind, or neither, and the options that say how its context lives. */
typedef struct tandem_supplier {
    tandem_loader one;
    tandem_batch_loader many;
    void *context;
    void *(*retain)(void *context);
    void (*release)(void *context);
} tandem_supplier;

/* Checks a read's handle and options, and fills in the rest of `request`. `*full` gets the options
 * with their defaults, even after an error. */
tandem_status tandem_check_read(tandem_cache *cache, const tandem_options *options,
                                tandem_options *full, tandem_request *request);

/* Gives the caller a read's status and `info`, which may be NULL. */
static inline tandem_status tandem_report_verdict(tandem_verdict verdict, tandem_buffer *value,
                                                  tandem_info *info) {
    if (verdict.status != TANDEM_OK) value->size = 0;
    if (info) *info = tandem_is_error(verdict.status) ? TANDEM_NO_INFO : verdict.info;
    return verdict.status;
}

/* Notes why a loader that has just returned on this thread failed, if it has not said. */
void tandem_load_note_error(tandem_load *load, tandem_status status);

/* Each has the keys refreshed: on this thread, by `supplier`, dropping the values. */
void tandem_refresh_one(tandem_cache *cache, const tandem_ask *ask, tandem_bytes key,
                        const tandem_supplier *supplier);
void tandem_refresh_many(tandem_cache *cache, const tandem_ask *ask, const tandem_bytes *keys,
                         size_t count, const tandem_supplier *supplier);

/* The same on one of Tandem's threads, if the supplier can be retained and there is room. */
void tandem_refresh_later(tandem_cache *cache, const tandem_ask *ask, const tandem_bytes *keys,
                          size_t count, const tandem_supplier *supplier);

#endif
