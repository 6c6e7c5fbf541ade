#include "cli/worker.h"

#include "cli/output.h"

#include <signal.h>
#include <stdatomic.h>
#include <tandem/admin.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_STOP_S = 8, LONGEST_DOUBT_MS = 2000 };

static tandem_worker *_Atomic running;
static volatile sig_atomic_t exit_code;

/* A client library may wait long for a silent server or for DNS. Leaving it costs only repeats. */
static void give_up(int signal_number) {
    (void)signal_number;
    static const char line[] = "tandem: stopped without waiting any longer for a server\n";
    (void)!write(STDERR_FILENO, line, sizeof line - 1);
    _exit(exit_code);
}

static void limit_stop(void) {
    static atomic_flag is_limited = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_limited)) alarm(LONGEST_STOP_S);
}

/* Until there is a worker, and after, there is nothing to save. */
static void stop(int signal_number) {
    (void)signal_number;
    tandem_worker *worker = running;
    if (!worker) _exit(0);
    tandem_worker_stop(worker);
    limit_stop();
}

static void handle_signals(void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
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

/* A cache may have no instance yet, so this is only a warning. It comes before the worker's own
 * instance is there to be found. */
static int open_cache(cli_cache *cache, tandem_cache **opened) {
    int code = cli_resolve(cache);
    if (code) return code;
    tandem_config config = cache->config;
    if (config.redis_timeout_ms > LONGEST_DOUBT_MS) config.redis_timeout_ms = LONGEST_DOUBT_MS;
    config.log = NULL;
    tandem_admin *admin = NULL;
    const char *doubt =
        tandem_admin_open(&config, &admin) == TANDEM_OK ? tandem_admin_doubt(admin) : NULL;
    if (doubt) {
        char line[1024];
        snprintf(line, sizeof line, "check --url and --name: %s", doubt);
        log_line(NULL, TANDEM_LOG_WARNING, line);
    }
    tandem_admin_close(admin);
    return cli_open(cache, opened);
}

int cli_run_worker(cli_worker *options, tandem_status (*run)(tandem_worker *worker, void *context),
                   void *context) {
    setvbuf(stderr, NULL, _IOLBF, 0);
    handle_signals(stop);
    tandem_worker_config *config = &options->config;
    options->cache.config.log = config->log = log_line;
    int code = cli_resolve_cdn(&config->purge);
    if (!code && !config->relay_url) code = open_cache(&options->cache, &config->cache);
    if (code) return code;

    tandem_worker *worker;
    tandem_status status = tandem_worker_open(config, &worker);
    running = worker;
    if (status == TANDEM_OK) status = run(worker, context);
    exit_code = code = cli_exit_code(status);
    handle_signals(SIG_IGN);
    limit_stop();
    tandem_worker_close(worker);

    /* The source still holds whatever the cache has queued, so waiting for Redis gains nothing. */
    if (config->cache && tandem_get_stats(config->cache).queue_length) _exit(code);
    tandem_close(config->cache);
    return code;
}
