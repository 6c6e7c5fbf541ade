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

static inline int64_t tandem_clock_ns(clockid_t id) {
    struct timespec time;
    clock_gettime(id, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* One thread's way to tell the time cheaply. The exact clock costs as much as a whole L1 hit, and
 * the coarse monotonic one does not count suspend. But the coarse wall clock changes at each tick,
 * at a resume and when it is set: while it shows the very same nanosecond, the last exact reading
 * is less than a tick old. Start it zeroed. */
typedef struct tandem_cheap_clock {
    struct timespec wall;
    uint64_t latest_ms;
} tandem_cheap_clock;

uint64_t tandem_cheap_clock_adjust(tandem_cheap_clock *clock);

/* A time that is not before tandem_now_ms(), and about TANDEM_COARSE_LAG_MS after it. */
TANDEM_ALWAYS_INLINE uint64_t tandem_latest_now_ms(tandem_cheap_clock *clock) {
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME_COARSE, &wall);
    if (TANDEM_UNLIKELY(wall.tv_nsec != clock->wall.tv_nsec || wall.tv_sec != clock->wall.tv_sec))
        return tandem_cheap_clock_adjust(clock);
    return clock->latest_ms;
}

#endif
