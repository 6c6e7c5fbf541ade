/* What the test rig does when the rig itself fails: no test could mean anything after that. */
#ifndef TANDEM_TESTS_REQUIRE_H
#define TANDEM_TESTS_REQUIRE_H

#include <stddef.h>

/* Prints the message and aborts. */
_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For system calls. Unlike assert(), it stays on in every build. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : give_up("%s:%d: %s failed", __FILE__, __LINE__, #condition))

/* Zeroed memory, for free(). Never NULL. */
void *allocate(size_t size);

/* snprintf() into an array, which must be large enough. */
#define FORMAT(array, ...) format_into(array, sizeof(array), __VA_ARGS__)
char *format_into(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#endif
