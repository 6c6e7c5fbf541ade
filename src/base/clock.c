#include "base/clock.h"

#include <limits.h>

uint64_t tandem_now_ms(void) { return (uint64_t)tandem_clock_ns(CLOCK_BOOTTIME) / 1000000; }

int tandem_poll_timeout(uint64_t deadline_ms, uint64_t now_ms) {
    return deadline_ms <= now_ms ? 0 : (int)tandem_min(deadline_ms - now_ms, INT_MAX);
}

/* The gap is read first, so that a suspend in the middle of this shows up at the next reading. */
uint64_t tandem_cheap_clock_adjust(tandem_cheap_clock *clock) {
    int64_t coarse_ns = tandem_clock_ns(CLOCK_MONOTONIC_COARSE);
    clock->gap_ns = tandem_clock_ns(CLOCK_REALTIME_COARSE) - coarse_ns;
    uint64_t monotonic_ms = (uint64_t)tandem_clock_ns(CLOCK_MONOTONIC) / 1000000;
    uint64_t latest_ms = tandem_now_ms() + TANDEM_COARSE_LAG_MS;
    clock->offset_ms = latest_ms - monotonic_ms;
    return latest_ms;
}
