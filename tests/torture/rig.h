/* The servers, the proxies and the worker processes of one run. Only the main thread calls. */
#ifndef TANDEM_TESTS_TORTURE_RIG_H
#define TANDEM_TESTS_TORTURE_RIG_H

#include "support/proxy.h"
#include "topology/topology.h"
#include "torture/board.h"
#include "torture/options.h"

typedef struct rig {
    torture_options options;
    test_topology *topology;           /* NULL for one server */
    test_server *servers[MAX_SERVERS]; /* sentinels included */
    size_t server_count;
    test_proxy *proxies[WORKER_COUNT][MAX_SERVERS];
    pid_t workers[WORKER_COUNT];
    board *shared;
    history *past;
    int shared_fd;
    size_t shared_size;
} rig;

/* Returns once the workers are at work. */
void rig_start(rig *run, const torture_options *options);

/* Stops the workers and the servers. The history stays until rig_free(). */
void rig_stop(rig *run);
void rig_free(rig *run);

void rig_start_worker(rig *run, unsigned number);
void rig_restart_server(rig *run, test_server *server);
int rig_slot_of(const rig *run, const char *key);
test_server *rig_primary(const rig *run, int slot);

/* Waits until each worker is subscribed, with no breaker open and nothing queued. */
void rig_await_health(rig *run);

/* For when the run cannot go on: prints the last notes and the reason, and aborts. */
_Noreturn void rig_give_up(const rig *run, const char *reason);

#endif
