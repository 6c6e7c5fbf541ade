/* Serves a worker's /healthz and /metrics over HTTP, from a thread of its own. */
#ifndef TANDEM_FEEDS_CORE_HEALTH_H
#define TANDEM_FEEDS_CORE_HEALTH_H

#include "feeds/core/worker.h"

/* `address` is tandem_worker_config's `listen`. */
tandem_status tandem_health_start(tandem_worker *worker, const char *address);

/* Does nothing unless it was started. */
void tandem_health_stop(tandem_worker *worker);

#endif
