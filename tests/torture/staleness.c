/* P1 to P4. Each says which invalidations bind a read: none of those may have killed its value. */
#include "torture/judge.h"

typedef struct finding {
    entry latest; /* of the invalidations that bind the read and cover its value */
    entry killer; /* one of them that was called after the value was born */
} finding;

/* A value is dead also if one that it was built from is. */
static finding examine(const history_index *index, table which, const event *read,
                       int64_t bound_ns) {
    finding result = {0};
    unsigned instance = which == RETURNED ? read->instance : 0;
    for (const event *origin; read && (origin = origin_of(index, read));
         read = event_at(index->past, origin->source)) {
        entry covering = index_find_covering(index, which, instance, read, origin, bound_ns);
        int64_t born_ns = origin->kind == EVENT_SET ? origin->ended_ns : origin->began_ns;
        if (covering.time_ns > result.latest.time_ns) result.latest = covering;
        if (covering.rank_ns > born_ns) result.killer = covering;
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
    const event *killer = result.killer.what;
    if (killer && which != P2 && killer->status == TANDEM_QUEUED)
        convict(found, P6,
                (violation){"it ignored a queued and flushed invalidation", read, killer});
    else if (killer)
        convict(found, which, (violation){"it gave a dead value", read, killer});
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
    hold_to(found, P3, read, read->began_ns - found->index.past->max_staleness_ns);
    if (read->flags & READ_FRESH) hold_to(found, P4, read, read->began_ns);
    measure(found, read);
}
