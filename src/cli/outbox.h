/* The subcommands of `tandem outbox`, and what they share. */
#ifndef TANDEM_CLI_OUTBOX_H
#define TANDEM_CLI_OUTBOX_H

#include "cli/operator.h"

#include <tandem/feeds/outbox.h>

/* A row of a table of options, for the const char * `url`. */
#define CLI_OUTBOX_DB_OPTION(url)                                                                  \
    {"db", "URL", cli_text, &(url), "postgresql://, mysql:// or sqlite:/// (default: $TANDEM_DB)"}

#define CLI_OUTBOX_EXIT_CODES "Exits with 3 if the database cannot be reached.\n\n"

/* Takes `*url` from the environment if no option gave it, and refuses `extra` operands. Returns an
 * exit code, having said what is wrong. */
int cli_outbox_resolve(const char **url, int extra);

int cli_outbox_status(int argc, char **argv);
int cli_outbox_dead(int argc, char **argv);
int cli_outbox_retry(int argc, char **argv);
int cli_outbox_drop(int argc, char **argv);

#endif
