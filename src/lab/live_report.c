/* Sums up a live run, and prints it. See live.h. */
#include "lab/live_board.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#define PERCENTILE(thousandths, name) {thousandths, name},
static const struct {
    uint64_t thousandths;
    const char *name;
} percentiles[TANDEM_PERCENTILE_COUNT] = {TANDEM_PERCENTILES(PERCENTILE)};

#define MEASURE(name, key, label) {key, label},
static const struct {
    const char *key, *label;
} measures[] = {TANDEM_MEASURES(MEASURE)};

/* ---- Summing up ---- */

static int compare_times(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static size_t gather_latencies(const tandem_board *board, tandem_measure measure, uint64_t *out) {
    size_t count = 0;
    for (size_t i = 0; i < board->script->count; i++) {
        tandem_lap lap = board->laps[i];
        bool belongs = measure == TANDEM_MEASURE_READ ? lap.measure < TANDEM_MEASURE_READ
                                                      : lap.measure == measure;
        if (lap.was_sent && belongs) out[count++] = lap.took_ns;
    }
    return count;
}

/* One that went before it was invalidated was evicted. */
static size_t gather_delays(const tandem_board *board, uint64_t *out) {
    size_t count = 0;
    const int64_t *sent_ns = board->posts[board->workers].probes_ns;
    for (const tandem_post *post = board->posts; post < board->posts + board->workers; post++)
        for (size_t i = 0; i < TANDEM_MOST_PROBES; i++)
            if (post->probes_ns[i] > sent_ns[i])
                out[count++] = (uint64_t)(post->probes_ns[i] - sent_ns[i]);
    return count;
}

tandem_status tandem_live_sum_up(const tandem_board *board, tandem_live_result *result) {
    uint64_t *times =
        calloc(tandem_max(board->script->count, (size_t)board->workers * TANDEM_MOST_PROBES),
               sizeof *times);
    if (!times) return tandem_no_memory();
    for (tandem_measure measure = 0; measure < TANDEM_MEASURE_COUNT; measure++) {
        tandem_timing *timing = &result->timings[measure];
        timing->count = measure == TANDEM_MEASURE_DELAY ? gather_delays(board, times)
                                                        : gather_latencies(board, measure, times);
        qsort(times, timing->count, sizeof *times, compare_times);
        for (size_t i = 0; timing->count && i < TANDEM_PERCENTILE_COUNT; i++)
            timing->percentiles_ns[i] =
                times[(timing->count * percentiles[i].thousandths + 999) / 1000 - 1];
    }
    free(times);
    for (size_t i = 0; i < board->script->count; i++) result->loads += board->laps[i].loaded;
    for (const tandem_post *post = board->posts; post <= board->posts + board->workers; post++) {
        result->elapsed_ns =
            tandem_max(result->elapsed_ns, (uint64_t)(post->ended_ns - post->began_ns));
        result->redis_errors += post->redis_errors;
    }
    return TANDEM_OK;
}

static uint64_t requests_of(const tandem_live_result *result) {
    return result->timings[TANDEM_MEASURE_READ].count + result->timings[TANDEM_MEASURE_WRITE].count;
}

static double share_of_reads(const tandem_live_result *result, tandem_measure measure) {
    return (double)result->timings[measure].count /
           (double)tandem_max(result->timings[TANDEM_MEASURE_READ].count, 1);
}

static double per_second(const tandem_live_result *result, uint64_t count) {
    return (double)count * 1e9 / (double)tandem_max(result->elapsed_ns, 1);
}

/* ---- The table ---- */

static void print_time(uint64_t time_ns, FILE *out) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double time = (double)time_ns;
    size_t unit = 0;
    for (; time >= 999.5 && unit + 1 < TANDEM_COUNT(units); unit++) time /= 1000;
    fprintf(out, " %6.*f %-2s", unit && time < 99.95 ? 1 : 0, time, units[unit]);
}

static void print_row(const tandem_live_result *result, tandem_measure measure, FILE *out) {
    const tandem_timing *timing = &result->timings[measure];
    fprintf(out, "%-18s %10" PRIu64, measures[measure].label, timing->count);
    if (measure <= TANDEM_MEASURE_READ)
        fprintf(out, " %7.2f%%", 100 * share_of_reads(result, measure));
    else if (timing->count)
        fprintf(out, "%9s", "");
    for (size_t i = 0; timing->count && i < TANDEM_PERCENTILE_COUNT; i++)
        print_time(timing->percentiles_ns[i], out);
    fputc('\n', out);
}

void tandem_live_print_table(const tandem_live_result *result, FILE *out) {
    fprintf(out,
            "%" PRIu64 " requests in %.2f s, by %" PRIu64 " process%s with %.4g MiB of L1 each\n"
            "%.0f requests and %.0f loads a second\n\n%-18s %10s %8s",
            requests_of(result), (double)result->elapsed_ns / 1e9, result->processes,
            result->processes == 1 ? "" : "es", (double)result->capacity_bytes / (1 << 20),
            per_second(result, requests_of(result)), per_second(result, result->loads), "", "Count",
            "Of reads");
    for (size_t i = 0; i < TANDEM_PERCENTILE_COUNT; i++) fprintf(out, " %9s", percentiles[i].name);
    fputc('\n', out);
    for (tandem_measure measure = 0; measure < TANDEM_MEASURE_COUNT; measure++)
        print_row(result, measure, out);
}

/* ---- JSON ---- */

static json_t *timing_json(const tandem_timing *timing) {
    json_t *object = json_pack("{sI}", "count", (json_int_t)timing->count);
    for (size_t i = 0; i < TANDEM_PERCENTILE_COUNT; i++)
        json_object_set_new(object, percentiles[i].name,
                            timing->count ? json_integer((json_int_t)timing->percentiles_ns[i])
                                          : json_null());
    return object;
}

tandem_status tandem_live_print_json(const tandem_live_result *result, FILE *out) {
    const tandem_timing *timings = result->timings;
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {{"processes", result->processes},
                  {"capacity", result->capacity_bytes},
                  {"requests", requests_of(result)},
                  {"reads", timings[TANDEM_MEASURE_READ].count},
                  {"l1_hits", timings[TANDEM_MEASURE_L1].count},
                  {"l2_hits", timings[TANDEM_MEASURE_L2].count},
                  {"misses", timings[TANDEM_MEASURE_MISS].count},
                  {"loads", result->loads},
                  {"writes", timings[TANDEM_MEASURE_WRITE].count},
                  {"redis_errors", result->redis_errors}};
    json_t *root = json_pack("{ss sf sf sf sf}", "cache_name", result->cache_name, "seconds",
                             (double)result->elapsed_ns / 1e9, "requests_per_second",
                             per_second(result, requests_of(result)), "l1_hit_ratio",
                             share_of_reads(result, TANDEM_MEASURE_L1), "l2_hit_ratio",
                             share_of_reads(result, TANDEM_MEASURE_L2));
    json_t *times = json_object();
    int failed = 0;
    for (size_t i = 0; i < TANDEM_COUNT(counts); i++)
        failed |=
            json_object_set_new(root, counts[i].key, json_integer((json_int_t)counts[i].value));
    for (size_t i = 0; i < TANDEM_MEASURE_COUNT; i++)
        failed |= json_object_set_new(times, measures[i].key, timing_json(&timings[i]));
    failed |= json_object_set_new(root, "latency_ns", times);
    if (!failed) json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    fputc('\n', out);
    json_decref(root);
    return failed ? tandem_no_memory() : TANDEM_OK;
}
