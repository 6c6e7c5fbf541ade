#include "torture/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started */

const char *const deployment_names[] = {"standalone", "sentinel", "cluster"};

static const char usage[] =
    "Usage: ./dev torture [OPTION...]\n"
    "Runs four worker processes against private servers, injects faults, and checks every read.\n"
    "\n"
    "  --topology NAME    standalone, sentinel or cluster (default: each in turn)\n"
    "  --seconds N        how long each topology runs (default: 60)\n"
    "  --operations N     or how many operations it gets\n"
    "  --seed N           decides the faults and the operations (default: the time)\n"
    "  --fault TEXT       only the faults whose names hold TEXT; \"none\" for no faults\n"
    "  --rate N           operations a second, at most (default: 30000)\n"
    "  --threads N        in each worker (default: 6)\n"
    "  --staleness-ms N   max_staleness_ms, which also scales the faults (default: 1000)\n"
    "  --plain            test a GET/SET/DEL cache on one server instead, to see it caught\n"
    "\n"
    "Exit status: 0 if every promise held, 1 if one broke, 2 for a mistake in the options.\n";

static const struct option known[] = {{"topology", required_argument, NULL, 't'},
                                      {"seconds", required_argument, NULL, 's'},
                                      {"operations", required_argument, NULL, 'o'},
                                      {"seed", required_argument, NULL, 'e'},
                                      {"fault", required_argument, NULL, 'f'},
                                      {"rate", required_argument, NULL, 'r'},
                                      {"threads", required_argument, NULL, 'n'},
                                      {"staleness-ms", required_argument, NULL, 'm'},
                                      {"plain", no_argument, NULL, 'p'},
                                      {"help", no_argument, NULL, 'h'},
                                      {0}};

static _Noreturn void refuse(const char *expected, const char *given) {
    fprintf(stderr, "torture: expected %s, not \"%s\". Try --help.\n", expected, given);
    exit(2);
}

static uint64_t parse_number(const char *text) {
    char *end;
    long long number = strtoll(text, &end, 10);
    if (*end || number < 1 || number > UINT32_MAX) refuse("a number from 1 to 2^32 - 1", text);
    return (uint64_t)number;
}

static deployment parse_topology(const char *text) {
    for (deployment kind = 0; kind < DEPLOYMENT_COUNT; kind++)
        if (!strcmp(text, deployment_names[kind])) return kind;
    refuse("standalone, sentinel or cluster", text);
}

torture_options parse_options(int argc, char **argv) {
    torture_options options = {.topology = DEPLOYMENT_COUNT,
                               .seed = (uint64_t)time(NULL),
                               .rate = 30000,
                               .threads = 6,
                               .staleness_ms = 1000,
                               .seconds = 60,
                               .fault = ""};
    for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (letter == 't') options.topology = parse_topology(optarg);
        if (letter == 's') options.seconds = parse_number(optarg);
        if (letter == 'o') options.operations = parse_number(optarg);
        if (letter == 'e') options.seed = parse_number(optarg);
        if (letter == 'f') options.fault = optarg;
        if (letter == 'r') options.rate = parse_number(optarg);
        if (letter == 'n') options.threads = parse_number(optarg);
        if (letter == 'm') options.staleness_ms = parse_number(optarg);
        if (letter == 'p') options.plain = true;
        if (letter == 'h') exit(fputs(usage, stdout) < 0);
        if (letter == '?') exit(2);
    }
    if (optind < argc) refuse("an option", argv[optind]);
    if (options.operations) options.seconds = 0;
    if (options.plain) options.topology = STANDALONE;
    return options;
}

/* NOLINTEND(concurrency-mt-unsafe) */
