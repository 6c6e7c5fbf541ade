#include "torture/rig.h"

#include "support/child.h"
#include "support/require.h"
#include "support/wait.h"
#include "torture/evidence.h"

#include <sys/mman.h>
#include <unistd.h>

/* Only the pages that are used take memory, so the history's room is generous. A run ends with the
 * fault that is under way, and an operation makes more events when Redis is down. */
enum { SPARE_SECONDS = 120, EVENTS_PER_OPERATION = 8 };

_Noreturn void rig_give_up(const rig *run, const char *reason) {
    print_notes(run->past, now_ns() - MILLISECOND * PATIENCE_MS * 2, now_ns());
    fflush(stdout);
    give_up("seed %llu: %s", (unsigned long long)run->options.seed, reason);
}

static void start_servers(rig *run) {
    if (run->options.topology == STANDALONE) {
        run->servers[run->server_count++] = server_create();
        server_start(run->servers[0], NULL);
        return;
    }
    run->topology = topology_start(
        run->options.topology == CLUSTER ? TOPOLOGY_CLUSTER : TOPOLOGY_SENTINEL, NULL);
    for (size_t i = 0; i < run->topology->server_count; i++)
        run->servers[run->server_count++] = run->topology->servers[i];
    for (size_t i = 0; i < run->topology->sentinel_count; i++)
        run->servers[run->server_count++] = run->topology->sentinels[i];
}

static void share_board(rig *run) {
    const torture_options *options = &run->options;
    size_t capacity = EVENTS_PER_OPERATION *
                      (options->operations + (options->seconds + SPARE_SECONDS) * options->rate);
    if (capacity > UINT32_MAX) capacity = UINT32_MAX;
    run->shared_size = sizeof(board) + history_size(capacity);
    run->shared_fd = memfd_create("torture", 0);
    REQUIRE(ftruncate(run->shared_fd, (off_t)run->shared_size) == 0);
    run->shared =
        mmap(NULL, run->shared_size, PROT_READ | PROT_WRITE, MAP_SHARED, run->shared_fd, 0);
    REQUIRE(run->shared != MAP_FAILED);
    run->past = history_of(run->shared);
    history_init(run->past, capacity, (int64_t)options->staleness_ms, (int64_t)options->rate);
    FORMAT(run->shared->url, "%s", run->topology ? run->topology->url : run->servers[0]->url);
    for (unsigned key = 0; key < KEY_COUNT; key++) run->shared->versions[key] = is_important(key);
    run->shared->seed = options->seed;
    run->shared->rate = options->rate;
    run->shared->threads = options->threads;
    run->shared->plain = options->plain;
}

/* A program of its own, since a plain fork would inherit the locks of the proxies' threads. */
void rig_start_worker(rig *run, unsigned number) {
    char fd_text[16], number_text[16];
    FORMAT(fd_text, "%d", run->shared_fd);
    FORMAT(number_text, "%u", number);
    run->workers[number] = child_fork();
    if (run->workers[number]) return;
    execl(WORKER_PROGRAM, WORKER_PROGRAM, fd_text, number_text, NULL);
    _exit(127);
}

void rig_start(rig *run, const torture_options *options) {
    *run = (rig){.options = *options};
    start_servers(run);
    share_board(run);
    for (size_t i = 0; i < run->server_count; i++) {
        run->shared->server_ports[i] = run->servers[i]->port;
        for (unsigned number = 0; number < WORKER_COUNT; number++) {
            run->proxies[number][i] = proxy_create(run->servers[i]->port);
            run->shared->posts[number].proxy_ports[i] = proxy_port(run->proxies[number][i]);
        }
    }
    for (unsigned number = 0; number < WORKER_COUNT; number++) rig_start_worker(run, number);
    rig_await_health(run);
}

void rig_restart_server(rig *run, test_server *server) {
    if (!run->topology) {
        server_start(server, NULL);
        return;
    }
    topology_restart(run->topology, server);
    topology_settle(run->topology);
}

int rig_slot_of(const rig *run, const char *key) {
    return run->options.topology == CLUSTER ? cluster_slot_of(run->topology, key) : 0;
}

test_server *rig_primary(const rig *run, int slot) {
    return run->topology ? topology_primary(run->topology, slot) : run->servers[0];
}

static bool has_ended(const rig *run, unsigned number) {
    int status;
    if (!child_ended(run->workers[number], &status)) return false;
    char reason[64];
    if (status || !run->shared->stops)
        rig_give_up(run, FORMAT(reason, "worker %u ended with status %d", number, status));
    return true;
}

void rig_await_health(rig *run) {
    int64_t since_ns = now_ns();
    for (unsigned number = 0; number < WORKER_COUNT; number++)
        WAIT_UNTIL(!has_ended(run, number) && run->shared->posts[number].healthy_ns > since_ns,
                   rig_give_up(run, "P6 broken: Redis is back, but a worker has not recovered"));
}

void rig_stop(rig *run) {
    run->shared->stops = true;
    for (unsigned number = 0; number < WORKER_COUNT; number++) {
        WAIT_UNTIL(has_ended(run, number), rig_give_up(run, "P6 broken: a call never returned"));
        for (size_t i = 0; i < run->server_count; i++) proxy_destroy(run->proxies[number][i]);
    }
    if (run->topology)
        topology_destroy(run->topology);
    else
        server_destroy(run->servers[0]);
}

void rig_free(rig *run) {
    shared_free(run->shared, run->shared_size);
    close(run->shared_fd);
}
