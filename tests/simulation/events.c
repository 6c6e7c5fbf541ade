#include "simulation/events.h"

#include "base/clock.h"
#include "base/draw.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_EVENTS_AT_ONE_TIME = 20000 };

sim_timeline timeline;

unsigned sim_draw(size_t bound) { return draw(&timeline.seed, bound); }

void sim_cancel(sim_event *event) {
    if (event->prev) DL_DELETE(timeline.events, event);
    event->prev = NULL;
}

void sim_schedule(sim_event *event, uint64_t due_ms) {
    sim_cancel(event);
    event->due_ms = due_ms;
    DL_APPEND(timeline.events, event);
}

void sim_schedule_soon(sim_event *event) {
    uint64_t due_ms = timeline.now_ms + (timeline.delay ? timeline.delay() : 0);
    if (!event->prev || due_ms < event->due_ms) sim_schedule(event, due_ms);
}

static uint64_t time_of(const sim_event *event) {
    if (event->held) return TANDEM_NEVER;
    uint64_t due_ms = tandem_max(event->due_ms, timeline.now_ms);
    return event->paused_until_ms ? tandem_max(due_ms, *event->paused_until_ms) : due_ms;
}

static sim_event *next_event(uint64_t until_ms) {
    sim_event *next = NULL;
    size_t ties = 0;
    for (sim_event *event = timeline.events; event; event = event->next) {
        uint64_t time_ms = time_of(event);
        if (time_ms > until_ms) continue;
        ties = time_ms < until_ms ? 1 : ties + 1;
        until_ms = time_ms;
        if (ties == 1 || (timeline.shuffles && !sim_draw(ties))) next = event;
    }
    return next;
}

void sim_run_for(uint64_t duration_ms) {
    uint64_t until_ms = timeline.now_ms + duration_ms;
    size_t at_this_time = 0;
    for (sim_event *event; !*timeline.failure && (event = next_event(until_ms));) {
        at_this_time = time_of(event) == timeline.now_ms ? at_this_time + 1 : 0;
        if (at_this_time == MOST_EVENTS_AT_ONE_TIME)
            sim_fail("something is going round in circles");
        timeline.now_ms = time_of(event);
        sim_cancel(event);
        event->run(event);
    }
    timeline.now_ms = tandem_max(timeline.now_ms, until_ms);
}

void sim_trace(const char *format, ...) {
    if (!timeline.traces) return;
    char line[TANDEM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    tandem_format_line(line, format, arguments);
    va_end(arguments);
    printf("%" PRIu64 " %s\n", timeline.now_ms, line);
}

void sim_fail(const char *format, ...) {
    if (*timeline.failure) return;
    va_list arguments;
    va_start(arguments, format);
    tandem_format_line(timeline.failure, format, arguments);
    va_end(arguments);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
int __real_pthread_mutex_lock(pthread_mutex_t *mutex);
int __real_pthread_mutex_unlock(pthread_mutex_t *mutex);

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex) {
    if (timeline.between_locks) timeline.between_locks();
    if (!timeline.locks_held++) timeline.first_lock = mutex;
    return __real_pthread_mutex_lock(mutex);
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex) {
    int error = __real_pthread_mutex_unlock(mutex);
    timeline.locks_held--;
    if (timeline.between_locks) timeline.between_locks();
    return error;
}
/* NOLINTEND(bugprone-reserved-identifier) */
