/* Times Tandem against a baseline. The two alternate in short rounds and the ratio is the median of
 * the rounds' ratios, so that noise on the machine slows both alike or spoils only a few. */
#ifndef BENCH_ROUNDS_H
#define BENCH_ROUNDS_H

#include "instance.h"

enum { BENCH_MAX_ROUNDS = 101, BENCH_MAX_THREADS = 2 };

/* Does the operations numbered from `first`. No number comes twice. */
typedef void (*bench_step)(void *context, size_t first, size_t count);

typedef struct bench_side {
    void *context;
    bench_step run;     /* timed */
    bench_step prepare; /* before each round, untimed; may be NULL */

    const bench_instance *instance; /* if set, its statistics must grow by `each` per operation */
    tandem_stats each;
} bench_side;

typedef struct bench_plan {
    size_t rounds;
    size_t operations; /* in a round, for each thread */
    size_t threads;    /* if more than one, each is pinned to a CPU */
} bench_plan;

bench_result bench_compare(bench_plan plan, bench_side tandem, bench_side baseline);

#endif
