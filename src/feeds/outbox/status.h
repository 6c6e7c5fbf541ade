/* Counting the outbox's rows, and the workers' record of those that they have deleted. */
#ifndef TANDEM_FEEDS_OUTBOX_STATUS_H
#define TANDEM_FEEDS_OUTBOX_STATUS_H

#include "feeds/outbox/table.h"

/* What one worker has done since it last said so. */
typedef struct tandem_activity {
    uint64_t delivered, retries, rejected, delays, delay_sum_us, delay_max_us;
} tandem_activity;

/* Adds it to the record, under a `token` never used before, and zeroes it. */
tandem_status tandem_activity_save(tandem_table *table, int64_t token, tandem_activity *activity);

/* Deletes a bounded part of what has left the window. `*has_more` if that may not be all. */
tandem_status tandem_activity_prune(tandem_table *table, bool *has_more);

/* Sets the fields of `status` that describe rows, but for `delayed`. */
tandem_status tandem_outbox_count(tandem_table *table, tandem_outbox_status *status);

#endif
