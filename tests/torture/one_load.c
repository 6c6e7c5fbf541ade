/* P5: concurrent misses run one loader, unless something gives them a reason to run two. */
#include "torture/judge.h"

/* A lease that its holder has not renewed, being paused or starved, lapses after this long. */
#define LEASE_NS (3000 * MILLISECOND)

enum { GOES_ITS_OWN_WAY = READ_SHORT_LIVED | READ_STORES_NOTHING | READ_BYPASSES | READ_CANCELLED };

static int64_t earliest(const event *one, const event *other) {
    return one->began_ns < other->began_ns ? one->began_ns : other->began_ns;
}

static const event *read_behind(const history_index *index, const event *load) {
    return &index->past->events[load->cause];
}

/* Whether `load`, or a value that it read, was invalidated, private or let down by Redis in that
 * time. An important key may be, unseen, by a guard left in Redis or a repeated invalidation. */
static bool was_disturbed(const history_index *index, const event *load, int64_t since_ns,
                          int64_t until_ns) {
    /* A fill with late tags is dropped for an announcement, which may come this much later. */
    if (shape_of(load->name) == SHAPE_LATE_TAGGED || load->source)
        since_ns -= index->past->max_staleness_ns;
    if (index_find(index, DISTURBED, 0, 0, until_ns).rank_ns > since_ns) return true;
    const event *read = read_behind(index, load);
    for (const event *origin = load; origin; origin = read ? origin_of(index, read) : NULL) {
        if (is_important(origin->name) || is_brief(origin->name) ||
            origin->flags & (LOAD_PRIVATE | LOAD_ROUTED_EARLY))
            return true;
        if (index_find_covering(index, INVALIDATING, 0, read, origin, until_ns).rank_ns > since_ns)
            return true;
        read = event_at(index->past, origin->source);
    }
    return false;
}

/* An early refresh holds up nobody, so the value may expire and be loaded beside it. */
static bool may_refresh_early(const history_index *index, const event *read, int64_t until_ns) {
    int64_t loaded_ns = index_find(index, SHORT_LIVED, 0, read->name, until_ns).rank_ns;
    return read->flags & READ_SHIELDED && loaded_ns && loaded_ns > read->began_ns - LEASE_NS;
}

/* Whether `read` had to take the value of `load`, rather than begin its own at `until_ns`. */
static bool had_to_share(const history_index *index, const event *load, const event *read,
                         int64_t until_ns) {
    const event *leader = read_behind(index, load);
    int64_t since_ns = earliest(leader, read);
    return load->ended_ns != NEVER && read->began_ns < load->ended_ns &&
           load->status != TANDEM_LOAD_FAILED &&
           !((leader->flags | read->flags) & GOES_ITS_OWN_WAY) && !(read->groups & ~load->groups) &&
           until_ns - since_ns < LEASE_NS && !may_refresh_early(index, leader, until_ns) &&
           !may_refresh_early(index, read, until_ns) &&
           !was_disturbed(index, load, since_ns, until_ns);
}

void judge_loads(verdict *found, const event *earlier, const event *later) {
    const event *read = read_behind(&found->index, later);
    int64_t until_ns = later->began_ns > earlier->began_ns ? later->began_ns : earlier->began_ns;
    if (!had_to_share(&found->index, earlier, read, until_ns)) return;
    found->tallies[P5].judged++;
    convict(found, P5, (violation){"it ran a second loader", read, earlier});
}

void judge_sharing(verdict *found, const event *read, const event *origin) {
    found->tallies[P5].judged +=
        origin->kind == EVENT_LOAD && had_to_share(&found->index, origin, read, read->ended_ns);
}
