/* Publishes to a topic's first partition. Kafka keeps order only within one, and a URL must not be
 * purged before its keys are invalidated. */
#include "base/clock.h"
#include "feeds/relay/kafka.h"

#include <stdlib.h>

enum { SLICE_MS = 50 };

/* One request at a time keeps the order through retries. Repeats do no harm, so it needs none of
 * the idempotent producer's rights and fatal errors. */
static const tandem_kafka_setting defaults[] = {
    {"acks", "-1", true},
    {"max.in.flight.requests.per.connection", "1", true},
    {"enable.idempotence", "false", true},
    {"delivery.report.only.error", "false", true},
    {"linger.ms", "0", false},
    {"topic.metadata.refresh.fast.interval.ms", "100", false},
    {"topic.metadata.propagation.max.ms", "2000", false}, /* then a missing topic is named */
    {0}};

typedef struct kafka_publisher {
    tandem_publisher publisher;
    tandem_kafka kafka;
    const char *topic;
    uintptr_t attempt; /* a report from an abandoned one is ignored */
    size_t unreported;
    rd_kafka_resp_err_t error;
} kafka_publisher;

static void take_report(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque) {
    (void)client;
    kafka_publisher *self = TANDEM_OWNER(opaque, kafka_publisher, kafka);
    if ((uintptr_t)message->_private != self->attempt) return;
    self->unreported--;
    if (!self->error) self->error = message->err;
}

static void await_reports(kafka_publisher *self) {
    uint64_t deadline_ms = tandem_now_ms() + TANDEM_BROKER_TIMEOUT_MS;
    while (self->unreported && !self->error) {
        uint64_t now_ms = tandem_now_ms();
        if (self->kafka.worker->is_stopping)
            deadline_ms = tandem_min(deadline_ms, now_ms + TANDEM_BROKER_GRACE_MS);
        if (now_ms >= deadline_ms)
            self->error = RD_KAFKA_RESP_ERR__TIMED_OUT;
        else
            rd_kafka_poll(self->kafka.client, SLICE_MS);
    }
}

static tandem_status publish(tandem_publisher *publisher, const tandem_builder *messages,
                             size_t count) {
    kafka_publisher *self = TANDEM_OWNER(publisher, kafka_publisher, publisher);
    rd_kafka_t *client = self->kafka.client;
    void *attempt = (void *)++self->attempt;
    self->unreported = count;
    self->error = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (size_t i = 0; i < count && !self->error; i++)
        self->error = rd_kafka_producev(
            client, RD_KAFKA_V_TOPIC(self->topic), RD_KAFKA_V_PARTITION(0),
            RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_OPAQUE(attempt),
            RD_KAFKA_V_VALUE(messages[i].buffer.data, messages[i].buffer.size), RD_KAFKA_V_END);
    await_reports(self);
    if (!self->error) {
        *self->kafka.failure = '\0';
        return TANDEM_OK;
    }
    rd_kafka_purge(client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                               RD_KAFKA_PURGE_F_NON_BLOCKING);
    rd_kafka_poll(client, 0);
    return tandem_kafka_fail(&self->kafka, "publishing", self->error);
}

static void close_publisher(tandem_publisher *publisher) {
    kafka_publisher *self = TANDEM_OWNER(publisher, kafka_publisher, publisher);
    /* What is left was reported as failed, so librdkafka need not warn of it. */
    rd_kafka_purge(self->kafka.client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(self->kafka.client, 0);
    rd_kafka_destroy(self->kafka.client);
    free(self);
}

tandem_status tandem_kafka_publisher_open(tandem_worker *worker, const tandem_broker_url *url,
                                          tandem_publisher **publisher) {
    rd_kafka_conf_t *conf;
    tandem_status status = tandem_kafka_check_topic(url->path);
    if (status == TANDEM_OK) status = tandem_kafka_configure(url, defaults, &conf);
    if (status != TANDEM_OK) return status;
    rd_kafka_conf_set_dr_msg_cb(conf, take_report);
    kafka_publisher *self = malloc(sizeof *self);
    if (self)
        *self =
            (kafka_publisher){{publish, close_publisher}, {.worker = worker}, .topic = url->path};
    status = self ? tandem_kafka_start(&self->kafka, RD_KAFKA_PRODUCER, conf) : tandem_no_memory();
    rd_kafka_conf_destroy(conf);
    if (status == TANDEM_OK)
        *publisher = &self->publisher;
    else
        free(self);
    return status;
}
