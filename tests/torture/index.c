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

static void file_fault(history_index *index, entry lasting) {
    if (!(lasting.what->flags & FAULT_SPARES_LOADS)) file(index, DISTURBED, 0, 0, lasting);
    if (lasting.what->flags & FAULT_ON_SERVER) file(index, LOSSY, 0, 0, lasting);
}

/* A dead writer's guard lapses 15 s after its last renewal. */
static void file_guard(history_index *index, const event *guard) {
    entry held = span_of(guard);
    if (held.rank_ns == NEVER) held.rank_ns = held.time_ns + 10000 * MILLISECOND;
    file(index, GUARDED, 0, guard->name, held);
}

/* An instance that learns of a new primary subscribes anew, and queues any clear that it owes. That
 * may be after the fault seems over: a restarted server changes its id when its replica returns. */
static void file_learning(history_index *index, const event *fault, const event *flush) {
    entry unaware = {fault->began_ns, flush->ended_ns, fault};
    file_fault(index, unaware);
    if (!(fault->flags & FAULT_DEPOSES)) return;
    file(index, UNAWARE, flush->instance, 0, unaware);
    if (flush->ended_ns - fault->began_ns > index->longest_unaware_ns)
        index->longest_unaware_ns = flush->ended_ns - fault->began_ns;
}

static void file_load(history_index *index, const event *load) {
    const event *read = &index->past->events[load->cause];
    if (load->status == TANDEM_NOT_FOUND)
        file(index, FOUND_NOTHING, 0, load->name, (entry){load->began_ns, load->began_ns, load});
    if (load->status == TANDEM_LOAD_FAILED)
        file(index, FAILING, load->instance, load->name, span_of(read));
    if (read->flags & READ_SHORT_LIVED && load->ended_ns != NEVER)
        file(index, SHORT_LIVED, 0, load->name, span_of(load));
}

static void file_circumstances(history_index *index) {
    const event *fault = NULL;
    FOR_EACH_EVENT(each, index->past) {
        if (each->kind == EVENT_FAULT) file_fault(index, span_of(fault = each));
        if (each->kind == EVENT_FLUSH && each->ended_ns != NEVER && each->status == TANDEM_OK) {
            file(index, FLUSHED, each->instance, 0,
                 (entry){-each->began_ns, -each->ended_ns, each});
            if (fault && each->flags & FLUSH_NEW_SESSION) file_learning(index, fault, each);
        }
        if (each->kind == EVENT_TROUBLE && each->ended_ns != NEVER) {
            file(index, DISTURBED, each->instance, 0, span_of(each));
            file(index, DISTURBED, 0, 0, span_of(each));
        }
        if (each->kind == EVENT_GUARD) file_guard(index, each);
        if (each->kind == EVENT_LOAD) file_load(index, each);
    }
}

/* A queued one waits for the first flush after it: NEVER, if its instance did not live so long. */
static int64_t acknowledged_ns(const history_index *index, const event *call) {
    if (call->status == TANDEM_OK) return call->ended_ns;
    const event *flush = index_find(index, FLUSHED, call->instance, 0, -call->ended_ns).what;
    return call->status == TANDEM_QUEUED && flush ? flush->ended_ns : NEVER;
}

int64_t binding_time(const history_index *index, const event *call) {
    int64_t known_ns = acknowledged_ns(index, call);
    int64_t learned_ns = index_find(index, UNAWARE, call->instance, 0, known_ns).rank_ns;
    return learned_ns > known_ns ? learned_ns : known_ns;
}

int64_t allow_for_failover(const history_index *index, const event *read, int64_t bound_ns) {
    entry failover = index_find(index, UNAWARE, read->instance, 0, bound_ns);
    return failover.rank_ns > read->began_ns ? failover.time_ns : bound_ns;
}

/* A repeat binds once the supervisor has seen it leave Redis, if Redis surely took it and kept it.
 * Its time is in whole milliseconds there, so it may be due one early. */
static void file_repeat(history_index *index, const event *call) {
    const event *gone = index_find(index, FLUSHED, 0, 0, -call->ended_ns).what;
    if (!gone || index_find(index, LOSSY, 0, 0, gone->ended_ns).rank_ns > call->began_ns ||
        index_find(index, DISTURBED, call->instance, 0, call->ended_ns).rank_ns > call->began_ns)
        return;
    file(index, ACKNOWLEDGED, 0, call->name,
         (entry){gone->ended_ns, call->began_ns + (REPEAT_AFTER_MS - 1) * MILLISECOND, call});
}

static void file_invalidation(history_index *index, const event *call) {
    int64_t binds_ns = binding_time(index, call);
    index->queued_count += call->status == TANDEM_QUEUED && binds_ns != NEVER;
    index->postponed_count += binds_ns > acknowledged_ns(index, call);
    if (call->version && call->status == TANDEM_OK)
        file(index, VERSIONED, 0, call->name, (entry){binds_ns, call->version, call});
    file(index, ACKNOWLEDGED, 0, call->name, (entry){binds_ns, call->began_ns, call});
    file(index, RETURNED, call->instance, call->name,
         (entry){call->ended_ns, call->began_ns, call});
    if (call->ended_ns == NEVER) return;
    file(index, INVALIDATING, 0, call->name, span_of(call));
    if (call->flags & WRITE_REPEATS && call->status == TANDEM_OK) file_repeat(index, call);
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
