/* What `tandem purge` and `tandem audit` share: choosing keys, showing progress, and stopping. */
#ifndef TANDEM_CLI_SWEEP_H
#define TANDEM_CLI_SWEEP_H

#include "cli/operator.h"

#include <tandem/feeds/rules.h>

/* A count with commas, which lasts until the end of the statement. */
#define CLI_NUMBER(count) tandem_say_number((double)(count)).text

typedef struct cli_sweep {
    cli_operator base;
    const char *prefix, *pattern, *rules_path;
    /* Writes the words after the percentage, in the line of progress. */
    void (*describe)(const tandem_sweep_progress *progress);

    tandem_sweep sweep; /* its context is this */
    tandem_rules *rules;
    tandem_sweep_progress progress; /* the latest */
    uint64_t show_at_ms;
    bool redraws, is_shown;
} cli_sweep;

#define CLI_SWEEP_INIT {.base = CLI_OPERATOR_INIT, .sweep = TANDEM_SWEEP_INIT}

/* clang-format off */
#define CLI_SWEEP_OPTIONS(self)                                                                    \
    {"prefix", "TEXT", cli_text, &(self).prefix, "keys that start with this literal text"},        \
    {"pattern", "GLOB", cli_text, &(self).pattern, "keys that match this: * ? [a-z] [^a] \\"},     \
    CLI_WITHIN_OPTIONS((self).base), CLI_NAMESPACE_OPTION((self).base)
/* clang-format on */

/* Loads the rules, and completes `sweep` but for `accept`: it ends once cli_is_stopped(). Returns
 * an exit code, having said what failed. Close it either way. */
int cli_sweep_open(cli_sweep *self);
int cli_sweep_close(cli_sweep *self, int code);

/* Call before printing anything. */
void cli_sweep_hide_progress(cli_sweep *self);

/* The key's pattern in the rules, or NULL. */
const tandem_pattern *cli_sweep_pattern_of(const cli_sweep *self, const tandem_admin_name *key);

#endif
