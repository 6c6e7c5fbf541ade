/* Runs a worker on a broker's messages, whatever is in them. A message is acknowledged to the
 * broker only once the courier has had all acknowledged that was added for it. */
#ifndef TANDEM_FEEDS_RELAY_READER_H
#define TANDEM_FEEDS_RELAY_READER_H

#include "feeds/core/stream.h"

typedef struct tandem_broker_message {
    tandem_bytes body;  /* `data` is NULL for one of Kafka's tombstones */
    const char *origin; /* for the log, such as "topic shop, partition 0, offset 17" */
    tandem_bytes key;   /* Kafka's, or empty */
} tandem_broker_message;

/* Each function adds to `stream->courier`, makes no marks, and returns as those of a stream do. */
typedef struct tandem_reader {
    tandem_status (*take)(void *context, tandem_stream *stream,
                          const tandem_broker_message *message);
    /* Messages were lost, for the reason `why`: anything may have changed. */
    tandem_status (*lose)(void *context, tandem_stream *stream, const char *why);
    void *context;
} tandem_reader;

/* Each returns as tandem_stream_run() does, or TANDEM_INVALID for a bad URL or group. The URLs are
 * in docs/relay.md: kafka://HOST:PORT,.../TOPIC,...?SETTING=VALUE, and amqp:// or amqps://. */
tandem_status tandem_kafka_read(tandem_worker *worker, const char *url, const char *group,
                                const tandem_reader *reader);
tandem_status tandem_amqp_read(tandem_worker *worker, const char *url, const char *group,
                               const tandem_reader *reader);

#endif
