/* Finds the primaries, and notices when one is replaced: by asking the server itself, the
 * sentinels, or another node of the Cluster.
 *
 * Threads: one, which waits for the servers. */
#ifndef TANDEM_REDIS_TOPOLOGY_H
#define TANDEM_REDIS_TOPOLOGY_H

#include "redis/client.h"

typedef struct tandem_topology {
    tandem_client *client;
    unsigned watched_slot; /* on Cluster, the slot whose primary is checked */
    tandem_node *watched;  /* that primary, or the only one */
    tandem_node *witness;  /* the node that was last asked for the Cluster's map */
    uint64_t epoch;        /* of the newest configuration seen; older ones are ignored */
    bool doubts_epoch;     /* `watched` has just failed, so the epochs may have started again */
} tandem_topology;

/* Brings the client's routes up to date. TANDEM_OK means that, at some time during the call,
 * `watched` was a primary, and that whoever would know agreed. */
tandem_status tandem_topology_check(tandem_topology *topology);

/* For sentinel.c and cluster.c. */

/* Asks something on a connection to `node`. `ask` may run twice. */
tandem_status tandem_topology_ask(tandem_topology *topology, tandem_node *node,
                                  tandem_status (*ask)(tandem_link *, void *), void *context);

/* Asks a node who it is. */
tandem_status tandem_topology_probe(tandem_topology *topology, tandem_node *node,
                                    tandem_identity *identity);

/* Whether it is worth waiting for: it works, or has not been tried for a while. */
bool tandem_topology_worth_asking(tandem_node *node);

/* Each sets `watched`, and the routes. */
tandem_status tandem_sentinel_find(tandem_topology *topology);
tandem_status tandem_cluster_find(tandem_topology *topology);

#endif
