/* Applying the events that a worker with a relay_url has published: see docs/relay.md. */
#ifndef TANDEM_FEEDS_RELAY_H
#define TANDEM_FEEDS_RELAY_H

#include <tandem/feeds/worker.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Start from TANDEM_CONSUME_CONFIG_INIT. */
typedef struct tandem_consume_config {
    size_t size;     /**< Set by TANDEM_CONSUME_CONFIG_INIT, so that fields can be added. */
    const char *url; /**< The broker: kafka://, amqp:// or amqps://. */
    /** Each group gets every event. The consumers of one cache share a group, and no others do: a
     * cache of the same name on another Redis needs its own. */
    const char *group;
} tandem_consume_config;

#define TANDEM_CONSUME_CONFIG_INIT TANDEM_SIZED(tandem_consume_config)

/** Delivers the broker's events, and acknowledges each to it afterwards. It outlasts outages.
 *
 * Threads: blocks until tandem_worker_stop(). One call at a time may run a worker.
 * Returns: TANDEM_OK once stopped; TANDEM_INVALID for a bad URL, setting or group. */
TANDEM_API tandem_status tandem_consume_run(tandem_worker *worker,
                                            const tandem_consume_config *config);

#ifdef __cplusplus
}
#endif

#endif
