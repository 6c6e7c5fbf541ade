/* tandem outbox status. */
#include "cli/outbox.h"

#include <inttypes.h>

static int print_json(const tandem_outbox_status *status) {
#define COUNT(name) #name, (json_int_t)status->name
    return cli_print_json(json_pack(
        "{sI sf sI sI sI sI sI si sI sI sI sf sf sf}", COUNT(pending), "oldest_seconds",
        (double)status->oldest_ms / 1e3, COUNT(claimed), COUNT(expired_leases), COUNT(retrying),
        COUNT(delayed), COUNT(dead_letters), "window_seconds", TANDEM_OUTBOX_WINDOW_MS / 1000,
        COUNT(delivered), COUNT(retries), COUNT(rejected), "failure_rate", status->failure_rate,
        "mean_delay_seconds", (double)status->mean_delay_us / 1e6, "longest_delay_seconds",
        (double)status->longest_delay_us / 1e6));
}

static void print_count(const char *label, uint64_t count) {
    printf("%-20s%" PRIu64 "\n", label, count);
}

static void print_time(const char *label, uint64_t time_us) {
    bool is_long = time_us >= 1000000;
    printf("%-20s%.1f %s\n", label, (double)time_us / (is_long ? 1e6 : 1e3), is_long ? "s" : "ms");
}

static int print_table(const tandem_outbox_status *status) {
    print_count("Pending", status->pending);
    print_time("  oldest", status->oldest_ms * 1000);
    print_count("  claimed", status->claimed);
    print_count("  expired leases", status->expired_leases);
    print_count("  retrying", status->retrying);
    print_count("Delayed", status->delayed);
    print_count("Dead letters", status->dead_letters);
    printf("\nIn the last %d minutes\n", TANDEM_OUTBOX_WINDOW_MS / 60000);
    print_count("  delivered", status->delivered);
    print_count("  retries", status->retries);
    print_count("  rejected", status->rejected);
    printf("%-20s%.1f%%\n", "  failure rate", status->failure_rate * 100);
    print_time("  mean delay", status->mean_delay_us);
    print_time("  longest delay", status->longest_delay_us);
    return 0;
}

int cli_outbox_status(int argc, char **argv) {
    static const char usage[] =
        "Usage: tandem outbox status --db URL [--json]\n\n"
        "Shows what is waiting in the outbox, and what all its workers have done lately.\n\n"
        "  tandem outbox status --db sqlite:///shop.db --json | jq .oldest_seconds\n"
        "\n" CLI_OUTBOX_EXIT_CODES;
    const char *url = NULL;
    bool is_json = false;
    const cli_option options[] = {CLI_OUTBOX_DB_OPTION(url),
                                  {"json", NULL, cli_flag, &is_json, "print JSON"}};
    int code = cli_outbox_resolve(&url, argc - CLI_PARSE(usage, options, argc, argv));
    tandem_outbox_status status;
    if (!code) code = cli_exit_code(tandem_outbox_read_status(url, &status, sizeof status));
    if (code) return code;
    return is_json ? print_json(&status) : print_table(&status);
}
