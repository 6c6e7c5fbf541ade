/* Hands messages to one kind of broker. */
#ifndef TANDEM_FEEDS_RELAY_PUBLISHER_H
#define TANDEM_FEEDS_RELAY_PUBLISHER_H

#include "feeds/core/worker.h"
#include "feeds/relay/url.h"

/* The longest wait for a broker; and the longest once the worker has been told to stop. */
enum { TANDEM_BROKER_TIMEOUT_MS = 5000, TANDEM_BROKER_GRACE_MS = 500 };

typedef struct tandem_publisher tandem_publisher;
struct tandem_publisher {
    /* TANDEM_OK once the broker has them all, durably and in this order. */
    tandem_status (*publish)(tandem_publisher *publisher, const tandem_builder *messages,
                             size_t count);
    void (*close)(tandem_publisher *publisher);
};

/* `url` must outlast the publisher. */
tandem_status tandem_kafka_publisher_open(tandem_worker *worker, const tandem_broker_url *url,
                                          tandem_publisher **publisher);
tandem_status tandem_amqp_publisher_open(tandem_worker *worker, const tandem_broker_url *url,
                                         tandem_publisher **publisher);

#endif
