/* `tandem purge`. */
#include "cli/groups.h"
#include "cli/sweep.h"

static const char usage[] =
    "Usage: tandem purge --prefix TEXT | --pattern GLOB | --rules FILE [--yes] [OPTION...]\n"
    "Counts the keys that match, in any namespace. With --yes it deletes them, and the values\n"
    "built from them, from Redis and from every instance.\n\n"
    "Example: tandem purge --prefix user: --url redis://127.0.0.1:6379 --name shop --yes\n"
    "Exit codes: 0 counted or acknowledged, 1 failed or stopped, 2 bad usage,\n"
    "3 not acknowledged.\n\n";

typedef struct purger {
    cli_sweep base;
    bool deletes, only_unregistered;
    cli_groups matched, unregistered;
} purger;

static bool is_unregistered(void *context, const tandem_admin_name *key) {
    const cli_sweep *sweep = context;
    return sweep->rules && !cli_sweep_pattern_of(sweep, key);
}

static void count_key(void *context, const tandem_admin_name *key) {
    purger *self = TANDEM_OWNER(context, purger, base);
    cli_groups_add(&self->matched, key);
    if (is_unregistered(context, key)) cli_groups_add(&self->unregistered, key);
}

static void describe(const tandem_sweep_progress *progress) {
    fprintf(stderr, "%s match, %s deleted", CLI_NUMBER(progress->matched),
            CLI_NUMBER(progress->deleted));
}

static int print_json(purger *self, bool is_complete) {
    const tandem_sweep_progress *done = &self->base.progress;
    return cli_print_json(json_pack(
        "{sb sb sI sI sI so so}", "complete", is_complete, "acknowledged",
        is_complete && self->deletes, "matched", (json_int_t)done->matched, "deleted",
        (json_int_t)done->deleted, "guarded", (json_int_t)done->guarded, "groups",
        cli_groups_json(&self->matched), "unregistered",
        self->base.rules ? json_pack("{sI so}", "count", (json_int_t)self->unregistered.total,
                                     "groups", cli_groups_json(&self->unregistered))
                         : json_null()));
}

static void print_text(purger *self) {
    const tandem_sweep_progress *done = &self->base.progress;
    printf(self->deletes ? "Keys deleted: %s\n" : "Keys that match: %s\n",
           CLI_NUMBER(self->deletes ? done->deleted : done->matched));
    cli_groups_print(&self->matched);
    if (done->guarded)
        printf("Left, as they hold a write guard and no value: %s\n", CLI_NUMBER(done->guarded));
    if (self->base.rules && !self->only_unregistered) {
        printf("Keys of no registered pattern: %s\n", CLI_NUMBER(self->unregistered.total));
        cli_groups_print(&self->unregistered);
    }
    if (!self->deletes) puts("Nothing was deleted: --yes does that.");
}

static int purge(purger *self) {
    cli_sweep *base = &self->base;
    cli_catch_stops(NULL);
    tandem_status status =
        (self->deletes ? tandem_admin_purge : tandem_admin_count)(base->base.admin, &base->sweep);
    cli_sweep_hide_progress(base);
    int code = cli_exit_code(status);
    if (code == CLI_BAD_USAGE) return code;
    if (!code && !base->progress.matched) cli_doubt(&base->base);
    if (base->base.json) return print_json(self, !code) ? CLI_FAILED : code;
    if (!code) print_text(self);
    if (code && base->progress.deleted)
        cli_fail(0, "the purge is not complete, so run it again; keys deleted so far: %s",
                 CLI_NUMBER(base->progress.deleted));
    return code;
}

static int check_usage(const purger *self) {
    const cli_sweep *base = &self->base;
    if (self->only_unregistered && !base->rules_path)
        return cli_fail(CLI_BAD_USAGE, "--unregistered needs --rules");
    if (base->prefix || base->pattern || self->only_unregistered) return 0;
    if (base->rules_path && !self->deletes) return 0;
    return cli_fail(CLI_BAD_USAGE, "say which keys, with --prefix, --pattern or --unregistered");
}

int cli_purge(int argc, char **argv) {
    purger self = {.base = CLI_SWEEP_INIT};
    self.base.describe = describe;
    self.base.sweep.meet = count_key;
    const cli_option options[] = {
        CLI_SWEEP_OPTIONS(self.base),
        {"rules", "FILE", cli_text, &self.base.rules_path,
         "also report the keys that match none of its patterns"},
        {"unregistered", NULL, cli_flag, &self.only_unregistered, "take only those keys"},
        {"yes", NULL, cli_flag, &self.deletes, "delete them"},
        {"rate", "N", cli_count, &self.base.sweep.keys_per_second,
         "Redis keys to scan a second (default 50k)"},
        CLI_OPERATOR_OPTIONS(self.base.base),
    };
    int code = CLI_PARSE(usage, options, argc, argv) < argc
                   ? cli_fail(CLI_BAD_USAGE, "it takes only options; quote a pattern for the shell")
                   : check_usage(&self);
    if (self.only_unregistered) self.base.sweep.accept = is_unregistered;
    if (!code) code = cli_sweep_open(&self.base);
    if (!code) code = purge(&self);
    cli_groups_free(&self.matched);
    cli_groups_free(&self.unregistered);
    return cli_sweep_close(&self.base, code);
}
