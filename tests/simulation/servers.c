/* Primaries that restart and fail over, and what each instance knows of that. See world.h. */
#include "redis/slots.h"
#include "simulation/world.h"

enum { LARGEST_CLOCK_GAP_MS = 1000000000 };

sim_server *sim_server_create(size_t shard) {
    sim_server *server = allocate(sizeof *server);
    server->redis.publish = sim_publish;
    server->shard = shard;
    server->clock_gap_ms = sim_draw(LARGEST_CLOCK_GAP_MS);
    memcpy(&server->incarnation, &timeline.seed, sizeof timeline.seed);
    LL_PREPEND(world.servers, server);
    return server;
}

size_t sim_shard_of(tandem_bytes key) {
    return world.sharded ? tandem_slot_of(key) % world.shard_count : 0;
}

void sim_replicate(sim_server *server) {
    sim_trace("shard %zu is copied", server->shard);
    fake_copy(&server->copy, &server->redis);
}

void sim_replace(sim_server *primary, sim_succession how) {
    static const char *const verbs[] = {"restarts", "dies and fails over", "is deposed"};
    sim_trace("shard %zu %s", primary->shard, verbs[how]);
    sim_server *successor = world.primaries[primary->shard] = sim_server_create(primary->shard);
    successor->clock_gap_ms = primary->clock_gap_ms;
    fake_copy(&successor->redis, &primary->copy);
    fake_copy(&successor->copy, &primary->copy);
    primary->deposed = how == SIM_DEPOSE;
    primary->restarted = how == SIM_RESTART ? successor : NULL;
    primary->dead = !primary->deposed;
    world.may_forget = true;
    for (size_t i = 0; primary->deposed && i < SIM_INSTANCES; i++)
        world.instances[i]->misled_until_ms = TANDEM_NEVER;
    world.disturbances++;
}

static void learn(sim_instance *instance, sim_server *primary) {
    size_t shard = primary->shard;
    if (instance->routes[shard] == primary) return;
    sim_trace("%c learns of shard %zu's new primary", instance->letter, shard);
    instance->routes[shard] = primary;
    instance->generation++;
    instance->lost_invalidations |= instance->invalidated_on[shard];
    instance->invalidated_on[shard] = false;
    world.disturbances++;
}

sim_server *sim_route(sim_instance *instance, size_t shard) {
    while (instance->routes[shard]->restarted) learn(instance, instance->routes[shard]->restarted);
    return instance->routes[shard];
}

void sim_learn_primaries(sim_instance *instance) {
    for (size_t i = 0; i < world.shard_count; i++) learn(instance, world.primaries[i]);
    instance->misled_until_ms = tandem_min(instance->misled_until_ms, timeline.now_ms);
}
