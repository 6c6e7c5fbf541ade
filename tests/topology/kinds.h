/* What topology.c and the two kinds of topology need of each other. */
#ifndef TANDEM_TESTS_TOPOLOGY_KINDS_H
#define TANDEM_TESTS_TOPOLOGY_KINDS_H

#include "support/require.h"
#include "support/wait.h"
#include "topology/topology.h"

enum { NEVER_MS = 3600 * 1000 };

typedef struct topology_methods {
    void (*form)(test_topology *topology);
    /* The port that `witness`, a sentinel or a node, gives for the primary; 0 if none. */
    int (*primary_port)(const test_server *witness, int slot);
    void (*promote)(test_topology *topology, test_server *replica);
    void (*set_isolated)(test_topology *topology, test_server *primary, bool isolated);
    void (*settle)(test_topology *topology);
} topology_methods;

extern const topology_methods sentinel_methods, cluster_methods;

#define AWAIT(condition)                                                                           \
    WAIT_UNTIL(condition, give_up("%s:%d: waited in vain for %s", __FILE__, __LINE__, #condition))

/* Whether it is running, and neither frozen nor isolated. */
bool topology_reaches(const test_topology *topology, const test_server *server);

/* server_start() with the topology's TLS, and `arguments` after it. */
void topology_launch(const test_topology *topology, test_server *server,
                     const char *const *arguments);

/* Tells every other node how `node` stands now. Gossip would take seconds. */
void cluster_announce(const test_topology *topology, const test_server *node);

/* Whether its text holds `text`. Frees `reply`. */
bool reply_has(redisReply *reply, const char *text);

#endif
