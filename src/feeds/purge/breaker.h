/* Judges an endpoint's replies, and keeps requests from it while it is down. A thread then probes
 * it, so that the worker, which has a cache to invalidate, waits out one timeout for an outage.
 *
 * Threads: the prober only clears `is_down`, as its last act. The rest is the worker's. */
#ifndef TANDEM_FEEDS_PURGE_BREAKER_H
#define TANDEM_FEEDS_PURGE_BREAKER_H

#include "base/error.h"
#include "feeds/core/worker.h"
#include "feeds/purge/http.h"

#include <pthread.h>

typedef struct tandem_purge_breaker {
    tandem_worker *worker;
    const tandem_gateways *gateways;
    const tandem_endpoint *endpoint;
    atomic_bool is_down;
    char failure[TANDEM_MESSAGE_SIZE]; /* the last */

    uint64_t strikes, outages; /* in a row */
    bool has_seen_absence;
    bool has_prober;
    pthread_t prober;
    uint64_t pause_ms; /* before the first probe */
    atomic_bool is_closing;
} tandem_purge_breaker;

/* TANDEM_FATE_DONE, TANDEM_FATE_REJECTED, or TANDEM_FATE_RETRY with `failure`. */
tandem_fate tandem_purge_breaker_judge(tandem_purge_breaker *breaker,
                                       const tandem_purge_reply *reply);

void tandem_purge_breaker_close(tandem_purge_breaker *breaker);

#endif
