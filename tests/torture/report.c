#include "torture/report.h"

#include "torture/evidence.h"
#include "torture/operations.h"

#include <inttypes.h>

static void print_row(const char *label, uint64_t count) {
    printf("  %-50s %10" PRIu64 "\n", label, count);
}

static void print_time(const char *label, int64_t duration_ns) {
    printf("  %-50s %10" PRId64 " ms\n", label, duration_ns / MILLISECOND);
}

static void print_activity(const board *shared, const schedule *plan) {
    printf("Operations: %" PRIu64 " in %.1f s\n", operations_done(shared),
           (double)plan->duration_ns / 1e9);
    for (size_t i = 0; i < operation_count; i++)
        print_row(operations[i].name, shared->operation_counts[i]);
    printf("Statistics of all instances\n");
#define PRINT_TOTAL(name) print_row(#name, shared->name);
    TOTALS(PRINT_TOTAL)
    printf("Faults\n");
    for (size_t i = 0; i < plan->count; i++) print_row(plan->faults[i]->name, plan->strikes[i]);
    print_time("slowest recovery", plan->slowest_recovery_ns);
}

static void print_judgement(const verdict *found) {
    static const char *const subjects[PROMISE_COUNT] = {"hits in Redis after an acknowledgement",
                                                        "hits after an own invalidation",
                                                        "hits max_staleness after one",
                                                        "fresh hits after one",
                                                        "misses that had to share a load",
                                                        "reads while Redis was failing",
                                                        "hits after a version, or demanding one",
                                                        "hits in Redis on keys that get guards",
                                                        "new rows read through a ready filter",
                                                        "hits after a repeat",
                                                        "loads that were sent to a replica",
                                                        "dead L1 hits past max_staleness",
                                                        "loads under limits",
                                                        "values checked against their origin"};
    printf("%-52s %10s %10s %10s\n", "Reads", "judged", "close", "broken");
    for (promise which = 0; which < PROMISE_COUNT; which++) {
        const tally *counts = &found->tallies[which];
        printf("  %-9s %-40s %10" PRIu64 " %10" PRIu64 " %10" PRIu64 "\n", promise_names[which],
               subjects[which], counts->judged, counts->close_calls, counts->broken);
    }
    print_row("all, with those inside loaders and after writes", found->reads);
    print_row("stale", found->stale_reads);
    print_time("stalest", found->stalest_ns);
    printf("Invalidations\n");
    print_row("queued, and binding once flushed", found->index.queued_count);
    print_row("binding once a failover was learned of", found->index.postponed_count);
    print_time("longest from ordering one to that", found->index.longest_unaware_ns);
}

void print_report(const board *shared, const schedule *plan, const verdict *found) {
    print_activity(shared, plan);
    print_judgement(found);
}
