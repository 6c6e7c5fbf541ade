#include "support/wait.h"

#include <time.h>

int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void sleep_past(int64_t time_ms) {
    for (int64_t left_ms; (left_ms = time_ms + 1 - now_ms()) > 0;)
        nanosleep(&(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000}, NULL);
}

void sleep_ms(int64_t duration_ms) { sleep_past(now_ms() + duration_ms); }

bool pause_before(int64_t deadline_ms) {
    if (now_ms() >= deadline_ms) return false;
    sleep_ms(1);
    return true;
}
