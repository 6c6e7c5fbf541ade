/* Starts the processes of a live run, and waits for them. See live_board.h. */
#include "base/random.h"
#include "base/sync.h"
#include "lab/children.h"
#include "lab/dealer.h"
#include "lab/live_board.h"
#include "local/policy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USUAL_PROCESSES = 2, SUBSCRIBE_WITHIN_MS = 5000, SMALLEST_L1_BYTES = 1024 };

/* A trace's own TTL may be years, and what an interrupted run leaves in Redis must not last. */
enum { LONGEST_TTL_MS = 3600000 };

/* ---- In a child ---- */

void tandem_live_quit(tandem_post *post) {
    snprintf(post->failure, sizeof post->failure, "%s", tandem_last_error());
    _exit(EXIT_FAILURE);
}

void tandem_live_check(tandem_post *post, tandem_status status) {
    if (tandem_is_error(status)) tandem_live_quit(post);
}

/* The cache's first warning, which says what is in the way of Redis. A process has one cache. */
static struct {
    atomic_bool claimed, written;
    char text[TANDEM_MESSAGE_SIZE];
} complaint;

static void note_complaint(void *context, tandem_log_level level, const char *message) {
    (void)context;
    if (level == TANDEM_LOG_INFO || atomic_exchange(&complaint.claimed, true)) return;
    snprintf(complaint.text, sizeof complaint.text, "%s", message);
    complaint.written = true;
}

/* A cache works without Redis, but would then measure nothing. */
static tandem_cache *open_cache(const tandem_board *board, tandem_post *post) {
    tandem_config config = board->config;
    config.log = note_complaint;
    tandem_cache *cache;
    tandem_live_check(post, tandem_open(&config, &cache));
    uint64_t until_ms = tandem_now_ms() + SUBSCRIBE_WITHIN_MS;
    for (; !tandem_get_stats(cache).subscribed; usleep(1000)) {
        if (tandem_now_ms() < until_ms) continue;
        tandem_explain("cannot use Redis: %s",
                       complaint.written ? complaint.text : "it does not answer");
        tandem_live_quit(post);
    }
    return cache;
}

typedef struct part {
    tandem_board *board;
    uint32_t index;
    tandem_cache *cache;
} part;

static void *watch(void *context) {
    const part *self = context;
    tandem_live_watch(self->board, self->index, self->cache);
    return NULL;
}

static _Noreturn void play(tandem_board *board, uint32_t index) {
    tandem_post *post = &board->posts[index];
    part self = {board, index, open_cache(board, post)};
    uint64_t errors_before = tandem_get_stats(self.cache).redis_errors;
    if (index == board->workers) {
        tandem_live_probe(board, self.cache);
    } else {
        pthread_t watcher;
        tandem_live_check(post, tandem_spawn(&watcher, "tandem-watch", watch, &self));
        tandem_live_work(board, index, self.cache);
        pthread_join(watcher, NULL);
    }
    post->redis_errors = tandem_get_stats(self.cache).redis_errors - errors_before;
    pthread_barrier_wait(&board->start); /* nobody may still be reading */
    if (board->settings->cleans_up) tandem_live_clean_up(board, index, self.cache);
    tandem_close(self.cache);
    _exit(EXIT_SUCCESS);
}

/* ---- In the parent ---- */

static tandem_status await_one(const tandem_board *board, pid_t *children, uint32_t *left) {
    int status;
    pid_t ended = wait(&status);
    if (ended < 0) return tandem_fail_system(TANDEM_SYSTEM, errno, "waiting for a process");
    for (uint32_t i = 0; i <= board->workers; i++) {
        if (children[i] != ended) continue;
        children[i] = 0;
        --*left;
        if (status == 0) return TANDEM_OK;
        if (board->posts[i].failure[0])
            return tandem_fail(TANDEM_SYSTEM, "%s", board->posts[i].failure);
        return tandem_fail(TANDEM_SYSTEM, "a process ended with %s %d",
                           WIFSIGNALED(status) ? "signal" : "status",
                           WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    }
    return TANDEM_OK; /* the private Redis, or a decompressor */
}

static tandem_status supervise(tandem_board *board) {
    pid_t children[TANDEM_MOST_PROCESSES + 1] = {0};
    tandem_status status = TANDEM_OK;
    uint32_t left = board->workers + 1;
    for (uint32_t i = 0; i < left && status == TANDEM_OK; i++) {
        status = tandem_child_fork(&children[i]);
        if (status == TANDEM_OK && !children[i]) play(board, i);
    }
    while (left && status == TANDEM_OK) status = await_one(board, children, &left);
    for (uint32_t i = 0; i <= board->workers; i++) tandem_child_kill(children[i]);
    return status;
}

static uint64_t hasten(uint64_t duration_ms, double speed) {
    if (!duration_ms || speed == 0) return duration_ms;
    double scaled_ms = (double)duration_ms / speed;
    return scaled_ms < 1 ? 1 : scaled_ms < 1e11 ? (uint64_t)scaled_ms : (uint64_t)1e11;
}

static void deal(tandem_live_script *script, uint32_t workers, double speed) {
    tandem_dealer dealer = {0};
    uint64_t first_ms = script->requests[0].time_ms;
    for (size_t i = 0; i < script->count; i++) {
        tandem_request *request = &script->requests[i];
        request->client = tandem_deal(&dealer, &script->facts, request->client, i, workers);
        request->time_ms =
            speed > 0 ? hasten(tandem_max(request->time_ms, first_ms) - first_ms, speed) : 0;
        request->ttl_ms = (uint32_t)tandem_min(hasten(request->ttl_ms, speed), LONGEST_TTL_MS);
    }
}

/* A sample of the keys gets the same share of L1. */
static tandem_status configure(tandem_board *board, char name[32]) {
    tandem_random random = {0};
    tandem_status status = tandem_random_seed(&random);
    snprintf(name, 32, "tandem-bench-%016" PRIx64, tandem_random_next(&random));
    tandem_config *config = &board->config;
    *config = board->settings->config;
    config->name = name;
    uint64_t one_in = tandem_max(board->script->facts.one_key_in, 1);
    if (one_in > 1)
        config->local_max_bytes =
            (int64_t)tandem_max((uint64_t)config->local_max_bytes / one_in, SMALLEST_L1_BYTES);
    config->ttl_ms = (int64_t)hasten((uint64_t)config->ttl_ms, board->settings->speed);
    config->local_ttl_ms = (int64_t)hasten((uint64_t)config->local_ttl_ms, board->settings->speed);
    return status;
}

static void init_barriers(tandem_board *board) {
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->start, &shared, board->workers + 1);
    pthread_barrier_init(&board->round, &shared, board->workers + 1);
    pthread_barrierattr_destroy(&shared);
}

tandem_status tandem_live_check_settings(const tandem_live_settings *settings) {
    if (settings->rate && settings->speed > 0)
        return tandem_fail(TANDEM_INVALID, "give --rate or --speed, not both");
    if (settings->processes > TANDEM_MOST_PROCESSES)
        return tandem_fail(TANDEM_INVALID, "--instances is 256 at most");
    if (settings->value_size > TANDEM_MAX_VALUE_SIZE)
        return tandem_fail(TANDEM_INVALID, "--value-size is 64MiB at most");
    if (settings->load_ms > (uint64_t)settings->config.max_load_ms)
        return tandem_fail(TANDEM_INVALID, "--load-time is 60s at most");
    if (settings->config.local_max_bytes < 1024)
        return tandem_fail(TANDEM_INVALID, "--capacity is a size of 1KiB or more, such as 16MiB");
    if (!settings->config.ttl_ms)
        return tandem_fail(TANDEM_INVALID,
                           "--ttl must be above 0, since every value in Redis expires");
    const char *policy = settings->config.local_policy;
    if (policy && !tandem_policy_named(policy))
        return tandem_fail(TANDEM_INVALID, "--policy is default or lru");
    return TANDEM_OK;
}

tandem_status tandem_live_run(const tandem_live_settings *settings, tandem_live_script *script,
                              tandem_live_result *result) {
    uint64_t usual = script->facts.instances ? script->facts.instances : USUAL_PROCESSES;
    uint32_t workers = (uint32_t)tandem_min(settings->processes ? settings->processes : usual,
                                            TANDEM_MOST_PROCESSES);
    size_t size = sizeof(tandem_board) + (workers + 1) * sizeof(tandem_post) +
                  script->count * sizeof(tandem_lap);
    tandem_board *board =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) return tandem_no_memory();
    board->settings = settings;
    board->script = script;
    board->working = board->workers = workers;
    board->laps = (void *)&board->posts[workers + 1];
    init_barriers(board);
    deal(script, workers, settings->speed);

    *result = (tandem_live_result){.processes = workers,
                                   .capacity_bytes = (uint64_t)settings->config.local_max_bytes};
    tandem_status status = configure(board, result->cache_name);
    if (status == TANDEM_OK) status = supervise(board);
    if (status == TANDEM_OK) status = tandem_live_sum_up(board, result);
    munmap(board, size);
    return status;
}
