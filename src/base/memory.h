/* Allocation, and uthash set up to report a failed one rather than exit. */
#ifndef TANDEM_BASE_MEMORY_H
#define TANDEM_BASE_MEMORY_H

#include "base/bytes.h"

#include <stdlib.h>

/* After a failed HASH_ADD the item's `hh.tbl` is NULL. */
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* Zeroed memory that starts on a cache line and shares none. Release it with free(). */
static inline void *tandem_calloc_lines(size_t size) {
    size = (size + TANDEM_CACHE_LINE - 1) / TANDEM_CACHE_LINE * TANDEM_CACHE_LINE;
    void *memory = aligned_alloc(TANDEM_CACHE_LINE, size);
    return memory ? memset(memory, 0, size) : NULL;
}

/* What malloc takes from the heap for `size` bytes: glibc's header and rounding. */
static inline size_t tandem_heap_size(size_t size) {
    return (size + sizeof(size_t) + 15) & ~(size_t)15;
}

#endif
