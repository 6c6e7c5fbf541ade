/* Holds work to a rate. Time that was not used is not made up for by a burst. */
#ifndef TANDEM_ADMIN_PACE_H
#define TANDEM_ADMIN_PACE_H

#include "base/clock.h"

typedef struct tandem_pace {
    int64_t per_second;
    int64_t due_ns;
} tandem_pace;

/* Waits until `count` more may begin, or a signal comes. */
static inline void tandem_pace_take(tandem_pace *pace, int64_t count) {
    const int64_t second_ns = 1000000000;
    int64_t now_ns = tandem_clock_ns(CLOCK_MONOTONIC);
    if (pace->due_ns > now_ns) {
        struct timespec due = {pace->due_ns / second_ns, pace->due_ns % second_ns};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    } else {
        pace->due_ns = now_ns;
    }
    pace->due_ns += count * second_ns / pace->per_second;
}

#endif
