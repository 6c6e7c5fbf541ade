/* A private Sentinel deployment or Cluster on loopback.
 *
 * Its members are ordinary test_servers: kill, freeze and thaw them with support/server.h. Those
 * that are down or frozen are left out of every wait here. A `slot` chooses a shard of a Cluster,
 * and means nothing to Sentinel.
 * Threads: one at a time, and the members die with the thread that started them. */
#ifndef TANDEM_TESTS_TOPOLOGY_H
#define TANDEM_TESTS_TOPOLOGY_H

#include "support/server.h"

typedef enum {
    TOPOLOGY_SENTINEL, /* 3 sentinels, a primary and its replica; starts in under a second */
    TOPOLOGY_CLUSTER   /* 3 primaries, each with a replica; Redis takes 2 s to open a Cluster */
} topology_kind;

enum { SENTINEL_COUNT = 3, SHARD_COUNT = 3, SLOT_COUNT = 16384 };

#define SENTINEL_SERVICE "shop"

/* Its strings are borrowed until the topology is destroyed. */
typedef struct topology_options {
    /* A silent primary is replaced after this long. 0: only by topology_fail_over(), so that a busy
     * machine cannot cause a failover. */
    int down_after_ms;
    const char *const *arguments; /* for each server that holds data: see server_start() */
    const char *password;         /* of those servers' default user */
    const char *const *tls;       /* arguments that name the certificates; all ports then use TLS */
} topology_options;

typedef struct test_topology {
    topology_kind kind;
    topology_options options;
    char url[160];                         /* with no password in it */
    test_server *servers[2 * SHARD_COUNT]; /* each shard's first primary, then its first replica */
    size_t server_count;
    test_server *sentinels[SENTINEL_COUNT];
    size_t sentinel_count;

    test_server *isolated; /* by topology_isolate(), or NULL */
    int bus_ports[2 * SHARD_COUNT], bus_reservations[2 * SHARD_COUNT];
} test_topology;

/* Returns once it has settled. `options` may be NULL. */
test_topology *topology_start(topology_kind kind, const topology_options *options);
void topology_destroy(test_topology *topology);

/* Starts a server again after server_kill(). It rejoins by itself. */
void topology_restart(test_topology *topology, test_server *server);

bool topology_is_frozen(const test_server *server);

/* The primary, as a sentinel or a node sees it now. */
test_server *topology_primary(const test_topology *topology, int slot);

/* The other server of its shard. */
test_server *topology_partner(const test_topology *topology, const test_server *server);

/* Promotes the replica, which must be running, without the primary's help: that may be dead, and
 * what it has not replicated is lost. Returns the new primary once everyone else names it. */
test_server *topology_fail_over(test_topology *topology, int slot);

/* Waits until all the sentinels, or all the other nodes, name `primary`. */
void topology_await_primary(const test_topology *topology, int slot, const test_server *primary);

/* Waits until each shard has one primary, and a replica that has copied it. */
void topology_settle(test_topology *topology);

/* Lets the replica catch up, then keeps from it all that the primary does until it is restarted. */
void topology_stop_replication(const test_topology *topology, const test_server *primary);

/* Keeps a primary from learning of a failover, as a partition would, while its clients still reach
 * it. One at a time, until topology_rejoin(), which also settles (and restarts a node). */
void topology_isolate(test_topology *topology, test_server *primary);
void topology_rejoin(test_topology *topology);

/* ---- Cluster only ---- */

int cluster_slot_of(const test_topology *topology, const char *key);

/* Moves a slot to the primary `to`, as redis-cli would. */
void cluster_move_slot(test_topology *topology, int slot, test_server *to);

/* The same in steps. Between the first and the last, the slot's missing keys get ASK. The second
 * moves up to `count` keys, and is false if there were none. */
void cluster_begin_move(test_topology *topology, int slot, test_server *to);
bool cluster_move_keys(test_topology *topology, int slot, test_server *to, int count);
void cluster_finish_move(test_topology *topology, int slot, test_server *to);

#endif
