/* Takes the rows of one claim a step further: delivers those that are ready for it, and then
 * deletes each or puts it in its next state. */
#ifndef TANDEM_FEEDS_OUTBOX_BATCH_H
#define TANDEM_FEEDS_OUTBOX_BATCH_H

#include "feeds/core/worker.h"
#include "feeds/outbox/status.h"

typedef struct tandem_batch_result {
    size_t done, failed; /* deliveries that were acknowledged, and that will be made again */
    size_t kept;         /* rows that are still in the table */
} tandem_batch_result;

/* The rows are in `table->rows`, as the claim left them. It adds to `activity`. After an error,
 * some may still be claimed. */
tandem_status tandem_outbox_serve(tandem_worker *worker, tandem_table *table, int64_t token,
                                  tandem_activity *activity, tandem_batch_result *result);

#endif
