/* Keeps the map of a Cluster's slots. A deposed primary may not know that it is, so the map comes
 * from another node: each in turn, which also shows when any of them has restarted. */
#include "redis/slots.h"
#include "redis/topology.h"

#include <stdlib.h>

typedef struct view {
    uint64_t epoch;
    redisReply *ranges; /* the reply to CLUSTER SLOTS */
} view;

static tandem_status ask_view(tandem_link *link, void *context) {
    view *seen = context;
    TANDEM_LINK_ADD(link, "CLUSTER", "INFO");
    TANDEM_LINK_ADD(link, "CLUSTER", "SLOTS");
    redisReply *info, *ranges = NULL;
    tandem_status status = tandem_link_await(link, &info);
    if (status == TANDEM_OK) status = tandem_link_await(link, &ranges);
    if (status == TANDEM_OK && ranges->type != REDIS_REPLY_ARRAY)
        status = tandem_explain_refusal(ranges, "CLUSTER SLOTS");
    if (status == TANDEM_OK &&
        !tandem_parse_number(tandem_info_field(info, "cluster_current_epoch"), UINT64_MAX,
                             &seen->epoch))
        status = tandem_explain_refusal(info, "CLUSTER INFO");
    if (info) freeReplyObject(info);
    if (status == TANDEM_OK)
        seen->ranges = ranges;
    else if (ranges)
        freeReplyObject(ranges);
    return status;
}

/* The node in a range's [host, port, ...]. An empty host is that of the node which said it. */
static tandem_node *node_of(tandem_pool *pool, const redisReply *member, const tandem_node *from) {
    tandem_bytes host = tandem_reply_bytes(tandem_reply_element(member, 0, REDIS_REPLY_STRING));
    const redisReply *port = tandem_reply_element(member, 1, REDIS_REPLY_INTEGER);
    tandem_address address;
    if (!port || !tandem_address_set(&address, host.size ? host : tandem_str(from->address.host),
                                     port->integer))
        return NULL;
    return tandem_pool_node(pool, &address, false);
}

/* Fills `owners`, and makes the replicas known so that they can be asked too. */
static bool read_ranges(tandem_pool *pool, const redisReply *ranges, const tandem_node *from,
                        tandem_node **owners) {
    for (size_t i = 0; i < ranges->elements; i++) {
        const redisReply *range = ranges->element[i];
        const redisReply *first = tandem_reply_element(range, 0, REDIS_REPLY_INTEGER);
        const redisReply *last = tandem_reply_element(range, 1, REDIS_REPLY_INTEGER);
        tandem_node *owner = node_of(pool, tandem_reply_element(range, 2, REDIS_REPLY_ARRAY), from);
        if (!first || !last || !owner || first->integer < 0 || last->integer >= TANDEM_SLOT_COUNT)
            return false;
        for (long long slot = first->integer; slot <= last->integer; slot++) owners[slot] = owner;
        for (size_t member = 3; member < range->elements; member++)
            node_of(pool, range->element[member], from);
    }
    return true;
}

static tandem_status read_map(tandem_topology *topology, tandem_node *node, tandem_node **owners,
                              uint64_t *epoch) {
    view seen = {0};
    tandem_identity identity;
    tandem_status status = tandem_topology_probe(topology, node, &identity);
    if (status == TANDEM_OK) status = tandem_topology_ask(topology, node, ask_view, &seen);
    if (status != TANDEM_OK) return status;
    memset((void *)owners, 0, TANDEM_SLOT_COUNT * sizeof *owners);
    bool whole = read_ranges(&topology->client->pool, seen.ranges, node, owners);
    freeReplyObject(seen.ranges);
    *epoch = seen.epoch;
    if (whole && owners[topology->watched_slot]) return TANDEM_OK;
    return tandem_fail(TANDEM_UNAVAILABLE, "Redis at %s has no whole map of the Cluster",
                       node->label);
}

/* Asks the nodes in turn until one gives a map that is not out of date. The watched primary
 * speaks for itself only at the start, or if there is no other node. */
static tandem_status ask_witness(tandem_topology *topology, tandem_node **owners) {
    tandem_client *client = topology->client;
    size_t count = 0;
    for (const tandem_node *node = client->pool.nodes; node; node = node->next) count++;
    bool alone = count == 1 || !client->slots;
    tandem_status status = tandem_fail(TANDEM_UNAVAILABLE, "no other node of the Cluster answers");
    for (size_t i = 0; i < count; i++) {
        tandem_node *node = topology->witness ? topology->witness->next : NULL;
        topology->witness = node = node ? node : client->pool.nodes;
        if ((node == topology->watched && !alone) || !tandem_topology_worth_asking(node)) continue;
        uint64_t epoch;
        status = read_map(topology, node, owners, &epoch);
        if (status == TANDEM_OK && tandem_topology_accepts(topology, epoch)) return TANDEM_OK;
        if (status == TANDEM_OK)
            status = tandem_fail(TANDEM_UNAVAILABLE, "the nodes that answer are out of date");
    }
    return status;
}

static bool owns_any(tandem_node *const *owners, const tandem_node *node) {
    for (size_t slot = 0; slot < TANDEM_SLOT_COUNT; slot++)
        if (owners[slot] == node) return true;
    return false;
}

/* Routes change before the generation does, so that no batch of the new one takes an old route. A
 * primary that lost its slots was replaced if a new one appeared, and otherwise gave them away. */
static void adopt(tandem_client *client, tandem_node *const *owners) {
    bool newcomer = false;
    for (size_t slot = 0; slot < TANDEM_SLOT_COUNT; slot++) {
        if (!owners[slot]) continue;
        if (client->slots[slot] != owners[slot]) client->slots[slot] = owners[slot];
        newcomer |= !owners[slot]->owns_slots;
        owners[slot]->owns_slots = true;
    }
    for (tandem_node *node = client->pool.nodes; node; node = node->next) {
        if (!node->owns_slots || owns_any(owners, node)) continue;
        node->owns_slots = false;
        tandem_pool_depose(&client->pool, node, newcomer);
    }
}

/* While a slot is handed over, both nodes claim it for a moment, and each takes messages that the
 * other's subscribers never hear. So the watch moves only once the old owner has let go. */
static tandem_status move_watch(tandem_topology *topology, tandem_node **owners) {
    tandem_node *old = topology->watched, *owner = owners[topology->watched_slot];
    uint64_t epoch;
    if (old != owner && old->owns_slots && read_map(topology, old, owners, &epoch) == TANDEM_OK &&
        owners[topology->watched_slot] == old)
        return tandem_fail(TANDEM_UNAVAILABLE, "the channel's slot is being moved");
    topology->watched = owner;
    return TANDEM_OK;
}

/* Only a probe closes a breaker. One a round keeps the heartbeat on time. */
static void probe_a_broken_node(tandem_topology *topology) {
    for (tandem_node *node = topology->client->pool.nodes; node; node = node->next) {
        if (!node->broken || !node->owns_slots || !tandem_topology_worth_asking(node)) continue;
        if (node == topology->watched) continue;
        tandem_topology_probe(topology, node, &(tandem_identity){0});
        return;
    }
}

static tandem_status update(tandem_topology *topology, tandem_node **owners) {
    tandem_client *client = topology->client;
    tandem_status status = ask_witness(topology, owners);
    if (status != TANDEM_OK) return status;
    if (!client->slots) client->slots = calloc(TANDEM_SLOT_COUNT, sizeof(tandem_route));
    if (!client->slots) return tandem_no_memory();
    adopt(client, owners);
    return move_watch(topology, owners);
}

tandem_status tandem_cluster_find(tandem_topology *topology) {
    probe_a_broken_node(topology);
    tandem_node **owners = (tandem_node **)calloc(TANDEM_SLOT_COUNT, sizeof *owners);
    if (!owners) return tandem_no_memory();
    tandem_status status = update(topology, owners);
    free((void *)owners);
    return status;
}
