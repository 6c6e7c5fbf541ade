/* What all of the benchmark shares: its sizes, its groups of rows, and how it reports and fails. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <pthread.h>
#include <stdlib.h>
#include <tandem.h>

enum { BENCH_KEYS = 100000, BENCH_VALUE_SIZE = 100 };

/* Each measures and prints its rows. */
void bench_local_rows(const char *url);
void bench_capture_rows(const char *url);
void bench_redis_rows(const char *url);
void bench_memory_rows(const char *url);
void bench_batch_rows(const char *url);
void bench_shield_rows(const char *url);
void bench_purge_rows(const char *url);

/* The median of some measurements, and the range of their middle half. */
typedef struct bench_spread {
    double low, median, high;
} bench_spread;

/* Sorts `values`. */
bench_spread bench_spread_of(double *values, size_t count);

typedef struct bench_result {
    double tandem_ns, baseline_ns; /* for one operation */
    bench_spread ratio;            /* of Tandem's time to the baseline's */
} bench_result;

/* Each prints one row. A target of 0 is none. */
void bench_print_heading(void);
void bench_print_time(const char *work, const char *baseline, bench_result result, double most);
void bench_print_throughput(const char *work, const char *baseline, bench_result result,
                            double least);
void bench_print_figure(const char *work, double figure, const char *unit, double most);

/* Says why, and exits: a figure for work other than what its row names is worse than none. */
_Noreturn void bench_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline void bench_ok(tandem_status status) {
    if (status != TANDEM_OK) bench_fail("%s: %s", tandem_status_text(status), tandem_last_error());
}

/* Zeroed, and never NULL. */
void *bench_allocate(size_t count, size_t size);

uint64_t bench_now_ns(void);

#endif
