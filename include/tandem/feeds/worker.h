/* A worker takes events from one source (an outbox, a database's log, a broker) to one destination
 * (a cache and then a CDN, or a broker). Open one, then give it to a function that runs it. */
#ifndef TANDEM_FEEDS_WORKER_H
#define TANDEM_FEEDS_WORKER_H

#include <tandem.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A gateway or CDN, to purge after the cache. */
typedef struct tandem_purge_config {
    const char *url; /**< Where requests go. NULL: nothing is purged. */
} tandem_purge_config;

/** Start from TANDEM_WORKER_CONFIG_INIT. Give `cache` or `relay_url`. */
typedef struct tandem_worker_config {
    size_t size;         /**< Set by TANDEM_WORKER_CONFIG_INIT, so that fields can be added. */
    tandem_cache *cache; /**< To invalidate. Close it after the worker. */
    int64_t max_staleness_ms; /**< The largest that the cache's readers use. 0: 1,000. */
    const char *relay_url;    /**< A broker to publish to instead: see docs/relay.md. */
    tandem_purge_config purge;

    /** Serves /healthz and /metrics at "PORT", on loopback, or at "HOST:PORT". NULL: nowhere. */
    const char *listen;
    tandem_log_callback log; /**< NULL: nothing is logged. */
    void *log_context;
} tandem_worker_config;

#define TANDEM_WORKER_CONFIG_INIT {.size = sizeof(tandem_worker_config)}

typedef struct tandem_worker tandem_worker;

/** Copies what it needs of `config`. A broker or CDN that cannot be reached is not an error. */
TANDEM_API tandem_status tandem_worker_open(const tandem_worker_config *config,
                                            tandem_worker **worker);

/** Makes the function that runs it save its progress and return TANDEM_OK, soon, now and from now
 * on. Threads: any, and safe in a signal handler. */
TANDEM_API void tandem_worker_stop(tandem_worker *worker);

/** NULL is ignored. Threads: no other call may be running on it. */
TANDEM_API void tandem_worker_close(tandem_worker *worker);

/** Each statistic, with its meaning. In Prometheus text a name starts with "tandem_feeds_", a
 * counter's ends in "_total", and "_ms" becomes "_seconds". The text also has the histogram
 * tandem_feeds_delay_seconds: from a commit to the acknowledgement of its invalidation. */
#define TANDEM_WORKER_STATS(COUNTER, GAUGE)                                                        \
    COUNTER(delivered, "Events acknowledged by their destination")                                 \
    COUNTER(retries, "Attempts at an event that failed, and will be made again")                   \
    COUNTER(rejected, "Events that can never be delivered")                                        \
    COUNTER(purges, "Requests that a gateway or CDN accepted")                                     \
    COUNTER(changes, "Row changes read")                                                           \
    COUNTER(widenings, "Times that more was invalidated, since what changed was not known")        \
    COUNTER(source_errors, "Times that the database or broker failed or could not be reached")     \
    COUNTER(outbox_recovered, "Outbox rows taken over after their lease expired")                  \
    GAUGE(source_up, "1 while the database or broker answers")                                     \
    GAUGE(destination_up, "1 unless the last attempt to deliver failed")                           \
    GAUGE(lag_ms, "Age of the oldest change that has been read and not yet acknowledged")          \
    GAUGE(outbox_pending, "Outbox rows that are due and not finished")                             \
    GAUGE(outbox_oldest_ms, "How long the oldest of them has been due")                            \
    GAUGE(outbox_expired_leases, "Outbox rows whose worker's lease has expired")                   \
    GAUGE(outbox_dead_letters, "Outbox rows that failed for good")

typedef struct tandem_worker_stats {
#define TANDEM_WORKER_STAT_FIELD(name, help) uint64_t name;
    TANDEM_WORKER_STATS(TANDEM_WORKER_STAT_FIELD, TANDEM_WORKER_STAT_FIELD)
#undef TANDEM_WORKER_STAT_FIELD
} tandem_worker_stats;

/** Fills the first `size` bytes of `stats`: pass sizeof *stats. */
TANDEM_API void tandem_worker_read_stats(tandem_worker *worker, tandem_worker_stats *stats,
                                         size_t size);

/** Replaces `text` with the worker's statistics, and its cache's, as Prometheus text. */
TANDEM_API tandem_status tandem_worker_metrics_text(tandem_worker *worker, tandem_buffer *text);

#ifdef __cplusplus
}
#endif

#endif
