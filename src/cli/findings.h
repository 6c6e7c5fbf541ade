/* An audit's report: text, or one JSON object. Each finding is written as it is made. */
#ifndef TANDEM_CLI_FINDINGS_H
#define TANDEM_CLI_FINDINGS_H

#include "cli/operator.h"

typedef struct cli_findings {
    FILE *out; /* of JSON; NULL for none */
    bool shows_values;
    uint64_t count;
    bool failed;
} cli_findings;

typedef struct cli_audit_summary {
    const char *cache;
    const char *error; /* or NULL */
    const tandem_audit *audit;
    const tandem_sweep_progress *progress;
    uint64_t without_query;
} cli_audit_summary;

void cli_findings_begin(cli_findings *report);
void cli_findings_add(cli_findings *report, const tandem_audit_finding *finding);
/* False if any of it was not written. */
bool cli_findings_end(cli_findings *report, const cli_audit_summary *summary);

void cli_print_finding(const tandem_audit_finding *finding, bool shows_values);
void cli_print_audit_summary(const cli_audit_summary *summary);

#endif
