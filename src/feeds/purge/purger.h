/* Makes one attempt, in a bounded time, to purge a batch at every gateway. */
#ifndef TANDEM_FEEDS_PURGE_PURGER_H
#define TANDEM_FEEDS_PURGE_PURGER_H

#include "feeds/core/worker.h"

/* After an attempt that ran out of time, none is made for this long: it is the cache's turn. */
enum { TANDEM_PURGE_REST_MS = 50 };

typedef struct tandem_purger tandem_purger;

/* `*purger` is NULL if the config has no gateway. */
tandem_status tandem_purger_open(tandem_worker *worker, const tandem_purge_config *config,
                                 tandem_purger **purger);
void tandem_purger_close(tandem_purger *purger);

/* Each delivery comes as TANDEM_FATE_DONE, and stays so only if every gateway accepts it. It
 * becomes TANDEM_FATE_LATER if there was no time to try. */
void tandem_purger_send(tandem_purger *purger, tandem_delivery *const *deliveries, size_t count);

#endif
