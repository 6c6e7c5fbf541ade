/* The thread that reads the subscription. It does nothing else, so that no large value and no slow
 * connection delays an announcement or a heartbeat. The monitor makes its connections.
 *
 * Locks: `lock` guards the fields after it, and is not held while messages are applied. */
#ifndef TANDEM_DRIVERS_BUS_H
#define TANDEM_DRIVERS_BUS_H

#include "engine/engine.h"
#include "redis/pool.h"

/* What a round trip through the subscription is for. */
typedef struct tandem_errand {
    uint64_t heartbeat_ms; /* when the newest heartbeat began */
    uint64_t trips;        /* how many trips have been requested */
} tandem_errand;

typedef struct tandem_bus {
    tandem_engine *engine;
    tandem_pool *pool;
    const tandem_bell *trip_bell; /* rung when `trips_made` advances */
    const tandem_bell *loss_bell; /* rung when a session has ended */
    tandem_bell bell;
    pthread_t thread;
    bool started;
    _Atomic uint64_t trips_made;

    pthread_mutex_t lock;
    pthread_cond_t trip_made;
    tandem_connection *connection; /* NULL between sessions */
    tandem_errand wanted;
    bool hangs_up, stops;
} tandem_bus;

/* Set the first four fields, and zero the rest. Stop it afterwards, whatever this returns. */
tandem_status tandem_bus_start(tandem_bus *bus);
void tandem_bus_stop(tandem_bus *bus);

/* Takes a connection that has just subscribed, while there is no other, and begins its session. */
void tandem_bus_attach(tandem_bus *bus, tandem_connection *connection, uint64_t generation,
                       uint64_t heartbeat_ms);

/* The server that it is subscribed to, or NULL. */
tandem_node *tandem_bus_node(tandem_bus *bus);

/* Has the session ended soon. */
void tandem_bus_hang_up(tandem_bus *bus);

/* Has the session confirmed as of `heartbeat_ms`, if a round trip that starts now succeeds. */
void tandem_bus_request_heartbeat(tandem_bus *bus, uint64_t heartbeat_ms);

/* Once `trips_made` reaches the result, a trip begun after this call is over, or the session is. */
uint64_t tandem_bus_request_trip(tandem_bus *bus);

/* Requests one and waits for it. False if that takes redis_timeout. */
bool tandem_bus_make_trip(tandem_bus *bus);

#endif
