#include "cli/cli.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const cli_command commands[] = {
    {"get", cli_get, "Print the value that Redis has for a key"},
    {"set", cli_set, "Store a value"},
    {"invalidate", cli_invalidate, "Invalidate keys, tags and namespaces"},
    {"clear", cli_clear, "Invalidate the whole cache"},
    {"explain", cli_explain, "Say whether a key is valid, what killed it, and who is loading it"},
    {"watch", cli_watch, "Print invalidations as they happen, with their senders"},
    {"top", cli_top, "List the instances, with their hit ratios and health"},
    {"doctor", cli_doctor, "Check Redis and a real round trip, and say what to change"},
    {"purge", cli_purge, "Count or delete the keys that match a prefix or a pattern"},
    {"audit", cli_audit, "Compare cached values with the database, and repair the stale ones"},
    {"consume", cli_consume, "Apply the invalidations that Kafka or RabbitMQ relays"},
    {"capture", cli_capture, "Invalidate what changes in a database, by following its log"},
    {"rules", cli_rules, "Check a rules file, try a change on it, or list its key patterns"},
    {"outbox", cli_outbox, "Invalidate what services add to a table in their own transactions"},
    {"simulate", cli_simulate, "Replay a trace or a workload, and report hit ratios by L1's size"},
    {"bench", cli_bench, "Run one with real processes and Redis, and report latencies too"},
};

static int run(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "--version")) return puts("tandem " TANDEM_VERSION) < 0;
    return cli_dispatch("tandem", commands, TANDEM_COUNT(commands), argc, argv);
}

/* Or a connection would take the number of one that is closed, and be sent what is printed. They
 * are opened the wrong way round, so that using one still fails. */
static void occupy_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv) {
    occupy_standard_streams();
    int code = run(argc, argv);
    if (fflush(stdout) || ferror(stdout)) return cli_fail(CLI_FAILED, "writing the output: %m");
    return code;
}
