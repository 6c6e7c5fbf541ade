/* What a cache tells its owner: counters, and lines for the log callback. */
#ifndef TANDEM_BASE_REPORT_H
#define TANDEM_BASE_REPORT_H

#include "base/bytes.h"
#include "base/thread.h"

#define TANDEM_HIT_STRIPES 128

typedef struct tandem_report {
    /* L1 hits, a cache line for each thread, so that a hit writes nothing that is shared. */
    struct {
        _Alignas(TANDEM_CACHE_LINE) _Atomic uint64_t count;
        _Atomic uint64_t until_sample; /* see api/sample.c */
    } hits[TANDEM_HIT_STRIPES], crowded_hits[TANDEM_HIT_STRIPES];

#define TANDEM_COUNTER_FIELD(name, help) _Atomic uint64_t name;
#define TANDEM_NO_FIELD(name, help)
    TANDEM_STATS(TANDEM_COUNTER_FIELD, TANDEM_NO_FIELD)

    _Atomic uint64_t load_times[TANDEM_LOAD_BUCKETS];

    tandem_log_callback log;
    void *log_context;
    _Atomic uint64_t quiet_until_ms;
} tandem_report;

#define tandem_count(report, counter)                                                              \
    atomic_fetch_add_explicit(&(report)->counter, 1, memory_order_relaxed)

TANDEM_ALWAYS_INLINE void tandem_count_hit(tandem_report *report, const tandem_thread *thread) {
    if (TANDEM_LIKELY(thread->index < TANDEM_HIT_STRIPES)) {
        /* The stripe has one writer, which spares the locked instruction. */
        _Atomic uint64_t *count = &report->hits[thread->index].count;
        uint64_t next = atomic_load_explicit(count, memory_order_relaxed) + 1;
        atomic_store_explicit(count, next, memory_order_relaxed);
    } else {
        tandem_count(report, crowded_hits[thread->index % TANDEM_HIT_STRIPES].count);
    }
}

/* Why a read missed. */
typedef enum tandem_cause {
    TANDEM_ABSENT,
    TANDEM_EXPIRED,
    TANDEM_INVALIDATED,
    TANDEM_UNSUITABLE,
    TANDEM_NO_REDIS,
    TANDEM_BYPASSED
} tandem_cause;

void tandem_report_miss(tandem_report *report, tandem_cause cause);
void tandem_report_load_time(tandem_report *report, uint64_t time_us);

/* Sets the counters of `stats`, and leaves its gauges. */
void tandem_report_read(const tandem_report *report, tandem_stats *stats);

/* Runs the user's callback, so hold no lock. */
void tandem_log(const tandem_report *report, tandem_log_level level, const char *format, ...)
    TANDEM_PRINTF(3, 4);

/* Counts a failure of Redis. One a second is logged, since every call may meet the same one. */
void tandem_report_redis_error(tandem_report *report, const char *message, uint64_t now_ms);

#endif
