#include "topology/kinds.h"

#include <stdlib.h>

enum { ID_SIZE = 41 };

static const char *id_of(const test_server *node, char id[ID_SIZE]) {
    redisReply *reply = server_command(node, "CLUSTER MYID");
    format_into(id, ID_SIZE, "%s", reply->str);
    freeReplyObject(reply);
    return id;
}

static int primary_port(const test_server *node, int slot) {
    redisReply *ranges = server_command(node, "CLUSTER SLOTS");
    int port = 0;
    for (size_t i = 0; i < ranges->elements; i++) {
        redisReply **range = ranges->element[i]->element;
        if (range[0]->integer <= slot && slot <= range[1]->integer)
            port = (int)range[2]->element[1]->integer;
    }
    freeReplyObject(ranges);
    return port;
}

void cluster_announce(const test_topology *topology, const test_server *node) {
    for (size_t i = 0; i < topology->server_count; i++)
        if (topology->servers[i] != node && topology_reaches(topology, topology->servers[i]))
            server_run(node, "CLUSTER MEET 127.0.0.1 %d %d", topology->servers[i]->port,
                       topology->bus_ports[i]);
}

static void announce_all(const test_topology *topology) {
    for (size_t i = 0; i < topology->server_count; i++)
        if (topology_reaches(topology, topology->servers[i]))
            cluster_announce(topology, topology->servers[i]);
}

static void replicate(const test_server *replica, const test_server *primary) {
    char id[ID_SIZE];
    id_of(primary, id);
    AWAIT(reply_has(server_command(replica, "CLUSTER REPLICATE %s", id), "OK"));
}

static void form(test_topology *topology) {
    test_server **nodes = topology->servers;
    for (size_t i = 0; i < topology->server_count; i++)
        server_run(nodes[i], "CLUSTER SET-CONFIG-EPOCH %d", (int)i + 1);
    for (size_t shard = 0; shard < SHARD_COUNT; shard++)
        server_run(nodes[2 * shard], "CLUSTER ADDSLOTSRANGE %d %d",
                   (int)shard * SLOT_COUNT / SHARD_COUNT,
                   ((int)shard + 1) * SLOT_COUNT / SHARD_COUNT - 1);
    announce_all(topology);
    for (size_t i = 0; i < topology->server_count; i += 2) {
        replicate(nodes[i + 1], nodes[i]);
        /* CLUSTER SLOTS leaves out a replica until it has been sent something. */
        AWAIT(server_info_has(nodes[i], "state=online"));
        server_run(nodes[i], "FLUSHALL");
    }
    FORMAT(topology->url, "redis%s://127.0.0.1:%d", topology->options.tls ? "s" : "",
           nodes[0]->port);
}

static void promote(test_topology *topology, test_server *replica) {
    (void)topology;
    server_run(replica, "CLUSTER FAILOVER TAKEOVER");
}

/* A node ignores what it hears from those that it does not know. From Redis 7.2 on it would also
 * tell the others to forget them, in its pongs and until it is restarted. */
static void set_isolated(test_topology *topology, test_server *primary, bool isolated) {
    if (!isolated) {
        if (primary->pid) server_kill(primary);
        topology_restart(topology, primary);
        cluster_announce(topology, primary);
        const test_server *partner = topology_partner(topology, primary);
        if (server_info_has(partner, "role:master")) replicate(primary, partner);
        return;
    }
    AWAIT(!reply_has(server_command(primary, "CLUSTER NODES"), "handshake"));
    server_run(primary, "DEBUG DROP-CLUSTER-PACKET-FILTER 0"); /* pings */
    server_run(primary, "EVAL %s 0",
               "for id, rest in redis.call('CLUSTER', 'NODES'):gmatch('(%x+) ([^\\n]*)') do "
               "if not rest:find('myself') then redis.call('CLUSTER', 'FORGET', id) end end");
}

/* Whether `node` serves, knows each replica that is there, and is meeting nobody. */
static bool knows_all(const test_topology *topology, const test_server *node) {
    bool whole = reply_has(server_command(node, "CLUSTER INFO"),
                           "cluster_state:ok\r\ncluster_slots_assigned:16384") &&
                 !reply_has(server_command(node, "CLUSTER NODES"), "handshake");
    redisReply *ranges = server_command(node, "CLUSTER SLOTS");
    for (size_t i = 0; i < ranges->elements; i++) {
        const redisReply *range = ranges->element[i];
        for (size_t j = 0; j < topology->server_count; j++)
            if (topology->servers[j]->port == range->element[2]->element[1]->integer &&
                topology_reaches(topology, topology->servers[j]) &&
                topology_reaches(topology, topology->servers[j ^ 1]))
                whole &= range->elements == 4;
    }
    freeReplyObject(ranges);
    return whole;
}

static const test_server *find_dissenter(const test_topology *topology) {
    for (size_t i = 0; i < topology->server_count; i++)
        if (topology_reaches(topology, topology->servers[i]) &&
            !knows_all(topology, topology->servers[i]))
            return topology->servers[i];
    return NULL;
}

static void settle(test_topology *topology) {
    int64_t deadline_ms = now_ms() + PATIENCE_MS, announce_ms = 0;
    for (const test_server *node; (node = find_dissenter(topology)); sleep_ms(20)) {
        if (now_ms() > deadline_ms)
            give_up("the Cluster does not settle:\n%s", server_command(node, "CLUSTER NODES")->str);
        if (now_ms() < announce_ms) continue;
        announce_all(topology);
        announce_ms = now_ms() + 1000;
    }
}

const topology_methods cluster_methods = {form, primary_port, promote, set_isolated, settle};

int cluster_slot_of(const test_topology *topology, const char *key) {
    size_t i = 0;
    while (!topology_reaches(topology, topology->servers[i])) REQUIRE(++i < topology->server_count);
    return (int)server_run(topology->servers[i], "CLUSTER KEYSLOT %s", key);
}

void cluster_begin_move(test_topology *topology, int slot, test_server *to) {
    char id[ID_SIZE];
    const test_server *from = topology_primary(topology, slot);
    server_run(to, "CLUSTER SETSLOT %d IMPORTING %s", slot, id_of(from, id));
    server_run(from, "CLUSTER SETSLOT %d MIGRATING %s", slot, id_of(to, id));
}

bool cluster_move_keys(test_topology *topology, int slot, test_server *to, int count) {
    const test_server *from = topology_primary(topology, slot);
    const char *password = topology->options.password;
    redisReply *keys = server_command(from, "CLUSTER GETKEYSINSLOT %d %d", slot, count);
    for (size_t i = 0; i < keys->elements; i++)
        server_run(from,
                   password ? "MIGRATE 127.0.0.1 %d %b 0 %d REPLACE AUTH %s"
                            : "MIGRATE 127.0.0.1 %d %b 0 %d REPLACE",
                   to->port, keys->element[i]->str, (size_t)keys->element[i]->len, PATIENCE_MS,
                   password);
    bool any = keys->elements > 0;
    freeReplyObject(keys);
    return any;
}

void cluster_finish_move(test_topology *topology, int slot, test_server *to) {
    char id[ID_SIZE];
    const test_server *from = topology_primary(topology, slot);
    AWAIT(!cluster_move_keys(topology, slot, to, 100));
    server_run(to, "CLUSTER SETSLOT %d NODE %s", slot, id_of(to, id));
    server_run(from, "CLUSTER SETSLOT %d NODE %s", slot, id);
    topology_await_primary(topology, slot, to);
}

void cluster_move_slot(test_topology *topology, int slot, test_server *to) {
    cluster_begin_move(topology, slot, to);
    cluster_finish_move(topology, slot, to);
}
