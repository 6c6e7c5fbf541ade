/* A stream of random numbers that any thread may draw from. */
#ifndef TANDEM_BASE_RANDOM_H
#define TANDEM_BASE_RANDOM_H

#include <stdatomic.h>
#include <tandem.h>

typedef struct tandem_random {
    uint64_t secret[2];
    _Atomic uint64_t drawn;
} tandem_random;

/* Takes a new secret from the kernel. A forked child must, or it would repeat its parent. */
tandem_status tandem_random_seed(tandem_random *random);

uint64_t tandem_random_next(tandem_random *random);

/* `duration`, less a random share of up to `percent` of it. */
uint64_t tandem_random_shorten(tandem_random *random, uint64_t duration, uint64_t percent);

/* Doubles `*delay`, within `least` and `most`, and gives a wait of from half to all of it. */
uint64_t tandem_random_back_off(tandem_random *random, uint64_t *delay, uint64_t least,
                                uint64_t most);

#endif
