/* What the commands of `tandem rules` share. */
#ifndef TANDEM_CLI_RULES_H
#define TANDEM_CLI_RULES_H

#include "cli/output.h"

#include <tandem/feeds/rules.h>

/* Parses the options, and loads the one operand, printing each mistake. Returns an exit code. */
int cli_rules_start(const cli_syntax *syntax, int argc, char **argv, tandem_rules **rules);

/* Prints 500ms, 30s, 5m and so on. */
void cli_print_duration(FILE *out, int64_t ms);

int cli_rules_test(int argc, char **argv);

#endif
