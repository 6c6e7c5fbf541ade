/* Milliseconds on a clock that never goes back and that counts suspend. */
#ifndef TANDEM_BASE_CLOCK_H
#define TANDEM_BASE_CLOCK_H

#include "base/bytes.h"

#include <time.h>

/* The coarse clocks tick every 1 to 10 ms, and the kernel lets them miss five ticks at most. */
#define TANDEM_COARSE_LAG_MS 64

#define TANDEM_NEVER UINT64_MAX

uint64_t tandem_now_ms(void);

/* The time from `now_ms` to `deadline_ms`, as poll() takes it. */
int tandem_poll_timeout(uint64_t deadline_ms, uint64_t now_ms);

/* One thread's way to tell the time cheaply. The exact clock costs more than a whole L1 hit. The
 * coarse monotonic one does not count suspend, but a suspend moves the coarse wall clock away from
 * it: so it can be trusted for as long as the gap between the two stays exactly the same. */
typedef struct tandem_cheap_clock {
    int64_t gap_ns;
    uint64_t offset_ms;
} tandem_cheap_clock;

uint64_t tandem_cheap_clock_adjust(tandem_cheap_clock *clock);

TANDEM_ALWAYS_INLINE int64_t tandem_clock_ns(clockid_t id) {
    struct timespec time;
    clock_gettime(id, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* A time that is not before tandem_now_ms(), and about TANDEM_COARSE_LAG_MS after it. */
TANDEM_ALWAYS_INLINE uint64_t tandem_latest_now_ms(tandem_cheap_clock *clock) {
    int64_t monotonic_ns = tandem_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (TANDEM_UNLIKELY(tandem_clock_ns(CLOCK_REALTIME_COARSE) - monotonic_ns != clock->gap_ns))
        return tandem_cheap_clock_adjust(clock);
    return (uint64_t)monotonic_ns / 1000000 + clock->offset_ms;
}

#endif
