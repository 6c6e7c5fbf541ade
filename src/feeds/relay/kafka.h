/* A librdkafka client, set up from a URL, with its log sent to the worker's. */
#ifndef TANDEM_FEEDS_RELAY_KAFKA_H
#define TANDEM_FEEDS_RELAY_KAFKA_H

#include "base/error.h"
#include "feeds/relay/publisher.h"

#include <librdkafka/rdkafka.h>

typedef struct tandem_kafka_setting {
    const char *name, *value;
    bool is_fixed; /* with another value events could be lost, so the user may not give one */
} tandem_kafka_setting;

/* The opaque of the client's callbacks. All but the log's run on the thread that polls. */
typedef struct tandem_kafka {
    tandem_worker *worker;
    rd_kafka_t *client;
    bool is_cut_off;                   /* it has lost all the brokers at some time */
    char failure[TANDEM_MESSAGE_SIZE]; /* the last that it had with one, or empty */
} tandem_kafka;

/* The user's settings over `defaults`, which end with a NULL name. */
tandem_status tandem_kafka_configure(const tandem_broker_url *url,
                                     const tandem_kafka_setting *defaults, rd_kafka_conf_t **conf);

/* Makes `kafka->client` from a copy of `conf`. It does not wait for a broker. */
tandem_status tandem_kafka_start(tandem_kafka *kafka, rd_kafka_type_t type,
                                 const rd_kafka_conf_t *conf);

tandem_status tandem_kafka_check_topic(const char *name);

/* Explains that `doing` failed, with the broker's failure if one is known: TANDEM_UNAVAILABLE. */
tandem_status tandem_kafka_fail(const tandem_kafka *kafka, const char *doing,
                                rd_kafka_resp_err_t error);

#endif
