/* A thread that does two things for an AMQP connection which rabbitmq-c does not. It sends
 * heartbeats while the owner is busy elsewhere, as through an outage of Redis. And it breaks the
 * connection when a call takes too long, as a write does to a broker that is short of memory.
 *
 * Locks: `mutex` guards the connection. The owner holds it from enter to leave. */
#ifndef TANDEM_FEEDS_RELAY_AMQP_KEEPER_H
#define TANDEM_FEEDS_RELAY_AMQP_KEEPER_H

#include "feeds/core/worker.h"

#include <amqp.h>
#include <pthread.h>

typedef struct tandem_amqp_keeper {
    tandem_worker *worker;
    amqp_connection_state_t connection;
    int socket; /* a duplicate, since rabbitmq-c closes its own after an error */
    int end_event;
    pthread_t thread;
    pthread_mutex_t mutex;
    _Atomic uint64_t entered_ms; /* 0 while the owner is outside */
    atomic_bool has_timed_out;
} tandem_amqp_keeper;

/* Once the connection's socket is open. Stop it before the connection is destroyed. */
tandem_status tandem_amqp_keeper_start(tandem_amqp_keeper *keeper, tandem_worker *worker,
                                       amqp_connection_state_t connection);
void tandem_amqp_keeper_stop(tandem_amqp_keeper *keeper);

/* Around calls to rabbitmq-c, which together get TANDEM_BROKER_TIMEOUT_MS. */
void tandem_amqp_enter(tandem_amqp_keeper *keeper);
void tandem_amqp_leave(tandem_amqp_keeper *keeper);

#endif
