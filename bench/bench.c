#include "bench.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#define COLUMNS "%-47s %10s  %-12s %10s  %-19s %-8s %s\n"

/* snprintf() into an array that lasts until the end of the block. */
#define TEXT(...) format_text((char[TEXT_SIZE]){0}, __VA_ARGS__)
enum { TEXT_SIZE = 32 };

__attribute__((format(printf, 2, 3))) static char *format_text(char *text, const char *format,
                                                               ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, TEXT_SIZE, format, arguments);
    va_end(arguments);
    return text;
}

void bench_print_heading(void) {
    printf(COLUMNS, "Work", "Tandem", "Baseline", "", "Ratio (middle half)", "Target", "");
}

static const char *verdict(double target, bool met) {
    return target == 0 ? "" : met ? "met" : "MISSED";
}

void bench_print_time(const char *work, const char *baseline, bench_result result, double most) {
    bool slow = result.baseline_ns >= 1000;
    double scale = slow ? 1000 : 1;
    const char *unit = slow ? "us" : "ns";
    bench_spread ratio = result.ratio;
    printf(COLUMNS, work, TEXT("%.1f %s", result.tandem_ns / scale, unit), baseline,
           TEXT("%.1f %s", result.baseline_ns / scale, unit),
           TEXT("%.2fx (%.2f-%.2f)", ratio.median, ratio.low, ratio.high),
           most > 0 ? TEXT("<= %gx", most) : "", verdict(most, ratio.median <= most));
}

void bench_print_throughput(const char *work, const char *baseline, bench_result result,
                            double least) {
    bench_spread ratio = {1 / result.ratio.high, 1 / result.ratio.median, 1 / result.ratio.low};
    printf(COLUMNS, work, TEXT("%.3g M/s", 1000 / result.tandem_ns), baseline,
           TEXT("%.3g M/s", 1000 / result.baseline_ns),
           TEXT("%.2fx (%.2f-%.2f)", ratio.median, ratio.low, ratio.high), TEXT(">= %gx", least),
           verdict(least, ratio.median >= least));
}

void bench_print_figure(const char *work, double figure, const char *unit, double most) {
    printf(COLUMNS, work, TEXT("%.3g %s", figure, unit), "", "", "",
           most > 0 ? TEXT("<= %g %s", most, unit) : "", verdict(most, figure <= most));
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

bench_spread bench_spread_of(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    return (bench_spread){values[count / 4], values[count / 2], values[count - 1 - count / 4]};
}

void bench_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    _Exit(EXIT_FAILURE); /* other threads may be running, which exit() does not allow for */
}

void *bench_allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) bench_fail("out of memory for %zu times %zu bytes", count, size);
    return memory;
}

uint64_t bench_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
