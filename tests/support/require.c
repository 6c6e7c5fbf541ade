#include "support/require.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void give_up(const char *format, ...) {
    int error = errno;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    errno = error;
    perror("\nlast system error");
    abort();
}

void *allocate(size_t size) {
    void *memory = calloc(1, size);
    REQUIRE(memory);
    return memory;
}

char *format_into(char *text, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, size, format, arguments);
    va_end(arguments);
    REQUIRE(length >= 0 && (size_t)length < size);
    return text;
}
