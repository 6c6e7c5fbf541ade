/* The outlet that invalidates a cache and then purges the gateways in front of it.
 *
 * Invariant: an event that concerns a gateway is done only after a purge that began when no L1
 * could still serve the old value. The purge that comes at once is only there to be quick. */
#ifndef TANDEM_FEEDS_PURGE_OUTLET_H
#define TANDEM_FEEDS_PURGE_OUTLET_H

#include "feeds/core/worker.h"

/* Replaces `*outlet`, that of the worker's cache, by one that owns it. After an error it is left as
 * it was. With no gateway, the new one rejects the events that need one. */
tandem_status tandem_purge_outlet_wrap(tandem_worker *worker, const tandem_purge_config *config,
                                       tandem_outlet **outlet);

#endif
