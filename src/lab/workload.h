/* Generated traffic. The same settings give the same requests, in constant memory. */
#ifndef TANDEM_LAB_WORKLOAD_H
#define TANDEM_LAB_WORKLOAD_H

#include "lab/request.h"

typedef struct tandem_workload {
    const char *name; /* zipf, scan, loop or shifting */
    uint64_t keys, requests, seed;
    double skew;        /* Zipf's exponent; 0 is uniform */
    double write_share; /* of requests that invalidate their key */
    uint64_t tags;      /* if not 0, key K has the tag K % tags, and writes invalidate that tag */
} tandem_workload;

#define TANDEM_WORKLOAD_INIT {.keys = 100000, .requests = 1000000, .seed = 1, .skew = 0.99}

typedef struct tandem_generator {
    tandem_workload workload;
    uint64_t (*next_key)(struct tandem_generator *generator);
    uint64_t random, position, scanned;
    double lowest, highest, squeeze; /* of the Zipf sampler */
} tandem_generator;

tandem_status tandem_generator_init(tandem_generator *generator, const tandem_workload *workload);

/* The next request, without end. Keys and tags are small numbers. It has one tag at most. */
tandem_request tandem_generator_next(tandem_generator *generator, uint64_t *tag);

/* Adds all of a workload's requests to `sink`. */
tandem_status tandem_workload_read(const tandem_workload *workload, tandem_sink *sink);

#endif
