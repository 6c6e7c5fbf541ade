/* What this process holds now. */
#ifndef TANDEM_TESTS_USAGE_H
#define TANDEM_TESTS_USAGE_H

#include <stddef.h>

size_t thread_count(void);
size_t descriptor_count(void);

/* Allocated and not yet freed, whether the allocator is the C library's or a sanitizer's. */
size_t heap_bytes(void);

/* How many times the calling thread has had to wait for something. */
long times_blocked(void);

#endif
