/* The clock, error messages and allocation, for the whole demo. */
#ifndef DEMO_SUPPORT_H
#define DEMO_SUPPORT_H

#include <stddef.h>
#include <stdint.h>

#define MS_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)

enum { EXIT_BROKEN_PROMISE = 1, EXIT_TROUBLE = 2 };

/** A clock that all processes share. */
int64_t now_ns(void);

/** Sleeps for `ns`, which is under a second. */
void nap(int64_t ns);

/** The step at which readers poll, and so the resolution of the invalidation delay. */
#define NAP_NS INT64_C(200000)

/** Prints one line, with no control characters, and exits with EXIT_TROUBLE. */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Zeroed memory, to be freed. Dies if there is none. */
void *allocate(size_t count, size_t size);

#endif
