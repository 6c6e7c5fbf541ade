#include "support/port.h"
#include "topology/kinds.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct word_list {
    const char *words[60]; /* a NULL follows the last */
    size_t count;
} word_list;

static void add_words(word_list *list, const char *const *words) {
    for (; words && *words; words++) {
        REQUIRE(list->count + 1 < COUNT_OF(list->words));
        list->words[list->count++] = *words;
    }
}

static const topology_methods *methods(const test_topology *topology) {
    return topology->kind == TOPOLOGY_CLUSTER ? &cluster_methods : &sentinel_methods;
}

bool reply_has(redisReply *reply, const char *text) {
    bool found = reply->str && strstr(reply->str, text);
    freeReplyObject(reply);
    return found;
}

bool topology_is_frozen(const test_server *server) {
    char path[64], state = 0;
    FILE *file = fopen(FORMAT(path, "/proc/%d/stat", server->pid), "re");
    REQUIRE(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
    fclose(file);
    return state == 'T';
}

bool topology_reaches(const test_topology *topology, const test_server *server) {
    return server->pid && server != topology->isolated && !topology_is_frozen(server);
}

void topology_launch(const test_topology *topology, test_server *server,
                     const char *const *arguments) {
    char port[8];
    word_list list = {0};
    add_words(&list, topology->options.tls);
    if (topology->options.tls)
        add_words(&list,
                  SERVER_ARGUMENTS("--port", "0", "--tls-port", FORMAT(port, "%d", server->port),
                                   "--tls-replication", "yes", "--tls-cluster", "yes"));
    add_words(&list, arguments);
    server_start(server, list.words);
}

static size_t index_of(const test_topology *topology, const test_server *server) {
    for (size_t i = 0; i < topology->server_count; i++)
        if (topology->servers[i] == server) return i;
    give_up("the server on port %d holds none of the topology's data", server->port);
}

void topology_restart(test_topology *topology, test_server *server) {
    const topology_options *options = &topology->options;
    char bus_port[8], timeout[16];
    word_list list = {0};
    if (topology->kind == TOPOLOGY_CLUSTER) {
        /* Not a timeout of NEVER_MS: Valkey waits a tenth of it before it redials a node. */
        bool by_hand = options->down_after_ms == NEVER_MS;
        FORMAT(timeout, "%d", by_hand ? 10000 : options->down_after_ms);
        FORMAT(bus_port, "%d", topology->bus_ports[index_of(topology, server)]);
        add_words(&list, SERVER_ARGUMENTS("--cluster-enabled", "yes", "--cluster-port", bus_port,
                                          "--cluster-node-timeout", timeout,
                                          "--cluster-replica-no-failover", by_hand ? "yes" : "no",
                                          "--cluster-require-full-coverage", "no",
                                          "--cluster-allow-replica-migration", "no",
                                          "--enable-debug-command", "local"));
    }
    server->password = options->password;
    if (options->password)
        add_words(&list, SERVER_ARGUMENTS("--requirepass", options->password, "--masterauth",
                                          options->password));
    /* After a diskless copy, a primary sends nothing until the replica's next tick. */
    add_words(&list, SERVER_ARGUMENTS("--repl-diskless-sync", "no"));
    add_words(&list, options->arguments);
    topology_launch(topology, server, list.words);
}

test_topology *topology_start(topology_kind kind, const topology_options *options) {
    test_topology *topology = allocate(sizeof *topology);
    topology->kind = kind;
    if (options) topology->options = *options;
    if (!topology->options.down_after_ms) topology->options.down_after_ms = NEVER_MS;
    topology->server_count = kind == TOPOLOGY_CLUSTER ? COUNT_OF(topology->servers) : 2;
    for (size_t i = 0; i < topology->server_count; i++) {
        topology->servers[i] = server_create();
        topology->bus_reservations[i] = port_reserve(&topology->bus_ports[i]);
        topology_restart(topology, topology->servers[i]);
    }
    methods(topology)->form(topology);
    topology_settle(topology);
    return topology;
}

void topology_destroy(test_topology *topology) {
    for (size_t i = 0; i < topology->sentinel_count; i++) server_destroy(topology->sentinels[i]);
    for (size_t i = 0; i < topology->server_count; i++) server_destroy(topology->servers[i]);
    for (size_t i = 0; i < topology->server_count; i++) close(topology->bus_reservations[i]);
    free(topology);
}

/* The next member, from `*index` on, that can say who the primary is; NULL after the last. */
static const test_server *next_witness(const test_topology *topology, size_t *index) {
    size_t count = topology->sentinel_count ? topology->sentinel_count : topology->server_count;
    test_server *const *members =
        topology->sentinel_count ? topology->sentinels : topology->servers;
    while (*index < count)
        if (topology_reaches(topology, members[(*index)++])) return members[*index - 1];
    return NULL;
}

test_server *topology_primary(const test_topology *topology, int slot) {
    size_t index = 0;
    for (const test_server *witness; (witness = next_witness(topology, &index));) {
        int port = methods(topology)->primary_port(witness, slot);
        for (size_t i = 0; i < topology->server_count; i++)
            if (topology->servers[i]->port == port) return topology->servers[i];
    }
    give_up("nobody knows the primary of slot %d", slot);
}

test_server *topology_partner(const test_topology *topology, const test_server *server) {
    return topology->servers[index_of(topology, server) ^ 1];
}

static bool names_soon(const test_topology *topology, const test_server *witness, int slot,
                       const test_server *primary) {
    for (int64_t deadline_ms = now_ms() + 300; now_ms() < deadline_ms; sleep_ms(2))
        if (methods(topology)->primary_port(witness, slot) == primary->port) return true;
    /* A node tells the news once, and only on the links that are up at that moment. */
    if (topology->kind == TOPOLOGY_CLUSTER) cluster_announce(topology, primary);
    return false;
}

void topology_await_primary(const test_topology *topology, int slot, const test_server *primary) {
    size_t index = 0;
    for (const test_server *witness; (witness = next_witness(topology, &index));)
        AWAIT(names_soon(topology, witness, slot, primary));
}

test_server *topology_fail_over(test_topology *topology, int slot) {
    test_server *replica = topology_partner(topology, topology_primary(topology, slot));
    methods(topology)->promote(topology, replica);
    topology_await_primary(topology, slot, replica);
    return replica;
}

static bool follows(const test_server *replica, const test_server *primary) {
    return reply_has(server_command(replica, "INFO replication"), "master_link_status:up") &&
           reply_has(server_command(primary, "INFO replication"), "state=online");
}

void topology_settle(test_topology *topology) {
    methods(topology)->settle(topology);
    for (size_t i = 0; i < topology->server_count; i += 2) {
        const test_server *one = topology->servers[i], *other = topology->servers[i + 1];
        if (topology_reaches(topology, one) && topology_reaches(topology, other))
            AWAIT(follows(one, other) || follows(other, one));
    }
}

static long long replicated_bytes(const test_server *server) {
    redisReply *info = server_command(server, "INFO replication");
    long long offset = strtoll(strchr(strstr(info->str, "master_repl_offset"), ':') + 1, NULL, 10);
    freeReplyObject(info);
    return offset;
}

void topology_stop_replication(const test_topology *topology, const test_server *primary) {
    long long written = replicated_bytes(primary);
    AWAIT(replicated_bytes(topology_partner(topology, primary)) >= written);
    server_run(primary, "ACL SETUSER default -psync -sync");
    server_run(primary, "CLIENT KILL TYPE replica");
}

void topology_isolate(test_topology *topology, test_server *primary) {
    REQUIRE(!topology->isolated);
    methods(topology)->set_isolated(topology, primary, true);
    topology->isolated = primary;
}

void topology_rejoin(test_topology *topology) {
    test_server *deposed = topology->isolated;
    topology->isolated = NULL;
    methods(topology)->set_isolated(topology, deposed, false);
    topology_settle(topology);
}
