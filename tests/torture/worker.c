/* One instance of a service: `torture_worker BOARD_FD NUMBER`, started by the supervisor.
 *
 * Its threads run operations. The main one watches the cache's statistics, and forks on request. */
#include "support/child.h"
#include "support/require.h"
#include "support/wait.h"
#include "torture/detour.h"
#include "torture/operations.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tandem/filter.h>
#include <unistd.h>

enum { WATCH_PERIOD_MS = 10, FLUSH_TIMEOUT_MS = 50, LONGEST_BURST_MS = 20, WRITE_STORM = 5 };

typedef struct worker {
    board *shared;
    worker_post *post;
    unsigned number;
    uint16_t instance;
    bool is_forked;
    handles cache;
    pid_t child;

    tandem_stats seen;
    int64_t seen_ns;
    bool owes_flush;
    uint16_t flush_flags;
} worker;

/* The log callback's context outlives a fork, and the child is another instance. */
static worker process;

static bool is_stopping(void) {
    return process.shared->stops || (process.is_forked && !process.post->forks);
}

/* ---- The threads ---- */

static unsigned weight_in_round(size_t kind, uint64_t round) {
    const operation *row = &operations[kind];
    if (process.shared->plain) return row->run_plain ? (row->write_rounds_percent ? 1 : 9) : 0;
    if (!row->write_rounds_percent) return row->weight;
    uint64_t random = branch(branch(process.shared->seed, round), kind);
    bool is_in = chance(&random, row->write_rounds_percent);
    if (!is_in || process.number == WORKER_THAT_ONLY_READS) return 0;
    return chance(&random, 25) ? WRITE_STORM * row->weight : row->weight;
}

/* The operations' weights in a round, each added to those before it. */
typedef struct mix {
    uint64_t round;
    unsigned total, bounds[MAX_OPERATIONS];
} mix;

static void run_one(actor *self, mix *weights) {
    if (!weights->total || weights->round != self->shared->round) {
        *weights = (mix){.round = self->shared->round};
        for (size_t i = 0; i < operation_count; i++)
            weights->bounds[i] = weights->total += weight_in_round(i, weights->round);
    }
    unsigned drawn = draw(&self->random, weights->total);
    for (self->operation = 0; weights->bounds[self->operation] <= drawn;) self->operation++;
    const operation *row = &operations[self->operation];
    if (self->shared->plain)
        row->run_plain(self);
    else
        row->run(self, row->argument);
    self->shared->operation_counts[self->operation]++;
}

static void *act(void *argument) {
    actor *self = argument;
    mix weights = {0};
    int64_t interval_ns = 1000 * MILLISECOND * WORKER_COUNT * (int64_t)self->shared->threads /
                          (int64_t)self->shared->rate;
    for (int64_t due_ns = now_ns(); !is_stopping(); due_ns += interval_ns) {
        int64_t earliest_ns = now_ns() - LONGEST_BURST_MS * MILLISECOND;
        if (due_ns < earliest_ns) due_ns = earliest_ns;
        sleep_past(due_ns / MILLISECOND - 1);
        run_one(self, &weights);
    }
    tandem_async_close(self->async);
    if (self->connection) redisFree(self->connection);
    free(self);
    return NULL;
}

static pthread_t start_actor(unsigned thread_number) {
    actor *self = allocate(sizeof *self);
    self->shared = process.shared;
    self->past = history_of(process.shared);
    self->worker = process.number;
    self->instance = process.instance;
    self->random = branch(branch(~process.shared->seed, process.instance), thread_number);
    self->cache = &process.cache;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, act, self) == 0);
    return thread;
}

/* ---- Watching ---- */

static event *begin(event_kind kind, uint16_t flags) {
    return history_begin(
        history_of(process.shared),
        (event){.kind = (uint8_t)kind, .flags = flags, .instance = process.instance});
}

/* One that succeeds acknowledges all that was queued before it. */
static tandem_status flush(int64_t timeout_ms) {
    event *call = begin(EVENT_FLUSH, process.flush_flags);
    tandem_status status = tandem_flush(process.cache.views[WHOLE_CACHE], timeout_ms);
    history_end(call, status);
    process.owes_flush = status != TANDEM_OK;
    if (status == TANDEM_OK) process.flush_flags = 0;
    return status;
}

static bool shows_trouble(const tandem_stats *now, const tandem_stats *before) {
    return !now->subscribed || now->breakers_open || now->queue_length ||
           now->invalidations_queued != before->invalidations_queued ||
           now->redis_errors != before->redis_errors || now->wait_timeouts != before->wait_timeouts;
}

static void watch(void) {
    int64_t began_ns = now_ns();
    const tandem_stats now = tandem_get_stats(process.cache.views[WHOLE_CACHE]),
                       seen = process.seen;
#define ADD_TO_TOTAL(name) process.shared->name += now.name - seen.name;
    TOTALS(ADD_TO_TOTAL)
    bool resubscribed = now.sessions != seen.sessions;
    if (resubscribed) process.flush_flags = FLUSH_NEW_SESSION;
    process.owes_flush |= resubscribed || now.invalidations_queued != seen.invalidations_queued;
    if (resubscribed || shows_trouble(&now, &seen)) {
        event *trouble = begin(EVENT_TROUBLE, 0);
        trouble->began_ns = process.seen_ns;
        history_end(trouble, TANDEM_OK);
    } else if (!process.owes_flush && !process.is_forked) {
        process.post->healthy_ns = process.seen_ns;
    }
    process.seen = now;
    process.seen_ns = began_ns;
    /* Not sooner, since a flush hurries the retries and would hide their stopping. */
    if (process.owes_flush && !now.queue_length) flush(FLUSH_TIMEOUT_MS);
}

/* ---- The process ---- */

static void become_an_instance(void) {
    history *past = history_of(process.shared);
    process.instance = (uint16_t)past->instance_count++;
    process.seen_ns = now_ns();
    history_note(past, process.instance, "starts as %sworker %u",
                 process.is_forked ? "a forked child of " : "", process.number);
}

static void serve(void);

static void tend_child(void) {
    int status;
    if (process.child && child_ended(process.child, &status)) {
        if (status) give_up("a forked child ended with status %d", status);
        process.child = 0;
        process.post->has_child = false;
    }
    if (process.child || process.is_forked || !process.post->forks) return;
    process.post->has_child = true;
    process.child = child_fork();
    if (process.child) return;
    process.is_forked = true;
    become_an_instance();
    process.seen = tandem_get_stats(process.cache.views[WHOLE_CACHE]);
    serve();
    _exit(0);
}

static void serve(void) {
    unsigned count = (unsigned)process.shared->threads;
    pthread_t *threads = allocate(count * sizeof *threads);
    for (unsigned i = 0; i < count; i++) threads[i] = start_actor(i);
    for (; !is_stopping(); sleep_ms(WATCH_PERIOD_MS)) {
        watch();
        tend_child();
    }
    for (unsigned i = 0; i < count; i++) pthread_join(threads[i], NULL);
    free(threads);
    watch();
}

static void take_log_line(void *context, tandem_log_level level, const char *message) {
    (void)context, (void)level;
    history_note(history_of(process.shared), process.instance, "%s", message);
}

static void shield(tandem_config *config, const history *past) {
    config->max_concurrent_loads = MOST_CONCURRENT_LOADS;
    config->max_loads_per_second = past->loads_per_second;
    config->max_queued_loads = 4;
    config->refresh_ahead_percent = 80;
    config->outage_staleness_ms = past->outage_staleness_ns / MILLISECOND;
}

static void open_cache(void) {
    const history *past = history_of(process.shared);
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = CACHE_NAME;
    config.redis_url = process.shared->url;
    config.log = take_log_line;
    config.max_staleness_ms = past->max_staleness_ns / MILLISECOND;
    config.wait_timeout_ms = 10 * config.max_staleness_ms; /* as by default */
    if (process.number == WORKER_WITHOUT_L1) config.local_ttl_ms = 0;
    if (process.number == WORKER_THAT_SHIELDS) shield(&config, past);
    if (process.number == WORKER_WITH_REPLICAS) config.replica_lag_ms = past->replica_lag_ms;
    if (tandem_open(&config, &process.cache.views[WHOLE_CACHE]) != TANDEM_OK)
        give_up("P6 broken: the cache did not open: %s", tandem_last_error());
    for (unsigned name = FIRST_NAMESPACE; name < WHOLE_CACHE; name++)
        REQUIRE(tandem_namespace(process.cache.views[home_of(name)], bytes_of(name),
                                 &process.cache.views[name]) == TANDEM_OK);
    REQUIRE(tandem_namespace(process.cache.views[WHOLE_CACHE], tandem_str("new"),
                             &process.cache.filtered) == TANDEM_OK);
    REQUIRE(tandem_filter_open(process.cache.filtered, &process.cache.filter) == TANDEM_OK);
}

static void close_cache(void) {
    if (flush(PATIENCE_MS) != TANDEM_OK)
        give_up("P6 broken: Redis is back, but %s", tandem_last_error());
    tandem_filter_close(process.cache.filter);
    REQUIRE(tandem_close(process.cache.filtered) == TANDEM_OK);
    for (unsigned name = FIRST_NAMESPACE; name <= WHOLE_CACHE; name++)
        REQUIRE(tandem_close(process.cache.views[name]) == TANDEM_OK);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    int fd = (int)strtol(argv[1], NULL, 10);
    process.number = (unsigned)strtol(argv[2], NULL, 10);
    process.shared =
        mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(process.shared != MAP_FAILED);
    process.post = &process.shared->posts[process.number];
    detour(process.shared->server_ports, process.post->proxy_ports);
    become_an_instance();
    open_cache();
    serve();
    close_cache();
    return 0;
}
