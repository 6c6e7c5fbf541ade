#include "torture/evidence.h"

#include "torture/operations.h"

enum { MOST_NOTES = 30, NOTES_BEFORE_MS = 5000 };

const char *const promise_names[] = {"P1",       "P2",       "P3",     "P4",       "P5",
                                     "P6",       "Versions", "Guards", "Filter",   "Repeats",
                                     "Replicas", "Outages",  "Limits", "Integrity"};

static double seconds_in(const history *past, int64_t time_ns) {
    return (double)(time_ns - past->began_ns) / 1e9;
}

static void print_event(const history *past, const char *role, const event *shown) {
    static const char *const tiers[] = {"",         ", from L1", ", from Redis",
                                        ", shared", ", loaded",  ", by the filter"};
    printf("  %-12s %11.6f to ", role, seconds_in(past, shown->began_ns));
    if (shown->ended_ns == NEVER)
        printf("its death ");
    else
        printf("%.6f", seconds_in(past, shown->ended_ns));
    printf("  instance %u, in \"%s\": %s", shown->instance, operations[shown->operation].name,
           shown->kind == EVENT_INSERT || shown->kind == EVENT_LOOKUP ? "a new row"
                                                                      : name_text(shown->name));
    for (group_set groups = shown->groups & ~group_of(WHOLE_CACHE); groups;)
        printf(" +%s", name_text(take_group(&groups)));
    if (shown->version) printf(" version %u", shown->version);
    if (shown->lag_ms) printf(" on a replica %u ms behind", shown->lag_ms);
    printf(" (%s%s)\n", tandem_status_text(shown->status), tiers[shown->tier]);
}

static void print_lineage(const history_index *index, const event *origin) {
    while (origin) {
        print_event(index->past, origin->kind == EVENT_SET ? "made by set" : "made by load",
                    origin);
        const event *inner = event_at(index->past, origin->source);
        if (!inner) return;
        print_event(index->past, "which read", inner);
        origin = origin_of(index, inner);
    }
}

void print_notes(const history *past, int64_t since_ns, int64_t until_ns) {
    size_t end = past->note_count, oldest = end > NOTE_CAPACITY ? end - NOTE_CAPACITY : 0;
    while (end > oldest && past->notes[(end - 1) % NOTE_CAPACITY].at_ns > until_ns) end--;
    for (size_t i = end > oldest + MOST_NOTES ? end - MOST_NOTES : oldest; i < end; i++) {
        const note *line = &past->notes[i % NOTE_CAPACITY];
        if (line->at_ns < since_ns) continue;
        printf("  %-12s %11.6f  ", line->instance ? "log" : "fault", seconds_in(past, line->at_ns));
        if (line->instance) printf("instance %u: ", line->instance);
        printf("%s\n", line->text);
    }
}

static void print_violation(const history_index *index, promise which, const violation *shown) {
    const event *call = shown->call, *against = shown->against;
    printf("\n%s broken: %s\n", promise_names[which], shown->reason);
    print_event(index->past, "the call", call);
    if (call->kind == EVENT_READ) print_lineage(index, origin_of(index, call));
    if (against && against->kind == EVENT_LOAD) {
        print_event(index->past, "beside", event_at(index->past, against->cause));
        print_lineage(index, against);
    } else if (against) {
        print_event(index->past, against->kind == EVENT_GUARD ? "guard" : "write", against);
    }
    print_notes(index->past, (against ? against : call)->began_ns - NOTES_BEFORE_MS * MILLISECOND,
                call->ended_ns);
}

void print_violations(const verdict *found) {
    for (promise which = 0; which < PROMISE_COUNT; which++)
        for (size_t i = 0; i < found->tallies[which].kept_count; i++)
            print_violation(&found->index, which, &found->tallies[which].kept[i]);
}
