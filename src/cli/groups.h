/* Counts keys by their shape, such as `user:*` in `tenant:*`, in bounded memory. */
#ifndef TANDEM_CLI_GROUPS_H
#define TANDEM_CLI_GROUPS_H

#include "cli/operator.h"

/* Zero it. */
typedef struct cli_groups {
    struct cli_group *table;
    uint64_t total;
    tandem_builder shape;
} cli_groups;

void cli_groups_add(cli_groups *groups, const tandem_admin_name *key);
void cli_groups_free(cli_groups *groups);

/* The largest first, each with an example. The text has only the first few. */
void cli_groups_print(cli_groups *groups);
json_t *cli_groups_json(cli_groups *groups);

#endif
