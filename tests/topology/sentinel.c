#include "topology/kinds.h"

#include <stdlib.h>
#include <string.h>

static int primary_port(const test_server *sentinel, int slot) {
    (void)slot;
    redisReply *reply =
        server_command(sentinel, "SENTINEL GET-MASTER-ADDR-BY-NAME %s", SENTINEL_SERVICE);
    int port = reply->elements == 2 ? (int)strtol(reply->element[1]->str, NULL, 10) : 0;
    freeReplyObject(reply);
    return port;
}

/* A sentinel demotes a second primary after four of these periods. The one that leads a failover
 * takes a second to see its own promotion and tell the others, who must not undo it meanwhile. */
static void set_publish_period(const test_topology *topology, const test_server *sentinel,
                               bool another_leads) {
    int period_ms = topology->options.down_after_ms == NEVER_MS ? 100 : 600;
    server_run(sentinel, "SENTINEL DEBUG publish-period %d", another_leads ? NEVER_MS : period_ms);
}

static void watch(const test_topology *topology, const test_server *sentinel) {
    /* By default these take seconds, and a stall stops a sentinel for half a minute. */
    server_run(sentinel, "SENTINEL DEBUG info-period 200 ping-period 200 ask-period 100 "
                         "tilt-period 100");
    set_publish_period(topology, sentinel, false);
    server_run(sentinel, "SENTINEL MONITOR " SENTINEL_SERVICE " 127.0.0.1 %d 2",
               topology->servers[0]->port);
    server_run(sentinel,
               "SENTINEL SET " SENTINEL_SERVICE " down-after-milliseconds %d failover-timeout 5000",
               topology->options.down_after_ms);
    if (topology->options.password)
        server_run(sentinel, "SENTINEL SET " SENTINEL_SERVICE " auth-pass %s",
                   topology->options.password);
}

static void form(test_topology *topology) {
    test_server **sentinels = topology->sentinels;
    server_run(topology->servers[1], "REPLICAOF 127.0.0.1 %d", topology->servers[0]->port);
    server_run(topology->servers[1], "CONFIG REWRITE");
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        sentinels[topology->sentinel_count++] = server_create();
        topology_launch(topology, sentinels[i], SERVER_ARGUMENTS("--sentinel"));
        watch(topology, sentinels[i]);
    }
    FORMAT(topology->url, "redis%s+sentinel://127.0.0.1:%d,127.0.0.1:%d,127.0.0.1:%d/%s",
           topology->options.tls ? "s" : "", sentinels[0]->port, sentinels[1]->port,
           sentinels[2]->port, SENTINEL_SERVICE);
}

static bool is_failing_over(const test_server *sentinel) {
    redisReply *state = server_command(sentinel, "SENTINEL MASTER " SENTINEL_SERVICE);
    bool found = false;
    for (size_t i = 0; i < state->elements; i++)
        found |= state->element[i]->str && strstr(state->element[i]->str, "failover_in_progress");
    freeReplyObject(state);
    return found;
}

/* A sentinel refuses, or gives up, while what it knows of the replica is not recent. */
static bool has_promoted(const test_server *sentinel, const test_server *replica) {
    if (is_failing_over(sentinel)) return false;
    if (primary_port(sentinel, 0) == replica->port) return true;
    freeReplyObject(server_command(sentinel, "SENTINEL FAILOVER " SENTINEL_SERVICE));
    return false;
}

static void hold_followers(const test_topology *topology, size_t leader, bool held) {
    for (size_t i = leader + 1; i < SENTINEL_COUNT; i++)
        if (topology_reaches(topology, topology->sentinels[i]))
            set_publish_period(topology, topology->sentinels[i], held);
}

static void promote(test_topology *topology, test_server *replica) {
    size_t i = 0;
    while (!topology_reaches(topology, topology->sentinels[i])) REQUIRE(++i < SENTINEL_COUNT);
    hold_followers(topology, i, true);
    AWAIT(has_promoted(topology->sentinels[i], replica));
    topology_await_primary(topology, 0, replica);
    hold_followers(topology, i, false);
}

/* The transaction that would demote it, and disconnect its clients, is refused as a whole. */
static void set_isolated(test_topology *topology, test_server *primary, bool isolated) {
    (void)topology;
    server_run(primary,
               isolated ? "ACL SETUSER default -slaveof -replicaof" : "ACL SETUSER default +@all");
}

/* Only the primary is asked: a sentinel disconnects every client of the server that it demotes. */
static void settle(test_topology *topology) {
    if (topology_reaches(topology, topology->servers[0]) &&
        topology_reaches(topology, topology->servers[1]))
        AWAIT(reply_has(server_command(topology_primary(topology, 0), "INFO replication"),
                        "state=online"));
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        const test_server *sentinel = topology->sentinels[i];
        if (topology_reaches(topology, sentinel))
            AWAIT(reply_has(server_command(sentinel, "INFO sentinel"), "slaves=1,sentinels=3"));
    }
}

const topology_methods sentinel_methods = {form, primary_port, promote, set_isolated, settle};
