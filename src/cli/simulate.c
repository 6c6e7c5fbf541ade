#include "cli/cli.h"

int cli_simulate(int argc, char **argv) {
    tandem_workload workload = TANDEM_WORKLOAD_INIT;
    const cli_option options[] = {CLI_WORKLOAD_OPTIONS(workload)};
    cli_parse(&(cli_syntax){"Usage: tandem simulate\n", options, TANDEM_COUNT(options), NULL}, argc,
              argv);
    return cli_fail(CLI_FAILED, "simulate is not ready");
}
