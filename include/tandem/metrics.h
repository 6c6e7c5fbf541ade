/* A cache's statistics, as a struct and as Prometheus text. tandem.h includes this. See
 * docs/metrics.md. */
#ifndef TANDEM_METRICS_H
#define TANDEM_METRICS_H

#include <tandem.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Each statistic, with its meaning. A cache and its namespaces share them. */
#define TANDEM_STATS(COUNTER, GAUGE)                                                               \
    COUNTER(local_hits, "Reads answered by L1")                                                    \
    COUNTER(redis_hits, "Reads answered by Redis")                                                 \
    COUNTER(shared_hits, "Reads answered by another caller's read or load")                        \
    COUNTER(stale_hits, "Hits, of any kind, on an expired value")                                  \
    COUNTER(filtered, "Reads that a filter answered")                                              \
    COUNTER(misses, "Reads that ran the loader, or returned TANDEM_MISS")                          \
    COUNTER(misses_absent, "Never cached, evicted, or gone for a reason not known here")           \
    COUNTER(misses_expired, "The value's TTL had run out")                                         \
    COUNTER(misses_invalidated, "The key, a tag or a namespace had been invalidated")              \
    COUNTER(misses_unsuitable, "Stored under another schema, or without a tag or version")         \
    COUNTER(misses_unavailable, "Redis failed, or lacks an invalidation that is queued")           \
    COUNTER(misses_bypassed, "The read asked to bypass the cache, or met a write guard")           \
    COUNTER(loads, "Loaders run")                                                                  \
    COUNTER(load_errors, "Loaders that failed")                                                    \
    COUNTER(load_time_us, "Time spent in loaders")                                                 \
    COUNTER(refreshes, "Loaders run for a value that was still being served")                      \
    COUNTER(overloads, "Loads refused by the limits on loading")                                   \
    COUNTER(uncacheable, "Loaded values not cached: past a limit, declined, guarded or outdated")  \
    COUNTER(lease_waits, "Reads that waited on a lease in Redis")                                  \
    COUNTER(wait_timeouts, "Waits that ended at wait_timeout_ms")                                  \
    COUNTER(fills, "Values written to Redis")                                                      \
    COUNTER(fills_dropped, "Values not written to Redis: invalidated meanwhile, or refused")       \
    COUNTER(sets, "Calls to tandem_set")                                                           \
    COUNTER(invalidations, "Invalidations made here, sets included")                               \
    COUNTER(invalidations_queued, "Invalidations that had to be queued")                           \
    COUNTER(invalidations_received, "Announcements heard, this instance's included")               \
    COUNTER(queue_overflows, "Times that the retry queue became one clear")                        \
    COUNTER(redis_errors, "Exchanges with Redis that failed or were refused")                      \
    COUNTER(breaker_opens, "Times that the breaker began to skip a server")                        \
    COUNTER(sessions, "Subscriptions made")                                                        \
    COUNTER(session_breaks, "Subscriptions lost")                                                  \
    COUNTER(verifications, "Sampled hits that were compared with what the loader gave")            \
    COUNTER(mismatches, "Sampled hits that differed, with no invalidation to explain it")          \
    COUNTER(local_evictions, "Live entries dropped from L1 to make room")                          \
    COUNTER(local_reclaimed, "Expired or invalidated entries swept from L1")                       \
    GAUGE(local_entries, "Entries in L1, dead ones not yet swept included")                        \
    GAUGE(local_bytes, "Memory that L1 holds, overhead included")                                  \
    GAUGE(local_max_bytes, "The most memory that L1 may hold")                                     \
    GAUGE(queue_length, "Invalidations waiting to be retried")                                     \
    GAUGE(queue_age_ms, "How long the oldest queued invalidation has waited")                      \
    GAUGE(subscribed, "1 while the subscription is up")                                            \
    GAUGE(breakers_open, "Servers that are being skipped")

/** The upper bounds of `load_times`, in microseconds. Its last bucket has none. */
#define TANDEM_LOAD_BOUNDS_US                                                                      \
    {100,   250,    500,    1000,   2500,    5000,    10000,   25000,                              \
     50000, 100000, 250000, 500000, 1000000, 2500000, 10000000}
#define TANDEM_LOAD_BUCKETS 16

typedef struct tandem_stats {
    size_t size; /**< Set by tandem_get_stats(), so that fields can be added. */
    /** Calls of loaders, each in the first bucket whose bound it did not pass. A batch is one. */
    uint64_t load_times[TANDEM_LOAD_BUCKETS];
#define TANDEM_STAT_FIELD(name, help) uint64_t name;
    TANDEM_STATS(TANDEM_STAT_FIELD, TANDEM_STAT_FIELD)
#undef TANDEM_STAT_FIELD
} tandem_stats;

/** Fills the first `size` bytes of `stats`. C and C++ programs call tandem_get_stats(). */
TANDEM_API void tandem_read_stats(tandem_cache *cache, tandem_stats *stats, size_t size);

/** The statistics since the cache was opened. */
static inline tandem_stats tandem_get_stats(tandem_cache *cache) {
    tandem_stats stats;
    tandem_read_stats(cache, &stats, sizeof stats);
    return stats;
}

/** The Content-Type to serve tandem_metrics_text() with. */
#define TANDEM_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/** Replaces `text` with the statistics of all the `caches`, in Prometheus's text format. Each is
 * labelled with its name. A namespace stands for its cache, which is written only once. */
TANDEM_API tandem_status tandem_metrics_text(tandem_cache *const *caches, size_t count,
                                             tandem_buffer *text);

#ifdef __cplusplus
}
#endif

#endif
