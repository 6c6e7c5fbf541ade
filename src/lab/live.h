/* Runs traffic through real caches, one to a process, and a real Redis. */
#ifndef TANDEM_LAB_LIVE_H
#define TANDEM_LAB_LIVE_H

#include "lab/trace.h"
#include "lab/workload.h"

#define TANDEM_MOST_PROCESSES 256

typedef struct tandem_live_settings {
    tandem_config config; /* but for its name */
    uint64_t processes;   /* 0: as many as the trace had, or 2 */
    uint64_t value_size;  /* where the trace has none */
    uint64_t load_ms;     /* how long each load takes */
    uint64_t rate;        /* requests a second, in all; 0: as fast as they go */
    double speed;         /* if not 0, it keeps to the trace's times, this much faster */
    uint64_t limit_ms;    /* 0: none */
    bool cleans_up;       /* it deletes its values afterwards */
} tandem_live_settings;

/* An error names the option of `tandem bench`. */
tandem_status tandem_live_check_settings(const tandem_live_settings *settings);

/* The requests, which are read beforehand so that reading them is not timed. */
typedef struct tandem_live_script {
    tandem_facts facts;
    tandem_request *requests;
    uint64_t *tags;
    size_t count, tag_count, capacity, tag_capacity;
    bool is_cut_short;
} tandem_live_script;

/* Takes up to `workload->requests` from `trace` or, if that is NULL, from the workload. `script`
 * must be zeroed. Free it even after a failure. */
tandem_status tandem_live_script_read(tandem_live_script *script, tandem_trace *trace,
                                      const tandem_workload *workload);
void tandem_live_script_free(tandem_live_script *script);

/* The first three are what a read came to. */
#define TANDEM_MEASURES(X)                                                                         \
    X(TANDEM_MEASURE_L1, "l1", "L1 hits")                                                          \
    X(TANDEM_MEASURE_L2, "l2", "L2 hits")                                                          \
    X(TANDEM_MEASURE_MISS, "miss", "Misses")                                                       \
    X(TANDEM_MEASURE_READ, "read", "All reads")                                                    \
    X(TANDEM_MEASURE_WRITE, "write", "Writes")                                                     \
    X(TANDEM_MEASURE_DELAY, "invalidation_delay", "Invalidation delay")

typedef enum tandem_measure {
#define TANDEM_MEASURE_NAME(name, key, label) name,
    TANDEM_MEASURES(TANDEM_MEASURE_NAME) TANDEM_MEASURE_COUNT
} tandem_measure;

/* Each is in thousandths. */
#define TANDEM_PERCENTILES(X)                                                                      \
    X(500, "p50") X(900, "p90") X(990, "p99") X(999, "p99.9") X(1000, "max")
enum { TANDEM_PERCENTILE_COUNT = 5 };

typedef struct tandem_timing {
    uint64_t count;
    uint64_t percentiles_ns[TANDEM_PERCENTILE_COUNT];
} tandem_timing;

typedef struct tandem_live_result {
    char cache_name[32];
    uint64_t processes, capacity_bytes, elapsed_ns;
    uint64_t loads, redis_errors;
    tandem_timing timings[TANDEM_MEASURE_COUNT];
} tandem_live_result;

/* Call it while the process has one thread. It changes the script's clients, times and TTLs. */
tandem_status tandem_live_run(const tandem_live_settings *settings, tandem_live_script *script,
                              tandem_live_result *result);

void tandem_live_print_table(const tandem_live_result *result, FILE *out);
tandem_status tandem_live_print_json(const tandem_live_result *result, FILE *out);

#endif
