#include "base/report.h"

#include "base/error.h"

enum { QUIET_MS = 1000 };

void tandem_report_miss(tandem_report *report, tandem_cause cause) {
    _Atomic uint64_t *const counters[] = {&report->misses_absent,      &report->misses_expired,
                                          &report->misses_invalidated, &report->misses_unsuitable,
                                          &report->misses_unavailable, &report->misses_bypassed};
    atomic_fetch_add_explicit(counters[cause], 1, memory_order_relaxed);
}

void tandem_report_load_time(tandem_report *report, uint64_t time_us) {
    static const uint64_t bounds_us[] = TANDEM_LOAD_BOUNDS_US;
    _Static_assert(TANDEM_COUNT(bounds_us) + 1 == TANDEM_LOAD_BUCKETS, "the last has no bound");
    size_t bucket = 0;
    while (bucket < TANDEM_COUNT(bounds_us) && time_us > bounds_us[bucket]) bucket++;
    tandem_count(report, load_times[bucket]);
    atomic_fetch_add_explicit(&report->load_time_us, time_us, memory_order_relaxed);
}

/* Misses are counted only by cause, so that the parts always add up. */
void tandem_report_read(const tandem_report *report, tandem_stats *stats) {
#define READ_COUNTER(name, help) stats->name = atomic_load(&report->name);
    TANDEM_STATS(READ_COUNTER, TANDEM_NO_FIELD)
    stats->misses = stats->misses_absent + stats->misses_expired + stats->misses_invalidated +
                    stats->misses_unsuitable + stats->misses_unavailable + stats->misses_bypassed;
    for (size_t i = 0; i < TANDEM_LOAD_BUCKETS; i++)
        stats->load_times[i] = atomic_load(&report->load_times[i]);
    for (size_t i = 0; i < TANDEM_HIT_STRIPES; i++)
        stats->local_hits +=
            atomic_load(&report->hits[i].count) + atomic_load(&report->crowded_hits[i].count);
}

void tandem_log(const tandem_report *report, tandem_log_level level, const char *format, ...) {
    if (!report->log) return;
    char line[TANDEM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    tandem_format_line(line, format, arguments);
    va_end(arguments);
    report->log(report->log_context, level, line);
}

void tandem_report_redis_error(tandem_report *report, const char *message, uint64_t now_ms) {
    tandem_count(report, redis_errors);
    uint64_t quiet_until_ms = atomic_load(&report->quiet_until_ms);
    if (now_ms >= quiet_until_ms &&
        atomic_compare_exchange_strong(&report->quiet_until_ms, &quiet_until_ms, now_ms + QUIET_MS))
        tandem_log(report, TANDEM_LOG_WARNING, "%s", message);
}
