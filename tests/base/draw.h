/* Numbers that look random, and are the same on every run. */
#ifndef TANDEM_TESTS_DRAW_H
#define TANDEM_TESTS_DRAW_H

#include "base/hash.h"

/* One below `bound`. `state` starts as the seed. */
static inline unsigned draw(uint64_t *state, size_t bound) {
    *state = tandem_hash((tandem_bytes){state, sizeof *state}, 0);
    return (unsigned)(bound ? *state % bound : 0);
}

#endif
