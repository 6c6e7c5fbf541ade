/* The limits on loading. A turn begins after its read does, and lasts longer than its load. */
#include "support/require.h"
#include "torture/judge.h"

#include <stdlib.h>

enum { BURST_MS = 100 };

/* One instance's. */
typedef struct turns {
    const event *longest[MOST_CONCURRENT_LOADS]; /* the loads that end last */
    int64_t count, since_ns, until_ns;           /* a series, and when all of it had started */
} turns;

static bool runs_too_many(turns *seen, const event *load) {
    const event **first_to_end = seen->longest;
    int64_t all_began_ns = load->began_ns;
    for (const event **each = seen->longest; each < seen->longest + MOST_CONCURRENT_LOADS; each++) {
        if (!*each) {
            *each = load;
            return false;
        }
        if ((*each)->ended_ns < (*first_to_end)->ended_ns) first_to_end = each;
        if ((*each)->began_ns > all_began_ns) all_began_ns = (*each)->began_ns;
    }
    const event *ended = load->ended_ns < (*first_to_end)->ended_ns ? load : *first_to_end;
    if (ended != load) *first_to_end = load;
    return all_began_ns < ended->ended_ns;
}

/* Half a second's loads at a time. The cache's clock rounds to milliseconds. */
static bool starts_too_many(turns *seen, const event *read, const event *load, int64_t per_second) {
    if (!seen->count++ || read->began_ns < seen->since_ns) seen->since_ns = read->began_ns;
    if (load->began_ns > seen->until_ns) seen->until_ns = load->began_ns;
    int64_t earned_ms = (seen->count - 1) * 1000 / per_second;
    if (earned_ms < 500) return false;
    seen->count = 0;
    return (seen->until_ns - seen->since_ns) / MILLISECOND + BURST_MS + CLOSE_CALL_MS < earned_ms;
}

void judge_limits(verdict *found) {
    const history *past = found->index.past;
    turns *instances = allocate(past->instance_count * sizeof *instances);
    FOR_EACH_EVENT(load, past) {
        if (load->kind != EVENT_LOAD || load->flags & LOAD_SHARES_TURN) continue;
        const event *read = &past->events[load->cause];
        if (!(read->flags & READ_SHIELDED)) continue;
        found->tallies[LIMITS].judged++;
        if (runs_too_many(&instances[load->instance], load))
            convict(found, LIMITS, (violation){"it passed max_concurrent_loads", load, NULL});
        if (starts_too_many(&instances[load->instance], read, load, past->loads_per_second))
            convict(found, LIMITS, (violation){"it passed max_loads_per_second", load, NULL});
    }
    free(instances);
}
