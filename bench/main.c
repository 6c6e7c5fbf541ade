/* tandem-bench: measures Tandem against baselines in the same run, through the public API. */
#include "bench.h"

#include <getopt.h>
#include <stdio.h>

static const char usage[] =
    "Usage: tandem-bench --url redis://HOST:PORT [--local] [--redis] [--memory] [--batch]\n"
    "                    [--shield] [--capture] [--purge]\n"
    "Measures the groups of rows that are named, or all. Use a Redis that nothing else\n"
    "does: it gets about 500 MB. It fails if an operation was not what its row says; a missed\n"
    "target is only reported.";

int main(int argc, char **argv) {
    int local = 0, redis = 0, memory = 0, batch = 0, shield = 0, capture = 0, purge = 0;
    const struct option options[] = {
        {"url", required_argument, NULL, 'u'}, {"local", no_argument, &local, 1},
        {"redis", no_argument, &redis, 1},     {"memory", no_argument, &memory, 1},
        {"batch", no_argument, &batch, 1},     {"shield", no_argument, &shield, 1},
        {"capture", no_argument, &capture, 1}, {"purge", no_argument, &purge, 1},
        {"help", no_argument, NULL, 'h'},      {0}};
    const char *url = NULL;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread so far */
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'h') return puts(usage) < 0;
        if (option == '?') bench_fail("bad option\n%s", usage);
        if (option == 'u') url = optarg;
    }
    if (!url || optind < argc) bench_fail("it needs --url, and takes only options\n%s", usage);

    setlinebuf(stdout);
    printf("Tandem %s: %d keys, %d-byte values\n\n", tandem_version(), BENCH_KEYS,
           BENCH_VALUE_SIZE);
    bench_print_heading();
    bool all = !local && !redis && !memory && !batch && !shield && !capture && !purge;
    if (all || local) bench_local_rows(url);
    if (all || capture) bench_capture_rows(url);
    if (all || redis) bench_redis_rows(url);
    if (all || batch) bench_batch_rows(url);
    if (all || shield) bench_shield_rows(url);
    if (all || memory) bench_memory_rows(url);
    if (all || purge) bench_purge_rows(url);
    return EXIT_SUCCESS;
}
