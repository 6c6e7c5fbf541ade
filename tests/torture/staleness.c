/* P1 to P4. Each says which invalidations bind a read: none of those may have killed its value. */
#include "torture/judge.h"

typedef struct finding {
    entry latest; /* of the invalidations that bind the read and cover its value */
    entry killer; /* one of them that was called after the value was born */
    bool by_lag;  /* it would have been born later on the primary */
} finding;

static bool is_repeat(entry filed) { return filed.what && filed.rank_ns != filed.what->began_ns; }

/* A value is dead also if one that it was built from is. A loader that chose its replica before
 * adding its tags may give an old row to those who wait for it, though not to the cache. */
static finding examine(const history_index *index, table which, const event *read,
                       int64_t bound_ns) {
    finding result = {0};
    unsigned instance = which == RETURNED ? read->instance : 0;
    bool was_cached = read->tier == TANDEM_FROM_LOCAL || read->tier == TANDEM_FROM_REDIS;
    for (const event *origin; read && (origin = origin_of(index, read));
         read = event_at(index->past, origin->source)) {
        entry covering = index_find_covering(index, which, instance, read, origin, bound_ns);
        int64_t born_ns = origin->kind == EVENT_SET ? origin->ended_ns : origin->began_ns;
        int64_t lag_ms = was_cached || !(origin->flags & LOAD_ROUTED_EARLY) ? origin->lag_ms : 0;
        if (covering.time_ns > result.latest.time_ns) result.latest = covering;
        if (!covering.what || covering.rank_ns <= born_ns - lag_ms * MILLISECOND) continue;
        result.killer = covering;
        result.by_lag = covering.rank_ns <= born_ns;
    }
    return result;
}

static void hold_to(verdict *found, promise which, const event *read, int64_t bound_ns) {
    const history_index *index = &found->index;
    if (which != P2) bound_ns = allow_for_failover(index, read, bound_ns);
    finding result = examine(index, which == P2 ? RETURNED : ACKNOWLEDGED, read, bound_ns);
    if (!result.latest.what) return;
    found->tallies[which].judged++;
    found->tallies[which].close_calls +=
        bound_ns - result.latest.time_ns < CLOSE_CALL_MS * MILLISECOND;
    found->tallies[REPEATS].judged += (which == P1 || which == P3) && is_repeat(result.latest);
    const event *killer = result.killer.what;
    if (!killer) return;
    if (result.by_lag)
        convict(found, REPLICAS, (violation){"a replica gave an old row", read, killer});
    else if (is_repeat(result.killer))
        convict(found, REPEATS, (violation){"it gave a value from before a repeat", read, killer});
    else if (which != P2 && killer->status == TANDEM_QUEUED)
        convict(found, P6,
                (violation){"it ignored a queued and flushed invalidation", read, killer});
    else
        convict(found, which, (violation){"it gave a dead value", read, killer});
}

/* An instance cannot be seen to be in touch at each moment, so its L1 always has the allowance. */
static void hold_to_max_staleness(verdict *found, const event *read) {
    const history_index *index = &found->index;
    int64_t bound_ns = read->began_ns - index->past->max_staleness_ns;
    if (!(read->flags & READ_SHIELDED) || read->tier != TANDEM_FROM_LOCAL)
        hold_to(found, P3, read, bound_ns);
    else if (examine(index, ACKNOWLEDGED, read, bound_ns).killer.what)
        hold_to(found, OUTAGES, read, bound_ns - index->past->outage_staleness_ns);
}

static void measure(verdict *found, const event *read) {
    int64_t bound_ns = allow_for_failover(&found->index, read, read->began_ns);
    entry killer = examine(&found->index, ACKNOWLEDGED, read, bound_ns).killer;
    if (!killer.what) return;
    found->stale_reads++;
    if (read->began_ns - killer.time_ns > found->stalest_ns)
        found->stalest_ns = read->began_ns - killer.time_ns;
}

void judge_staleness(verdict *found, const event *read) {
    if (read->tier == TANDEM_FROM_REDIS) hold_to(found, P1, read, read->began_ns);
    hold_to(found, P2, read, read->began_ns);
    hold_to_max_staleness(found, read);
    if (read->flags & READ_FRESH) hold_to(found, P4, read, read->began_ns);
    /* The route is chosen after a round trip, so a read's own load is as good as fresh. */
    if (read->tier == TANDEM_FROM_LOADER && origin_of(&found->index, read)->lag_ms)
        hold_to(found, REPLICAS, read, read->began_ns);
    measure(found, read);
}
