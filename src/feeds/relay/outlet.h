/* The outlet that publishes events to a broker. An event is done once the broker has it durably.
 *
 * Invariant: the events of one attempt reach consumers in their order, or are all tried again. */
#ifndef TANDEM_FEEDS_RELAY_OUTLET_H
#define TANDEM_FEEDS_RELAY_OUTLET_H

#include "feeds/core/worker.h"

/* A broker that cannot be reached is not an error. */
tandem_status tandem_relay_outlet_open(tandem_worker *worker, const char *url,
                                       tandem_outlet **outlet);

#endif
