#include "cli/sweep.h"

#include "base/clock.h"

#include <inttypes.h>
#include <unistd.h>

enum { REDRAW_EVERY_MS = 200, FIRST_LOG_MS = 2000, LOG_EVERY_MS = 10000 };

static bool take_progress(void *context, const tandem_sweep_progress *progress) {
    cli_sweep *self = context;
    self->progress = *progress;
    uint64_t now_ms = tandem_now_ms();
    if (now_ms >= self->show_at_ms) {
        self->show_at_ms = now_ms + (self->redraws ? REDRAW_EVERY_MS : LOG_EVERY_MS);
        self->is_shown = self->redraws;
        fprintf(stderr, "%s%3" PRIu64 "%% scanned: ", self->redraws ? "\r" : "", progress->percent);
        self->describe(progress);
        fputs(self->redraws ? "\033[K" : "\n", stderr);
    }
    return !cli_is_stopped();
}

void cli_sweep_hide_progress(cli_sweep *self) {
    if (self->is_shown) fputs("\r\033[K", stderr);
    self->is_shown = false;
}

/* An empty one, as from an unset shell variable, would take every key. */
static int check_choice(const char *text, const char *option) {
    if (!text || *text) return 0;
    return cli_fail(CLI_BAD_USAGE, "%s is empty; for every key give --pattern '*'", option);
}

/* Each \xNN becomes that byte, quoted. Any other backslash is the glob's own. */
static tandem_bytes unescape_glob(char *glob) {
    char *out = glob;
    for (const char *at = glob, *end = at + strlen(at); at < end;) {
        int byte = cli_escaped_byte(at, end);
        if (*at == '\\' && at + 1 < end) *out++ = *at++;
        *out++ = (char)(byte < 0 ? *at : byte);
        at += byte < 0 ? 1 : strlen("xNN");
    }
    return (tandem_bytes){glob, (size_t)(out - glob)};
}

int cli_sweep_open(cli_sweep *self) {
    tandem_sweep *sweep = &self->sweep;
    int code = check_choice(self->prefix, "--prefix");
    if (!code) code = check_choice(self->pattern, "--pattern");
    if (!code && self->prefix) code = cli_name(&self->base, (char *)self->prefix, &sweep->prefix);
    if (!code && self->rules_path)
        code = cli_exit_code(tandem_rules_load(self->rules_path, &self->rules));
    if (!code) code = cli_operator_open(&self->base);
    sweep->pattern = tandem_str(self->pattern);
    if (self->pattern && self->base.escaped) sweep->pattern = unescape_glob((char *)self->pattern);
    sweep->within = self->base.view;
    sweep->progress = take_progress;
    sweep->context = self;
    self->redraws = cli_can_redraw(STDERR_FILENO);
    self->show_at_ms = self->redraws ? 0 : tandem_now_ms() + FIRST_LOG_MS;
    return code;
}

int cli_sweep_close(cli_sweep *self, int code) {
    tandem_rules_free(self->rules);
    return cli_operator_close(&self->base, code);
}

const tandem_pattern *cli_sweep_pattern_of(const cli_sweep *self, const tandem_admin_name *key) {
    return tandem_rules_match(self->rules, key->within, key->depth, key->text, NULL);
}
