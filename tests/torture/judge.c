#include "torture/judge.h"

#define BURST_NS (2000 * MILLISECOND)

void convict(verdict *found, promise which, violation what) {
    tally *counts = &found->tallies[which];
    size_t kept = counts->kept_count;
    if (!kept || (kept < KEPT_VIOLATIONS &&
                  what.call->began_ns > counts->kept[kept - 1].call->began_ns + BURST_NS))
        counts->kept[counts->kept_count++] = what;
    counts->broken++;
}

uint64_t violation_count(const verdict *found) {
    uint64_t count = 0;
    for (promise which = 0; which < PROMISE_COUNT; which++) count += found->tallies[which].broken;
    return count;
}

/* What is wrong with a value, however old it is. NULL if nothing. */
static const char *flaw_in(const history *past, const event *read, const event *origin) {
    if (!origin || (origin->kind != EVENT_LOAD && origin->kind != EVENT_SET))
        return "it gave a damaged value, or one that nobody made";
    if (origin->name != read->name) return "it gave another key's value";
    if (read->status == TANDEM_OK && read->groups & ~origin->groups)
        return "it gave a value that lacks a declared tag";
    if (read->status == TANDEM_OK && origin->flags & LOAD_PRIVATE &&
        origin->cause != id_of(past, read))
        return "it gave a value that was not to be stored or shared";
    return NULL;
}

/* Whether a read may end with no value. */
static bool has_excuse(const history_index *index, const event *read) {
    if (read->status == TANDEM_MISS) return read->flags & READ_NO_LOADER;
    if (read->status == TANDEM_CANCELLED) return read->flags & READ_CANCELLED;
    if (read->status == TANDEM_OVERLOADED) return read->flags & READ_SHIELDED;
    return read->status == TANDEM_LOAD_FAILED &&
           index_find(index, FAILING, read->instance, read->name, read->ended_ns).rank_ns >
               read->began_ns;
}

static void judge_read(verdict *found, const event *read) {
    const history_index *index = &found->index;
    found->reads++;
    found->tallies[P6].judged +=
        index_find(index, DISTURBED, read->instance, 0, read->ended_ns).rank_ns > read->began_ns;
    if (read->status != TANDEM_OK && read->status != TANDEM_NOT_FOUND) {
        if (!has_excuse(index, read))
            convict(found, P6, (violation){"it failed though no loader did", read, NULL});
        return;
    }
    const event *origin = origin_of(index, read);
    const char *flaw = flaw_in(index->past, read, origin);
    found->tallies[INTEGRITY].judged++;
    if (flaw) {
        convict(found, INTEGRITY, (violation){flaw, read, NULL});
        return;
    }
    bool is_own = origin->cause == id_of(index->past, read);
    if (!is_own || origin->source || origin->lag_ms) judge_staleness(found, read);
    if (!is_own) judge_sharing(found, read, origin);
    if (read->status != TANDEM_OK) return;
    judge_version(found, read, origin);
    judge_guard(found, read, origin);
}

static bool is_write(const event *call) {
    return call->kind == EVENT_INVALIDATION || call->kind == EVENT_SET ||
           call->kind == EVENT_INSERT;
}

verdict judge(const history *past) {
    verdict found = {.index = index_build(past)};
    const event *last_loads[KEY_COUNT] = {0};
    FOR_EACH_EVENT(each, past) {
        if (each->kind == EVENT_LOAD) {
            if (last_loads[each->name]) judge_loads(&found, last_loads[each->name], each);
            last_loads[each->name] = each;
        }
        if (each->ended_ns == NEVER) continue;
        if (each->kind == EVENT_READ) judge_read(&found, each);
        if (each->kind == EVENT_LOOKUP) judge_lookup(&found, each);
        if (is_write(each) && each->status != TANDEM_OK && each->status != TANDEM_QUEUED)
            convict(&found, P6, (violation){"it was neither acknowledged nor queued", each, NULL});
    }
    judge_limits(&found);
    return found;
}
