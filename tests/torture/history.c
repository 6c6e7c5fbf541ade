#include "torture/history.h"

#include "support/require.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

size_t history_size(size_t capacity) { return sizeof(history) + capacity * sizeof(event); }

void history_init(history *past, size_t capacity, int64_t max_staleness_ms,
                  int64_t operations_per_second) {
    past->began_ns = now_ns();
    past->max_staleness_ns = max_staleness_ms * MILLISECOND;
    past->outage_staleness_ns = past->max_staleness_ns / 2;
    past->loads_per_second = 1 + operations_per_second / 40; /* reached while Redis is down */
    past->replica_lag_ms = max_staleness_ms < 5000 ? max_staleness_ms / 5 : 1000;
    past->capacity = capacity;
    past->event_count = past->instance_count = 1;
}

event *history_begin(history *past, event draft) {
    size_t id = past->event_count++;
    REQUIRE(id < past->capacity);
    event *begun = &past->events[id];
    uint8_t kind = draft.kind;
    draft.kind = EVENT_NONE;
    draft.began_ns = now_ns();
    draft.ended_ns = NEVER;
    *begun = draft;
    atomic_signal_fence(memory_order_seq_cst); /* a kill may come between any two stores */
    begun->kind = kind;
    return begun;
}

void history_end(event *begun, tandem_status status) {
    begun->status = (uint8_t)status;
    atomic_signal_fence(memory_order_seq_cst);
    begun->ended_ns = now_ns();
}

void history_note(history *past, unsigned instance, const char *format, ...) {
    note *line = &past->notes[past->note_count++ % NOTE_CAPACITY];
    line->at_ns = now_ns();
    line->instance = instance;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line->text, sizeof line->text, format, arguments);
    va_end(arguments);
}
