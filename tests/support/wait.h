/* Time for tests: wait for a condition with a deadline, and sleep only where time is the subject.
 */
#ifndef TANDEM_TESTS_WAIT_H
#define TANDEM_TESTS_WAIT_H

#include <stdbool.h>
#include <stdint.h>

/* Only a failing test waits this long, so it can allow for a very busy machine. */
#define PATIENCE_MS 30000

/* A monotonic clock, which all the processes of a test share. */
int64_t now_ms(void);

/* Each returns strictly after the time given. */
void sleep_past(int64_t time_ms);
void sleep_ms(int64_t duration_ms);

/* Pauses between two looks at a condition. False once the deadline has passed. */
bool pause_before(int64_t deadline_ms);

/* Polls `condition`, and runs `on_timeout` if it is still false after PATIENCE_MS. */
#define WAIT_UNTIL(condition, on_timeout)                                                          \
    do {                                                                                           \
        int64_t wait_deadline_ms = now_ms() + PATIENCE_MS;                                         \
        while (!(condition)) {                                                                     \
            if (pause_before(wait_deadline_ms)) continue;                                          \
            on_timeout;                                                                            \
            break;                                                                                 \
        }                                                                                          \
    } while (0)

#endif
