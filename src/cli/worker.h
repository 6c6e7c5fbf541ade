/* What the subcommands that run a worker share: their options, their log and their signals. */
#ifndef TANDEM_CLI_WORKER_H
#define TANDEM_CLI_WORKER_H

#include "cli/cdn.h"
#include "cli/connect.h"

#include <tandem/feeds/worker.h>

typedef struct cli_worker {
    cli_cache cache; /* not opened if there is a config.relay_url */
    tandem_worker_config config;
} cli_worker;

#define CLI_WORKER_INIT {CLI_CACHE_INIT, TANDEM_WORKER_CONFIG_INIT}

/* Rows of a table of options, for the cli_worker `worker`. */
/* clang-format off */
#define CLI_WORKER_OPTIONS(worker)                                                                 \
    CLI_CACHE_OPTIONS((worker).cache),                                                             \
    {"max-staleness", "TIME", cli_duration, &(worker).config.max_staleness_ms,                     \
     "the largest that its services use (default 1s)"},                                            \
    CLI_CDN_OPTIONS((worker).config.purge),                                                        \
    {.help = "Monitoring:"},                                                                       \
    {"listen", "[HOST:]PORT", cli_text, &(worker).config.listen,                                   \
     "serve /healthz and /metrics (default host: 127.0.0.1)"}
/* clang-format on */

/* Opens the cache and the worker, and calls `run`, which SIGTERM and SIGINT stop. It logs to
 * standard error. Returns the exit code, having said what failed. */
int cli_run_worker(cli_worker *options, tandem_status (*run)(tandem_worker *worker, void *context),
                   void *context);

#endif
