#ifndef TANDEM_TESTS_TORTURE_OPTIONS_H
#define TANDEM_TESTS_TORTURE_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { STANDALONE, SENTINEL, CLUSTER, DEPLOYMENT_COUNT } deployment;

extern const char *const deployment_names[DEPLOYMENT_COUNT];

typedef struct torture_options {
    deployment topology; /* DEPLOYMENT_COUNT: each in turn */
    uint64_t seed, rate, threads, staleness_ms;
    uint64_t operations, seconds; /* one of them is 0 */
    const char *fault;            /* part of a name */
    bool plain;
} torture_options;

/* Exits after --help or a mistake. */
torture_options parse_options(int argc, char **argv);

#endif
