#include "cli/worker.h"

#include "cli/output.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static tandem_worker *_Atomic running;

/* Until there is a worker, and after, there is nothing to save. */
static void stop(int signal_number) {
    (void)signal_number;
    tandem_worker *worker = running;
    if (!worker) _exit(0);
    tandem_worker_stop(worker);
}

static void handle_signals(void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

static void log_line(void *context, tandem_log_level level, const char *message) {
    static const char *const levels[] = {"info", "warning", "error"};
    (void)context;
    char when[32];
    struct tm parts;
    strftime(when, sizeof when, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &parts));
    flockfile(stderr);
    fprintf(stderr, "%s %s: ", when, levels[level]);
    cli_print_bytes(stderr, tandem_str(message));
    fputc('\n', stderr);
    funlockfile(stderr);
}

int cli_run_worker(cli_worker *options, tandem_status (*run)(tandem_worker *worker, void *context),
                   void *context) {
    setvbuf(stderr, NULL, _IOLBF, 0);
    handle_signals(stop);
    tandem_worker_config *config = &options->config;
    options->cache.config.log = config->log = log_line;
    int code = cli_resolve_cdn(&config->purge);
    if (!code && !config->relay_url) code = cli_open(&options->cache, &config->cache);
    if (code) return code;

    tandem_worker *worker;
    tandem_status status = tandem_worker_open(config, &worker);
    running = worker;
    if (status == TANDEM_OK) status = run(worker, context);
    code = cli_exit_code(status);
    handle_signals(SIG_IGN);
    tandem_worker_close(worker);

    /* The source still holds whatever the cache has queued, so waiting for Redis gains nothing. */
    if (config->cache && tandem_get_stats(config->cache).queue_length) _exit(code);
    tandem_close(config->cache);
    return code;
}
