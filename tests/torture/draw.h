/* Seeded random numbers (SplitMix64). Any value is a good state, a small or a derived one too. */
#ifndef TANDEM_TESTS_TORTURE_DRAW_H
#define TANDEM_TESTS_TORTURE_DRAW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Below `bound`, which is at most 2^32. */
static inline uint32_t draw(uint64_t *state, size_t bound) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (uint32_t)(((bits ^ bits >> 31) >> 32) * bound >> 32);
}

static inline bool chance(uint64_t *state, unsigned percent) { return draw(state, 100) < percent; }

/* The state of a sequence of its own, for each `part` of what `seed` decides. */
static inline uint64_t branch(uint64_t seed, uint64_t part) {
    return (uint64_t)draw(&seed, UINT32_MAX) << 32 ^ part;
}

#endif
