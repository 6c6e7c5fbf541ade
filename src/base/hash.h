/* The one hash function. Tables seed it at random, so that keys cannot be chosen to collide. */
#ifndef TANDEM_BASE_HASH_H
#define TANDEM_BASE_HASH_H

#include "base/bytes.h"

/* Keeps the analyzer out of xxHash's body, where it reports what cannot happen. */
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

uint64_t tandem_hash(tandem_bytes bytes, uint64_t seed);

/* The same, with the case of a short key compiled into the caller. */
__attribute__((flatten)) TANDEM_ALWAYS_INLINE uint64_t tandem_hash_inline(tandem_bytes bytes,
                                                                          uint64_t seed) {
    if (TANDEM_LIKELY(bytes.size <= 16)) return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
    return tandem_hash(bytes, seed);
}

#endif
