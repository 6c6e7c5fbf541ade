/* Replays traffic through L1 for each policy and capacity, and says what came of it. */
#ifndef TANDEM_LAB_SIMULATE_H
#define TANDEM_LAB_SIMULATE_H

#include "lab/trace.h"
#include "lab/workload.h"

#define TANDEM_MOST_INSTANCES 1024
#define TANDEM_USUAL_RATE 10000
#define TANDEM_USUAL_VALUE_SIZE 1024
#define TANDEM_UNSET UINT64_MAX

typedef struct tandem_capacity {
    uint64_t amount; /* 0 is no bound */
    bool in_bytes;   /* or else in entries */
} tandem_capacity;

typedef enum { TANDEM_WRITES_APPLY, TANDEM_WRITES_SKIP, TANDEM_WRITES_READ } tandem_writes;

typedef struct tandem_plan {
    tandem_trace trace; /* not yet opened; with no path, the workload is replayed */
    tandem_workload workload;
    const char **policies;
    size_t policy_count;
    tandem_capacity *capacities;
    size_t capacity_count; /* 0 for a sweep */
    uint64_t shards;       /* 0 for the library's choice */
    uint64_t instances;    /* 0 for the trace's, or else one with no L2 */
    tandem_capacity l2_capacity;
    uint64_t ttl_ms;       /* TANDEM_UNSET for the trace's; 0 for none */
    uint64_t local_ttl_ms; /* likewise */
    double ttl_jitter;     /* the most, as a share, that is taken off a TTL at random */
    uint64_t value_size;   /* TANDEM_UNSET for the trace's */
    uint64_t rate;         /* requests a second; 0 for the trace's own times */
    tandem_writes writes;
    uint64_t threads; /* 0 for one on each core */
    /* Called after each batch, on the caller's thread. `share` is 0 if unknown. May be NULL. */
    void (*on_progress)(void *context, bool surveying, uint64_t requests, double share);
    void *context;
} tandem_plan;

#define TANDEM_PLAN_INIT                                                                           \
    {.workload = TANDEM_WORKLOAD_INIT,                                                             \
     .ttl_ms = TANDEM_UNSET,                                                                       \
     .local_ttl_ms = TANDEM_UNSET,                                                                 \
     .value_size = TANDEM_UNSET}

/* Why L1 missed. All but capacity are the misses of an L1 with no bound. */
typedef enum tandem_miss_cause {
    TANDEM_CAUSE_COLD,
    TANDEM_CAUSE_INVALIDATION,
    TANDEM_CAUSE_EXPIRY,
    TANDEM_CAUSE_FRESH,
    TANDEM_CAUSE_CAPACITY,
    TANDEM_CAUSES
} tandem_miss_cause;

/* One policy at one capacity. */
typedef struct tandem_score {
    const char *policy;
    tandem_capacity capacity;
    uint64_t shards;
    uint64_t hits, hit_bytes, l2_hits, l2_hit_bytes, loads;
    uint64_t misses[TANDEM_CAUSES];
    double bytes;     /* that the capacity stands for; an estimate if it is in entries */
    bool recommended; /* the smallest within one point of its policy's best */
} tandem_score;

/* What was replayed. */
typedef struct tandem_traffic {
    tandem_facts facts; /* with `instances` and `one_key_in` at least 1 */
    bool has_l2, expires;
    uint64_t reads, read_bytes, writes;
    uint64_t unsized_reads; /* to which a trace that has sizes gave none */
    double seconds;
    uint64_t assumed_rate; /* 0 if the trace's times were used */
} tandem_traffic;

typedef struct tandem_results {
    const tandem_plan *plan;
    tandem_traffic traffic;
    uint64_t unavoidable; /* misses of an L1 with no bound */
    bool estimated;       /* the causes are from a sample of the keys */
    tandem_score *scores; /* by policy, then by capacity, in the order given */
    size_t count, per_policy;
} tandem_results;

/* Refuses bad options of the one in use, which is the trace if it has a path, and any of the other.
 */
tandem_status tandem_source_check(const tandem_trace *trace, const tandem_workload *workload);

/* Refuses a plan that cannot be run, without reading its trace. */
tandem_status tandem_plan_check(const tandem_plan *plan);

/* Free `outcome->scores` afterwards. `outcome` borrows `plan`. */
tandem_status tandem_simulate(tandem_plan *plan, tandem_results *outcome);

#endif
