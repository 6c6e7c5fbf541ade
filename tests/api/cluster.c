/* The fixture on a Cluster. That takes seconds to start, so a program's tests share one. */
#include "fixture.h"
#include "topology/topology.h"

#include <unistd.h>

static test_topology *cluster;
static pid_t owner;

static void destroy_cluster(void) {
    if (getpid() == owner) topology_destroy(cluster);
}

int cluster_set_up(void **state) {
    if (!cluster) {
        cluster = topology_start(TOPOLOGY_CLUSTER, NULL);
        owner = getpid();
        REQUIRE(atexit(destroy_cluster) == 0);
    }
    fixture_set_up(state);
    fixture *f = *state;
    f->config.redis_url = cluster->url;
    f->on_cluster = true;
    return 0;
}

int cluster_tear_down(void **state) {
    fixture_tear_down(state);
    for (size_t i = 0; i < cluster->server_count; i += 2)
        server_run(cluster->servers[i], "FLUSHALL");
    return 0;
}

void cluster_for_each_server(void (*action)(test_server *server)) {
    for (size_t i = 0; i < cluster->server_count; i++) action(cluster->servers[i]);
}
