#include "base/clock.h"

#include <limits.h>

uint64_t tandem_now_ms(void) { return (uint64_t)tandem_clock_ns(CLOCK_BOOTTIME) / 1000000; }

int tandem_poll_timeout(uint64_t deadline_ms, uint64_t now_ms) {
    return deadline_ms <= now_ms ? 0 : (int)tandem_min(deadline_ms - now_ms, INT_MAX);
}

/* The wall clock is read first, so that a suspend between the two shows at the next reading. */
uint64_t tandem_cheap_clock_adjust(tandem_cheap_clock *clock) {
    clock_gettime(CLOCK_REALTIME_COARSE, &clock->wall);
    return clock->latest_ms = tandem_now_ms() + TANDEM_COARSE_LAG_MS;
}
