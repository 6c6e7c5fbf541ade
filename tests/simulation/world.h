/* Several real engines over a fake network and fake servers. The world does for each engine what
 * src/drivers and src/redis do, and allows whatever their contracts allow: commands arrive in any
 * order, late, twice or never. There is one world at a time. */
#ifndef TANDEM_TESTS_WORLD_H
#define TANDEM_TESTS_WORLD_H

#include "engine/session.h"
#include "simulation/events.h"
#include "simulation/fake_redis.h"
#include "support/require.h"

#define SIM_INSTANCES 3
#define SIM_MAX_SHARDS 32

typedef struct sim_instance sim_instance;

/* ---- Servers: servers.c ---- */

/* One run of one primary. */
typedef struct sim_server {
    fake_redis redis;
    fake_redis copy; /* what its replica, or its last snapshot, holds */
    size_t shard;
    tandem_incarnation incarnation;
    uint64_t clock_gap_ms;
    bool dead;
    bool deposed;                 /* it was replaced, and went on answering */
    struct sim_server *restarted; /* the next run at the same address */
    struct sim_server *next;
} sim_server;

typedef enum { SIM_RESTART, SIM_PROMOTE, SIM_DEPOSE } sim_succession;

sim_server *sim_server_create(size_t shard);
size_t sim_shard_of(tandem_bytes key);
void sim_replicate(sim_server *server);

/* A new primary starts from the old one's copy. The old one dies, unless it is only deposed. */
void sim_replace(sim_server *primary, sim_succession how);

/* The server that the instance's connections to a shard lead to. It notices a restart. */
sim_server *sim_route(sim_instance *instance, size_t shard);

/* What the monitor learns from Sentinel, or from another node of the Cluster. */
void sim_learn_primaries(sim_instance *instance);

/* ---- Running operations: task.c ---- */

typedef struct sim_task {
    sim_event event;
    sim_instance *instance;
    tandem_op *op;
    /* Called when the operation has ended, or wants its loader run. */
    void (*yield)(struct sim_task *task, tandem_need need);
    bool waits, woken;
    size_t unsettled;
    struct sim_task *prev, *next; /* in the background */
    struct sim_task *next_on_trip;
} sim_task;

void sim_task_start(sim_task *task, sim_instance *instance, tandem_op *op,
                    void (*yield)(sim_task *task, tandem_need need));
void sim_spawn(tandem_engine *engine, tandem_op *op);
void sim_end_background(sim_task *task, tandem_need need);

/* ---- Commands on their way: network.c ---- */

/* One command or, of a very large batch, all those for one server. */
typedef struct sim_packet {
    sim_event event;
    sim_instance *from;
    sim_task *task; /* NULL once nobody waits for it */
    sim_server *server;
    tandem_builder wire;
    struct sim_carried {
        size_t index; /* in the batch */
        int slot;
        redisReply *reply;
    } *carried;
    size_t count, capacity;
    bool returning;
    char label[120]; /* the verb or the script's name, then the keys or the message */
    struct sim_packet *prev, *next;
} sim_packet;

void sim_send(sim_task *task);

/* After either the packet goes on its way, but nobody waits for it. */
void sim_time_out(sim_packet *packet);
void sim_send_again(sim_packet *packet);

/* Nobody may be waiting for it. */
void sim_drop(sim_packet *packet);

/* ---- The subscription and the heartbeat: bus.c ---- */

typedef struct sim_bus {
    sim_event listener, ping, beat;
    sim_server *server;  /* that it is subscribed on, or NULL */
    uint64_t generation; /* in which it subscribed */
    struct sim_message *inbox;
    bool attached, hangs_up, awaits_pong;
    uint64_t lag_ms; /* of all that arrives */
    bool stalled;    /* what arrives is not read yet */
    bool silent;     /* nothing arrives any more */
    bool barred;     /* it cannot subscribe */
    uint64_t heartbeat_wanted_ms, heartbeat_sent_ms;
    sim_task *trips_wanted, *trips_sent;

    sim_task task;
    tandem_watch watch;
    bool watches;
    uint64_t beat_began_ms;
} sim_bus;

void sim_bus_start(sim_instance *instance);
void sim_bus_destroy(sim_bus *bus);
void sim_publish(fake_redis *redis, tandem_bytes message);
void sim_request_trip(sim_task *task);
void sim_hang_up(sim_bus *bus);
void sim_stall(sim_bus *bus, bool stalled);

/* Reads the first message or pong of a stalled subscription. */
void sim_hear_next(sim_instance *instance);

/* ---- The whole: world.c ---- */

struct sim_instance {
    tandem_engine engine;
    tandem_scope whole, lists; /* the cache, and its one namespace */
    sim_bus bus;
    sim_event tick;
    sim_task *background;

    sim_server *routes[SIM_MAX_SHARDS];
    bool invalidated_on[SIM_MAX_SHARDS];
    uint64_t generation;
    bool lost_invalidations;
    uint64_t misled_until_ms; /* when it learned of the last deposed primary, or TANDEM_NEVER */

    uint64_t paused_until_ms;
    bool isolated; /* every command fails at once */
    size_t index;
    char letter;
};

typedef struct sim_world {
    sim_instance *instances[SIM_INSTANCES];
    bool sharded;
    size_t shard_count, bus_shard;
    sim_server *servers, *primaries[SIM_MAX_SHARDS];
    sim_packet *packets;
    /* Called as a packet sets out, either way. It may hold, delay, time out or drop it. */
    void (*meddle)(sim_packet *packet);
    /* Counts what may excuse a second load of a key: faults and invalidations. */
    uint64_t disturbances;
    uint64_t forgot_ms; /* when Redis last lost a key */
    bool may_forget; /* Redis may lose or refuse a floor or a guard, which then promises nothing */
} sim_world;

extern sim_world world;

/* The library's defaults, with a small L1. */
tandem_settings sim_default_settings(void);

/* Zero `timeline` and set it up first. One shard is a single primary, and more are a Cluster. */
void sim_world_create(const tandem_settings *settings, size_t shard_count);

/* End the calls first. */
void sim_world_destroy(void);

sim_event sim_event_in(sim_instance *instance, void (*run)(sim_event *event));

#endif
