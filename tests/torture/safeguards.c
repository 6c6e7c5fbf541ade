/* What row versions, write guards and the filter promise. The first two live in Redis, so a fault
 * on a server may lose them. */
#include "torture/judge.h"

static bool redis_may_have_lost(const history_index *index, const event *write, const event *read) {
    return index_find(index, LOSSY, 0, 0, read->ended_ns).rank_ns > write->began_ns;
}

void judge_version(verdict *found, const event *read, const event *origin) {
    const event *newest = index_find(&found->index, VERSIONED, 0, read->name, read->began_ns).what;
    bool is_bound = newest && read->tier == TANDEM_FROM_REDIS &&
                    !redis_may_have_lost(&found->index, newest, read);
    found->tallies[VERSIONS].judged += is_bound || read->version;
    if (origin->version < read->version)
        convict(found, VERSIONS, (violation){"it gave less than min_version", read, NULL});
    else if (is_bound && origin->version < newest->version)
        convict(found, VERSIONS, (violation){"Redis held an older version", read, newest});
}

void judge_guard(verdict *found, const event *read, const event *origin) {
    entry guard = index_find(&found->index, GUARDED, 0, read->name, origin->began_ns);
    if (!guard.what || read->tier != TANDEM_FROM_REDIS || origin->kind != EVENT_LOAD ||
        redis_may_have_lost(&found->index, guard.what, read))
        return;
    found->tallies[GUARDS].judged++;
    if (guard.rank_ns > origin->began_ns)
        convict(found, GUARDS, (violation){"a load under a guard was stored", read, guard.what});
}

/* The row exists, so only the filter can deny it. An insert binds as an invalidation does. */
void judge_lookup(verdict *found, const event *lookup) {
    const history_index *index = &found->index;
    const event *insert = event_at(index->past, lookup->cause);
    int64_t bound_ns =
        lookup->began_ns - (lookup->flags & READ_FRESH ? 0 : index->past->max_staleness_ns);
    bool is_bound = (insert->instance == lookup->instance && insert->ended_ns < lookup->began_ns) ||
                    binding_time(index, insert) < allow_for_failover(index, lookup, bound_ns);
    found->tallies[FILTER].judged += is_bound && lookup->flags & READ_FILTERED;
    if (is_bound && lookup->status == TANDEM_NOT_FOUND)
        convict(found, FILTER, (violation){"it denied a row that exists", lookup, insert});
}
