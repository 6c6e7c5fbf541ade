/* `tandem top`. */
#include "cli/operator.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char usage[] =
    "Usage: tandem top [OPTION...]\n"
    "Lists the cache's instances, the unhealthy first. Rates and ratios are of the last 10 to\n"
    "20 s; an idle instance's ratios are of its whole life. On a terminal it refreshes until\n"
    "interrupted. --json has every statistic.\n\n"
    "Example: tandem top --url redis://127.0.0.1:6379 --name shop\n"
    "Exit codes: 0 listed, 1 failed, 2 bad usage, 3 Redis is unreachable.\n\n";

enum { USUAL_INTERVAL_MS = 2000, SHORTEST_INTERVAL_MS = 100, LONGEST_INTERVAL_MS = 86400000 };

static const char *const healths[] = {[TANDEM_HEALTH_GOOD] = "ok",
                                      [TANDEM_HEALTH_DEGRADED] = "degraded",
                                      [TANDEM_HEALTH_UNSUBSCRIBED] = "unsubscribed",
                                      [TANDEM_HEALTH_SILENT] = "silent",
                                      [TANDEM_HEALTH_UNKNOWN] = "unknown"};

/* A share is negative if there has been no read. */
typedef struct traffic {
    double reads_per_second, loads_per_second, hit, l1, l2;
} traffic;

static double stat_of(const tandem_instance *instance, const char *name, bool recent) {
    tandem_reading reading = tandem_instance_reading(instance, name);
    return (double)(recent ? reading.recent : reading.value);
}

static traffic traffic_of(const tandem_instance *instance) {
    double seconds = instance->window_ms ? (double)instance->window_ms / 1000 : 1;
    tandem_reading all = tandem_instance_reads(instance);
    traffic seen = {(double)all.recent / seconds, stat_of(instance, "loads", true) / seconds, -1,
                    -1, -1};
    bool recent = all.recent > 0;
    double reads = (double)(recent ? all.recent : all.value);
    if (reads < 1) return seen;
    seen.hit = 1 - stat_of(instance, "misses", recent) / reads;
    seen.l1 = stat_of(instance, "local_hits", recent) / reads;
    seen.l2 = stat_of(instance, "redis_hits", recent) / reads;
    return seen;
}

/* ---- As JSON ---- */

static json_t *share_json(double share) { return share < 0 ? json_null() : json_real(share); }

static json_t *readings_json(const tandem_instance *instance, bool recent) {
    json_t *object = json_object();
    for (size_t i = 0; i < instance->reading_count; i++) {
        const tandem_reading *each = &instance->readings[i];
        if (!recent || each->is_counter)
            json_object_set_new(object, each->name,
                                json_integer((json_int_t)(recent ? each->recent : each->value)));
    }
    return object;
}

static json_t *instance_json(const tandem_instance *instance) {
    traffic seen = traffic_of(instance);
    /* clang-format off */
    return json_pack("{so so so so ss so sI sI so sI sI so so so sf sf sI so so}",
        "id", cli_json_text(instance->id),
        "process", cli_json_text(instance->process),
        "program", cli_json_text(instance->program),
        "version", cli_json_text(instance->version),
        "health", healths[instance->health],
        "complaint", *instance->complaint ? cli_json_text(instance->complaint) : json_null(),
        "age_ms", (json_int_t)instance->age_ms,
        "uptime_ms", (json_int_t)instance->uptime_ms,
        "failover", cli_json_text(instance->failover),
        "schema", (json_int_t)instance->schema,
        "ttl_ms", (json_int_t)instance->ttl_ms,
        "hit_ratio", share_json(seen.hit),
        "l1_hit_ratio", share_json(seen.l1),
        "l2_hit_ratio", share_json(seen.l2),
        "reads_per_second", seen.reads_per_second,
        "loads_per_second", seen.loads_per_second,
        "window_ms", (json_int_t)instance->window_ms,
        "stats", readings_json(instance, false),
        "recent", readings_json(instance, true));
    /* clang-format on */
}

static int print_json(const tandem_roster *roster) {
    json_t *list = json_array();
    bool failed = false;
    for (size_t i = 0; i < roster->count; i++)
        failed |= json_array_append_new(list, instance_json(roster->instances[i])) != 0;
    if (failed) json_decref(list);
    return cli_print_json(failed ? NULL : json_pack("{so}", "instances", list));
}

/* ---- As a table ---- */

#define COLUMNS "  %-12s %8s %9s %6s %6s %6s %10s %10s %8s %6s %6s\n"

static tandem_text share(double part) {
    return part < 0 ? tandem_say("-") : tandem_say("%.1f", 100 * part);
}

static tandem_text whole(const tandem_instance *instance, const char *name) {
    return tandem_say("%" PRIu64, tandem_instance_reading(instance, name).value);
}

static const char *name_of(const tandem_instance *instance) {
    return *instance->process ? instance->process : instance->id;
}

/* Returns how many lines it took. */
static size_t print_remark(const tandem_instance *instance) {
    if (instance->health == TANDEM_HEALTH_SILENT)
        printf("    no report for %s: it has died, is paused, or cannot reach Redis",
               tandem_say_time((double)instance->age_ms / 1000).text);
    else if (instance->health == TANDEM_HEALTH_UNKNOWN)
        fputs("    its report is in a newer format: use a newer tandem", stdout);
    else if (*instance->complaint)
        fputs("    its heartbeat fails: ", stdout);
    else if (stat_of(instance, "breakers_open", false) > 0)
        fputs("    it is skipping a server that does not answer", stdout);
    else if (instance->health == TANDEM_HEALTH_DEGRADED &&
             stat_of(instance, "redis_errors", true) > 0)
        fputs("    Redis has lately failed or refused its commands: run tandem doctor", stdout);
    else
        return 0;
    if (instance->health != TANDEM_HEALTH_SILENT) cli_print_text(instance->complaint);
    putchar('\n');
    return 1;
}

static size_t print_instance(const tandem_instance *instance, size_t width) {
    traffic seen = traffic_of(instance);
    cli_print_text(name_of(instance));
    printf("%*s" COLUMNS, (int)(width - strlen(name_of(instance))), "", healths[instance->health],
           tandem_say_time((double)instance->uptime_ms / 1000).text,
           tandem_say_number(seen.reads_per_second).text, share(seen.hit).text, share(seen.l1).text,
           share(seen.l2).text, tandem_say_bytes(stat_of(instance, "local_bytes", false)).text,
           whole(instance, "loads").text, tandem_say_number(seen.loads_per_second).text,
           whole(instance, "queue_length").text, whole(instance, "session_breaks").text);
    return 1 + print_remark(instance);
}

static void print_table(const tandem_roster *roster, size_t most_lines) {
    size_t width = strlen("INSTANCE"), lines = 0, shown = 0, healthy = 0;
    for (size_t i = 0; i < roster->count; i++) {
        width = tandem_max(width, strlen(name_of(roster->instances[i])));
        healthy += roster->instances[i]->health == TANDEM_HEALTH_GOOD;
    }
    printf("%-*s" COLUMNS, (int)width, "INSTANCE", "STATE", "UP", "READS/s", "HIT%", "L1%", "L2%",
           "L1 SIZE", "LOADS", "LOADS/s", "QUEUE", "BREAKS");
    for (int well = 0; well <= 1; well++) {
        for (size_t i = 0; i < roster->count && lines < most_lines; i++) {
            if ((roster->instances[i]->health == TANDEM_HEALTH_GOOD) != well) continue;
            lines += print_instance(roster->instances[i], width);
            shown++;
        }
    }
    printf("%zu of %zu healthy%s\n", healthy, roster->count,
           shown < roster->count ? "; --once shows them all" : "");
}

/* ---- The subcommand ---- */

/* Homes the cursor, clears the screen, and gives the lines that are left for instances. */
static size_t begin_screen(void) {
    enum { OTHER_LINES = 4 };
    struct winsize size = {0};
    fputs("\033[H\033[J", stdout);
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size.ws_row > OTHER_LINES ? (size_t)size.ws_row - OTHER_LINES : SIZE_MAX;
}

static int show(const cli_operator *self, bool fills_screen) {
    tandem_roster *roster;
    tandem_status status = tandem_admin_roster(self->admin, &roster);
    size_t most_lines = fills_screen ? begin_screen() : SIZE_MAX;
    int code = 0;
    if (roster && self->json)
        code = print_json(roster);
    else if (roster)
        print_table(roster, most_lines);
    if (fflush(stdout)) code = CLI_FAILED;
    if (roster && !roster->count) cli_doubt(self);
    tandem_roster_free(roster);
    return code ? code : cli_exit_code(status);
}

/* Once it has begun, it outlasts an outage. */
static int keep_showing(const cli_operator *self, uint64_t interval_ms) {
    int code = cli_exit_code(tandem_admin_connect(self->admin));
    if (code) return code;
    while ((code = show(self, true)) != CLI_FAILED) poll(NULL, 0, (int)interval_ms);
    return code;
}

int cli_top(int argc, char **argv) {
    cli_operator self = CLI_OPERATOR_INIT;
    bool once = false;
    uint64_t interval_ms = USUAL_INTERVAL_MS;
    const cli_option options[] = {
        {"once", NULL, cli_flag, &once, "print one table, even on a terminal"},
        {"interval", "TIME", cli_duration, &interval_ms, "between refreshes (default 2s)"},
        CLI_OPERATOR_OPTIONS(self),
    };
    if (CLI_PARSE(usage, options, argc, argv) < argc)
        return cli_fail(CLI_BAD_USAGE, "it takes only options; see tandem top --help");
    if (interval_ms < SHORTEST_INTERVAL_MS || interval_ms > LONGEST_INTERVAL_MS)
        return cli_fail(CLI_BAD_USAGE, "--interval is from 100ms to 1d");
    int code = cli_operator_open(&self);
    if (!code)
        code = once || self.json || !cli_can_redraw(STDOUT_FILENO)
                   ? show(&self, false)
                   : keep_showing(&self, interval_ms);
    return cli_operator_close(&self, code);
}
