/* The command line. */
#ifndef DEMO_OPTIONS_H
#define DEMO_OPTIONS_H

#include <stdbool.h>

enum { MAX_SECONDS = 10, MAX_READS = 3000000, MAX_LOCAL_KIB = 1 << 20, MAX_ONE_IN = 1000 };

typedef struct demo_options {
    const char *url;
    const char *trace;   /**< NULL: generated traffic. */
    const char *capture; /**< NULL: no capture. */
    int capture_one_in;
    int local_kib; /**< 0: the library's default. */
    int seconds;
    int reads;
    bool serve;
    bool skip_invalidations;
    bool cache_wrong_prices;
} demo_options;

/** Exits after --help, and dies on a bad option. */
demo_options options_parse(int argc, char **argv);

#endif
