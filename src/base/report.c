#include "base/report.h"

#include "base/error.h"

enum { QUIET_MS = 1000 };

void tandem_report_read(const tandem_report *report, tandem_stats *stats) {
#define READ_COUNTER(name, help) stats->name = atomic_load(&report->name);
    TANDEM_STATS(READ_COUNTER, TANDEM_NO_FIELD)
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
