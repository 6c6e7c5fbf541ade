#include "cli/cli.h"

#include "base/clock.h"
#include "lab/report.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ITEMS = 256, QUIET_MS = 1000, TERMINAL_UPDATE_MS = 200, LOG_UPDATE_MS = 5000 };

static const char usage[] =
    "Usage: tandem simulate [OPTION...] TRACE\n"
    "       tandem simulate [OPTION...] --workload KIND\n\n"
    "Replays traffic through Tandem's own L1, on a simulated clock and with no server.\n"
    "TRACE may be compressed (gzip, bzip2, xz, zstd, lz4), or - for standard input.\n"
    "The exit code is 1 for a bad trace, and 2 for bad options.\n\n"
    "Examples:\n"
    "  tandem simulate keys.txt.xz --policy default,lru,opt --report curves.html\n"
    "  tandem simulate log.csv --capacity 16MiB,64MiB --instances 8 --ttl 5m\n";

typedef struct command {
    tandem_plan plan;
    const char *policies[MOST_ITEMS];
    tandem_capacity capacities[MOST_ITEMS];
    bool json, csv, quiet;
    const char *report_path;
    uint64_t progress_due_ms;
    bool progress_showing; /* on a terminal, where the next line goes over it */
} command;

static const char *parse_capacity(const char *text, void *target) {
    tandem_capacity *capacity = target;
    capacity->in_bytes = strpbrk(text, "bB") != NULL;
    if ((capacity->in_bytes ? cli_size : cli_count)(text, &capacity->amount) || !capacity->amount)
        return "a count of entries or a size, such as 1000 or 64MiB";
    return NULL;
}

/* Giving a list's option again adds to it. */
static const char *parse_capacities(const char *text, void *target) {
    tandem_plan *plan = target;
    for (char *rest = strdupa(text), *item; (item = strsep(&rest, ","));) {
        if (plan->capacity_count == MOST_ITEMS) return "up to 256 capacities";
        const char *expected =
            parse_capacity(item + strspn(item, " "), &plan->capacities[plan->capacity_count++]);
        if (expected) return expected;
    }
    return NULL;
}

static const char *parse_policies(const char *text, void *target) {
    tandem_plan *plan = target;
    /* The names stay where they lie, in argv. */
    for (char *rest = (char *)text, *item; (item = strsep(&rest, ","));) {
        if (plan->policy_count == MOST_ITEMS) return "up to 256 policies";
        plan->policies[plan->policy_count++] = item + strspn(item, " ");
    }
    return NULL;
}

static const char *parse_writes(const char *text, void *target) {
    static const char *const names[] = {"apply", "skip", "read"};
    for (size_t i = 0; i < TANDEM_COUNT(names); i++) {
        *(tandem_writes *)target = (tandem_writes)i;
        if (strcmp(text, names[i]) == 0) return NULL;
    }
    return "apply, skip or read";
}

static void print_formats(void) {
    puts("\nFormats");
    for (const tandem_trace_format *format = tandem_trace_formats; format->name; format++)
        printf("  %-24s%s\n", format->name, format->summary);
}

static int parse(command *self, int argc, char **argv) {
    tandem_plan *plan = &self->plan;
    const cli_option options[] = {
        {.help = "The cache"},
        {"capacity", "LIST", parse_capacities, plan,
         "L1's entries or size: 1000,64MiB (default: a sweep)"},
        {"policy", "LIST", parse_policies, plan, "default, lru, or opt for Belady's bound"},
        {"shards", "N", cli_count, &plan->shards, "a power of two (default: the library's choice)"},
        {"instances", "N", cli_count, &plan->instances, "N instances with an L2 behind them"},
        {"l2-capacity", "SIZE", parse_capacity, &plan->l2_capacity, "(default: unlimited)"},
        {"ttl", "TIME", cli_duration, &plan->ttl_ms,
         "such as 5m; 0 is none (default: the trace's)"},
        {"local-ttl", "TIME", cli_duration, &plan->local_ttl_ms,
         "the longest stay in L1 (default: a capture's)"},
        {"ttl-jitter", "P", cli_percent, &plan->ttl_jitter, "shorten TTLs by up to P percent"},
        {.help = "The trace"},
        {"format", "NAME", cli_text, &plan->trace.format, "(default: by name and contents)"},
        {"columns", "LIST", cli_text, &plan->trace.columns,
         "a CSV's own names: key=path,time=when"},
        {"encoding", "NAME", cli_text, &plan->trace.encoding, "such as UTF-16 (default: UTF-8)"},
        {"writes", "MODE", parse_writes, &plan->writes, "apply (default), skip, or read as reads"},
        {"rate", "N", cli_count, &plan->rate, "requests a second (default: the trace's, or 10k)"},
        {"value-size", "SIZE", cli_size, &plan->value_size, "(default: the trace's, or 1KiB)"},
        {.help = "Generated traffic"},
        CLI_WORKLOAD_OPTIONS(plan->workload),
        {.help = "Output"},
        {"json", NULL, cli_flag, &self->json, "print JSON in place of the table"},
        {"csv", NULL, cli_flag, &self->csv, "print CSV in place of the table"},
        {"report", "FILE.html", cli_text, &self->report_path, "also write a page with the curves"},
        {"quiet", NULL, cli_flag, &self->quiet, "show no progress"},
        {"threads", "N", cli_count, &plan->threads, "(default: one for each core)"},
    };
    return cli_parse(&(cli_syntax){usage, options, TANDEM_COUNT(options), print_formats}, argc,
                     argv);
}

static void show_progress(void *context, bool surveying, uint64_t requests, double share) {
    command *self = context;
    uint64_t now_ms = tandem_now_ms();
    if (now_ms < self->progress_due_ms) return;
    bool terminal = self->progress_showing = isatty(STDERR_FILENO);
    self->progress_due_ms = now_ms + (terminal ? TERMINAL_UPDATE_MS : LOG_UPDATE_MS);
    fprintf(stderr, "tandem: %s %s requests%s%s", surveying ? "surveyed" : "replayed",
            tandem_say_number((double)requests).text,
            share > 0 ? tandem_say(" (%.0f%%)", share * 100).text : "",
            terminal ? "\33[K\r" : "\n");
}

static bool is_same_file(const char *path, const char *trace_path) {
    struct stat a, b;
    return !stat(path, &a) && !stat(strcmp(trace_path, "-") ? trace_path : "/dev/stdin", &b) &&
           S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* NULL if the command makes sense. */
static const char *settle(command *self, int operand_count, char **operands) {
    tandem_plan *plan = &self->plan;
    if (operand_count > 1) return "give one trace; to join several, pipe them through cat";
    if (self->json && self->csv) return "give --json or --csv, not both";
    if (operand_count || !plan->workload.name) {
        if (!operand_count && isatty(STDIN_FILENO))
            return "give a trace or --workload; see tandem simulate --help";
        plan->trace.path = operand_count ? operands[0] : "-";
        if (!plan->workload.name &&
            plan->workload.requests != (tandem_workload)TANDEM_WORKLOAD_INIT.requests)
            return "--requests needs --workload; to cut a trace short, pipe it through head";
        if (self->report_path && is_same_file(self->report_path, plan->trace.path))
            return "--report names the trace itself";
    }
    if (!plan->policy_count) plan->policies[plan->policy_count++] = "default";
    if (!self->quiet) plan->on_progress = show_progress;
    return tandem_plan_check(plan) == TANDEM_OK ? NULL : tandem_last_error();
}

static int write_report(const tandem_results *outcome, const char *path) {
    FILE *out = fopen(path, "we");
    bool written = out && tandem_report_html(outcome, out) == TANDEM_OK && !ferror(out);
    if (out && fclose(out)) written = false;
    return written ? EXIT_SUCCESS : cli_fail(CLI_FAILED, "cannot write %s: %m", path);
}

int cli_simulate(int argc, char **argv) {
    command self = {.plan = TANDEM_PLAN_INIT, .progress_due_ms = tandem_now_ms() + QUIET_MS};
    self.plan.policies = self.policies;
    self.plan.capacities = self.capacities;
    self.plan.context = &self;
    int first = parse(&self, argc, argv);
    const char *mistake = settle(&self, argc - first, argv + first);
    if (mistake) return cli_fail(CLI_BAD_USAGE, "%s", mistake);

    tandem_results outcome;
    tandem_status status = tandem_simulate(&self.plan, &outcome);
    if (self.progress_showing) fputs("\33[K", stderr);
    if (*outcome.traffic.facts.caveat) cli_fail(0, "%s", outcome.traffic.facts.caveat);
    tandem_reporter *print = self.json  ? tandem_report_json
                             : self.csv ? tandem_report_csv
                                        : tandem_report_table;
    if (status == TANDEM_OK) status = print(&outcome, stdout);
    int code = status == TANDEM_OK ? EXIT_SUCCESS : cli_fail(CLI_FAILED, "%s", tandem_last_error());
    if (code == EXIT_SUCCESS && self.report_path) code = write_report(&outcome, self.report_path);
    free(outcome.scores);
    return code;
}
