#include "simulation/world.h"

#include "engine/scope.h"

enum { FIRST_MS = 1000000 };

sim_world world;

tandem_settings sim_default_settings(void) {
    const tandem_config config = TANDEM_CONFIG_INIT;
    return (tandem_settings){.name = "shop",
                             .has_redis = true,
                             .ttl_ms = (uint64_t)config.ttl_ms,
                             .ttl_jitter_percent = (uint64_t)config.ttl_jitter_percent,
                             .not_found_ttl_ms = (uint64_t)config.not_found_ttl_ms,
                             .local_ttl_ms = 30000,
                             .wait_timeout_ms = (uint64_t)config.wait_timeout_ms,
                             .max_load_ms = (uint64_t)config.max_load_ms,
                             .local = {.max_bytes = 1 << 20,
                                       .policy = tandem_policy_named(config.local_policy),
                                       .max_staleness_ms = (uint64_t)config.max_staleness_ms}};
}

sim_event sim_event_in(sim_instance *instance, void (*run)(sim_event *event)) {
    return (sim_event){.run = run, .paused_until_ms = &instance->paused_until_ms};
}

static void tick(sim_event *event) {
    tandem_engine_tick(&TANDEM_OWNER(event, sim_instance, tick)->engine, timeline.now_ms);
    sim_schedule(event, timeline.now_ms + TANDEM_TICK_MS);
}

static sim_instance *create_instance(const tandem_settings *settings, size_t index) {
    sim_instance *instance = tandem_calloc_lines(sizeof *instance);
    REQUIRE(instance);
    instance->index = index;
    instance->letter = (char)('A' + index);
    instance->generation = 1;
    memcpy((void *)instance->routes, (void *)world.primaries, sizeof world.primaries);

    tandem_engine *engine = &instance->engine;
    engine->random.secret[0] = timeline.seed;
    engine->random.secret[1] = index;
    engine->spawn = sim_spawn;
    REQUIRE(tandem_engine_init(engine, settings) == TANDEM_OK);
    engine->sharded = world.sharded;
    REQUIRE(tandem_scope_open(engine, &instance->whole, tandem_str("lists"), &instance->lists) ==
            TANDEM_OK);

    instance->tick = sim_event_in(instance, tick);
    sim_schedule_soon(&instance->tick);
    sim_bus_start(instance);
    return instance;
}

void sim_world_create(const tandem_settings *settings, size_t shard_count) {
    REQUIRE(shard_count && shard_count <= SIM_MAX_SHARDS);
    timeline.now_ms = FIRST_MS;
    world = (sim_world){.sharded = shard_count > 1, .shard_count = shard_count};
    for (size_t i = 0; i < shard_count; i++) world.primaries[i] = sim_server_create(i);
    for (size_t i = 0; i < SIM_INSTANCES; i++) world.instances[i] = create_instance(settings, i);
    world.bus_shard = sim_shard_of(tandem_builder_bytes(&world.instances[0]->engine.channel));
}

static void destroy_instance(sim_instance *instance) {
    sim_bus_destroy(&instance->bus);
    while (instance->background) sim_end_background(instance->background, TANDEM_NEED_NOTHING);
    tandem_scope_close(&instance->engine, &instance->lists);
    tandem_engine_destroy(&instance->engine);
    free(instance);
}

void sim_world_destroy(void) {
    while (world.packets) {
        world.packets->task = NULL;
        sim_drop(world.packets);
    }
    while (timeline.events) sim_cancel(timeline.events);
    for (size_t i = 0; i < SIM_INSTANCES; i++) destroy_instance(world.instances[i]);
    for (sim_server *server = world.servers, *next; server; server = next) {
        next = server->next;
        fake_flush(&server->redis);
        fake_flush(&server->copy);
        free(server);
    }
}
