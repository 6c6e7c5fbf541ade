/* The calls that the C probe can time. */
#ifndef BENCH_WIDE_CALLS_H
#define BENCH_WIDE_CALLS_H

#include "../bench.h"

#include <hiredis/hiredis.h>

/* See Job in probes.py. */
typedef struct wide_job {
    size_t calls, keys, first, key_size, size, least_size, tags, batch, threads, writes, pace_ns;
} wide_job;

/* One thread's arguments, with room for a batch. */
typedef struct wide_caller {
    const wide_job *job;
    tandem_cache *cache;
    int port; /* of Redis, for bare commands */
    redisContext *redis;
    unsigned random;
    tandem_options options;
    char *names;
    tandem_bytes *keys, *tags;
    tandem_buffer *values;
    tandem_status *statuses;
    tandem_target *targets;
} wide_caller;

/* Set `job`, `cache`, `port` and `random` first. */
void wide_caller_begin(wide_caller *caller);
void wide_caller_end(wide_caller *caller);

/* Names the keys of the job's call of that number. */
void wide_caller_aim(wide_caller *caller, size_t number);

typedef void wide_call(wide_caller *caller);
wide_call *wide_call_named(const char *verb);

#endif
