#include "cli/cli.h"

#include <stdio.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"get", cli_get, "Print the value that Redis has for a key"},
    {"set", cli_set, "Store a value"},
    {"invalidate", cli_invalidate, "Invalidate keys, tags and namespaces"},
    {"clear", cli_clear, "Invalidate the whole cache"},
    {"explain", cli_explain, "Say whether a key is valid, what killed it, and who is loading it"},
    {"watch", cli_watch, "Print invalidations as they happen, with their senders"},
    {"top", cli_top, "List the instances, with their hit ratios and health"},
    {"doctor", cli_doctor, "Check Redis and a real round trip, and say what to change"},
    {"consume", cli_consume, "Apply the invalidations that Kafka or RabbitMQ relays"},
    {"capture", cli_capture, "Invalidate what changes in a database, by following its log"},
    {"simulate", cli_simulate, "Replay a trace or a workload, and report hit ratios by L1's size"},
    {"bench", cli_bench, "Run one with real processes and Redis, and report latencies too"},
};

static int print_usage(FILE *out, int code) {
    fputs("Usage: tandem COMMAND [OPTION...]\n\n", out);
    for (size_t i = 0; i < TANDEM_COUNT(commands); i++)
        fprintf(out, "  %-12s%s\n", commands[i].name, commands[i].summary);
    fputs("\nSee tandem COMMAND --help, and tandem --version.\n", out);
    return code;
}

static int run(int argc, char **argv) {
    if (argc < 1) return print_usage(stderr, CLI_BAD_USAGE);
    const char *name = argv[0];
    for (size_t i = 0; i < TANDEM_COUNT(commands); i++)
        if (strcmp(commands[i].name, name) == 0) return commands[i].run(argc, argv);
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help"))
        return print_usage(stdout, 0);
    if (!strcmp(name, "--version")) return puts("tandem " TANDEM_VERSION) < 0;
    return cli_fail(CLI_BAD_USAGE, "unknown command '%s'; see tandem --help", name);
}

int main(int argc, char **argv) {
    int code = run(argc - 1, argv + 1);
    if (fflush(stdout) || ferror(stdout)) return cli_fail(CLI_FAILED, "writing the output: %m");
    return code;
}
