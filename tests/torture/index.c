#include "torture/index.h"

#include "support/require.h"

#include <stdlib.h>

typedef struct timeline {
    entry *entries;
    size_t count, capacity;
} timeline;

static size_t timeline_count(const history_index *index) {
    return (size_t)index->past->instance_count * TABLE_COUNT * NAME_COUNT;
}

static timeline *timeline_of(const history_index *index, table which, unsigned instance,
                             unsigned name) {
    return &index->timelines[((size_t)instance * TABLE_COUNT + which) * NAME_COUNT + name];
}

static void file(history_index *index, table which, unsigned instance, unsigned name, entry added) {
    timeline *line = timeline_of(index, which, instance, name);
    if (line->count == line->capacity) {
        line->capacity = 2 * line->capacity + 4;
        entry *grown = realloc(line->entries, line->capacity * sizeof added);
        REQUIRE(grown);
        line->entries = grown;
    }
    line->entries[line->count++] = added;
}

static int by_time(const void *one, const void *other) {
    int64_t one_ns = ((const entry *)one)->time_ns, other_ns = ((const entry *)other)->time_ns;
    return (one_ns > other_ns) - (one_ns < other_ns);
}

/* Drops each entry that an earlier one outranks, so that the last before a time is the highest. */
static void seal(timeline *line) {
    if (!line->count) return;
    qsort(line->entries, line->count, sizeof(entry), by_time);
    size_t kept = 1;
    for (size_t i = 1; i < line->count; i++)
        if (line->entries[i].rank_ns > line->entries[kept - 1].rank_ns)
            line->entries[kept++] = line->entries[i];
    line->count = kept;
}

static void seal_all(history_index *index) {
    for (size_t i = 0; i < timeline_count(index); i++) seal(&index->timelines[i]);
}

entry index_find(const history_index *index, table which, unsigned instance, unsigned name,
                 int64_t time_ns) {
    const timeline *line = timeline_of(index, which, instance, name);
    size_t low = 0, high = line->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (line->entries[middle].time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? line->entries[low - 1] : (entry){0};
}

entry index_find_covering(const history_index *index, table which, unsigned instance,
                          const event *read, const event *origin, int64_t time_ns) {
    entry best = index_find(index, which, instance, read->name, time_ns);
    for (group_set groups = origin->status == TANDEM_NOT_FOUND ? read->groups : origin->groups;
         groups;) {
        entry found = index_find(index, which, instance, take_group(&groups), time_ns);
        if (found.rank_ns > best.rank_ns) best = found;
    }
    return best;
}

const event *origin_of(const history_index *index, const event *read) {
    if (read->status == TANDEM_NOT_FOUND)
        return index_find(index, FOUND_NOTHING, 0, read->name, read->ended_ns).what;
    return event_at(index->past, read->source);
}

/* ---- Building ---- */

static entry span_of(const event *lasting) {
    return (entry){lasting->began_ns, lasting->ended_ns, lasting};
}

/* An instance that learns of a new primary subscribes anew, and queues any clear that it owes. That
 * may be after the fault seems over: a restarted server changes its id when its replica returns. */
static void file_learning(history_index *index, const event *fault, const event *flush) {
    entry unaware = {fault->began_ns, flush->ended_ns, fault};
    file(index, DISTURBED, 0, 0, unaware);
    if (!(fault->flags & FAULT_DEPOSES)) return;
    file(index, UNAWARE, flush->instance, 0, unaware);
    if (flush->ended_ns - fault->began_ns > index->longest_unaware_ns)
        index->longest_unaware_ns = flush->ended_ns - fault->began_ns;
}

static void file_circumstances(history_index *index) {
    const event *fault = NULL;
    FOR_EACH_EVENT(each, index->past) {
        if (each->kind == EVENT_FAULT) fault = each;
        if (each->kind == EVENT_FLUSH && each->ended_ns != NEVER && each->status == TANDEM_OK) {
            file(index, FLUSHED, each->instance, 0,
                 (entry){-each->began_ns, -each->ended_ns, each});
            if (fault && each->flags & FLUSH_NEW_SESSION) file_learning(index, fault, each);
        }
        if (each->kind == EVENT_TROUBLE && each->ended_ns != NEVER) {
            file(index, DISTURBED, each->instance, 0, span_of(each));
            file(index, DISTURBED, 0, 0, span_of(each));
        }
        if (each->kind == EVENT_FAULT && !(each->flags & FAULT_SPARES_LOADS))
            file(index, DISTURBED, 0, 0, span_of(each));
        if (each->kind == EVENT_LOAD && each->status == TANDEM_NOT_FOUND)
            file(index, FOUND_NOTHING, 0, each->name,
                 (entry){each->began_ns, each->began_ns, each});
        if (each->kind == EVENT_LOAD && each->status == TANDEM_LOAD_FAILED)
            file(index, FAILING, each->instance, each->name,
                 span_of(&index->past->events[each->cause]));
    }
}

/* A queued one waits for the first flush after it: NEVER, if its instance did not live so long. */
static int64_t acknowledged_ns(history_index *index, const event *call) {
    if (call->status == TANDEM_OK) return call->ended_ns;
    const event *flush = index_find(index, FLUSHED, call->instance, 0, -call->ended_ns).what;
    if (call->status != TANDEM_QUEUED || !flush) return NEVER;
    index->queued_count++;
    return flush->ended_ns;
}

static void file_invalidation(history_index *index, const event *call) {
    int64_t binds_ns = acknowledged_ns(index, call);
    int64_t learned_ns = index_find(index, UNAWARE, call->instance, 0, binds_ns).rank_ns;
    if (learned_ns > binds_ns) {
        binds_ns = learned_ns;
        index->postponed_count++;
    }
    file(index, ACKNOWLEDGED, 0, call->name, (entry){binds_ns, call->began_ns, call});
    file(index, RETURNED, call->instance, call->name,
         (entry){call->ended_ns, call->began_ns, call});
    if (call->ended_ns != NEVER) file(index, INVALIDATING, 0, call->name, span_of(call));
}

history_index index_build(const history *past) {
    history_index index = {.past = past};
    index.timelines = allocate(timeline_count(&index) * sizeof(timeline));
    file_circumstances(&index);
    seal_all(&index);
    FOR_EACH_EVENT(each, past) {
        if (each->kind == EVENT_INVALIDATION || each->kind == EVENT_SET)
            file_invalidation(&index, each);
    }
    seal_all(&index);
    return index;
}

void index_free(history_index *index) {
    for (size_t i = 0; i < timeline_count(index); i++) free(index->timelines[i].entries);
    free(index->timelines);
}
