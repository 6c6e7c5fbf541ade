/* A connection to RabbitMQ, with one channel. Each failure but a bad URL is TANDEM_UNAVAILABLE,
 * since an operator can mend any while the worker waits. */
#ifndef TANDEM_FEEDS_RELAY_AMQP_LINK_H
#define TANDEM_FEEDS_RELAY_AMQP_LINK_H

#include "feeds/relay/amqp_keeper.h"
#include "feeds/relay/publisher.h"

enum { TANDEM_AMQP_CHANNEL = 1 };

typedef struct tandem_amqp_link {
    tandem_worker *worker;
    const tandem_broker_url *url;
    const char *exchange, *ca_file, *cert_file, *key_file;
    int heartbeat_s, prefetch;

    size_t host;                        /* the next to try */
    amqp_connection_state_t connection; /* NULL while it is closed */
    tandem_amqp_keeper keeper;
    uint64_t published; /* on this channel, once it confirms */
    int refusal;        /* the code with which the broker last closed the channel */
    bool is_blocked;    /* the broker has stopped reading from publishers */
} tandem_amqp_link;

/* Checks the URL, which must outlast the link, and the files that it names. */
tandem_status tandem_amqp_link_init(tandem_amqp_link *link, tandem_worker *worker,
                                    const tandem_broker_url *url);

/* Connects to the first host that answers, and makes the exchange if there is none. */
tandem_status tandem_amqp_link_open(tandem_amqp_link *link);
void tandem_amqp_link_close(tandem_amqp_link *link);

/* The rest are called between tandem_amqp_enter() and tandem_amqp_leave(). */

/* TANDEM_OK, or explains why `doing` failed. TANDEM_NOT_FOUND if the broker said so: then, as
 * after any refusal that sets `refusal`, the link has a new channel and can go on. */
tandem_status tandem_amqp_check(tandem_amqp_link *link, const char *doing, amqp_rpc_reply_t reply);
/* The same for the last call that waited for a reply, and for one of rabbitmq-c's statuses. */
tandem_status tandem_amqp_check_call(tandem_amqp_link *link, const char *doing);
tandem_status tandem_amqp_check_code(tandem_amqp_link *link, const char *doing, int code);

/* Reads a frame that is not a delivery. `*method` is zeroed if it holds none. */
tandem_status tandem_amqp_next(tandem_amqp_link *link, const char *doing, amqp_method_t *method);

/* Makes a durable fanout exchange; or with `only_look`, says whether there is one of that name. */
tandem_status tandem_amqp_exchange(tandem_amqp_link *link, const char *name, bool only_look);

/* Publishes to the exchange and awaits confirmation. TANDEM_MISS if no queue is bound to it. */
tandem_status tandem_amqp_publish(tandem_amqp_link *link, const tandem_builder *messages,
                                  size_t count);

#endif
