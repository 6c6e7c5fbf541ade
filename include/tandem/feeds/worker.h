/* A worker takes events from one source (an outbox, a database's log, a broker) to one destination
 * (a cache and then a CDN, or a broker). Open one, then give it to a function that runs it. */
#ifndef TANDEM_FEEDS_WORKER_H
#define TANDEM_FEEDS_WORKER_H

#include <tandem.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Gateways or CDNs, to purge after the cache: see docs/cdn.md. A list is separated by spaces or
 * line ends. With neither `urls` nor `key_urls`, an event that needs a gateway is rejected. */
typedef struct tandem_purge_config {
    const char *urls;       /**< A URL event's path is appended to each of this list. */
    const char *key_urls;   /**< Surrogate keys go to each of this list. NULL: to `urls`. */
    const char *hosts;      /**< The sites behind them, as Host headers. NULL: their own names. */
    const char *method;     /**< NULL: PURGE. */
    const char *key_method; /**< For surrogate keys. NULL: `method`. */
    const char *key_header; /**< Holds the surrogate keys. NULL: Surrogate-Key. */
    const char *headers;    /**< Lines of "Name: value" for each request. They are never logged. */
    const char *ca_file;    /**< PEM. NULL: the system's. */
    int64_t timeout_ms;     /**< Of one request. 0: 2,000. */
    int64_t again_after_ms; /**< Until the second purge. 0: max_staleness_ms + 1,000. */
    bool tags;              /**< Each tag is purged as a surrogate key too. */
    bool skip;              /**< Another worker purges: events for a gateway count as done. */
} tandem_purge_config;

/** Start from TANDEM_WORKER_CONFIG_INIT. Give `cache` or `relay_url`. */
typedef struct tandem_worker_config {
    size_t size;              /**< Set by TANDEM_WORKER_CONFIG_INIT, so that fields can be added. */
    tandem_cache *cache;      /**< To invalidate. Close it after the worker. */
    int64_t max_staleness_ms; /**< The largest that the cache's readers use. 0: 1,000. */
    const char *relay_url;    /**< A broker to publish to instead: see docs/relay.md. */

    /** Serves /healthz and /metrics at "PORT", on loopback, or at "HOST:PORT". NULL: nowhere. */
    const char *listen;
    tandem_log_callback log; /**< NULL: nothing is logged. */
    void *log_context;

    tandem_purge_config purge; /**< Last, so that it can grow too. */
} tandem_worker_config;

#define TANDEM_WORKER_CONFIG_INIT TANDEM_SIZED(tandem_worker_config)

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
    GAUGE(destination_up, "1 unless deliveries or purges are failing")                             \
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
