/* The baselines for all that reaches Redis: blocking hiredis, with each value copied out. */
#ifndef BENCH_GET_H
#define BENCH_GET_H

#include "rounds.h"

/* Made just before a call that is timed alone, which would otherwise be a cold one. */
enum { BENCH_WARM_UP_CALLS = 50 };

typedef struct bench_getter bench_getter;

/* Stores the keys of `order`, to be read in that order. It borrows them. */
bench_getter *bench_getter_create(const char *url, const bench_name *order);
void bench_getter_destroy(bench_getter *getter);

/* An operation is one key: alone, BENCH_IN_FLIGHT to a pipeline, or BENCH_BATCH to an MGET. */
enum { BENCH_IN_FLIGHT = 64, BENCH_BATCH = 100 };
bench_side bench_getter_side(bench_getter *getter);
bench_side bench_getter_pipelined_side(bench_getter *getter);
bench_side bench_getter_mget_side(bench_getter *getter);

/* How many commands the server has run, for anyone. */
long long bench_getter_commands(bench_getter *getter);

#endif
