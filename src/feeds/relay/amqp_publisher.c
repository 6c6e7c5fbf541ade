/* Publishes persistent messages to an exchange, and waits for the broker to confirm them. */
#include "base/error.h"
#include "feeds/relay/amqp_link.h"

#include <stdlib.h>

typedef struct amqp_publisher {
    tandem_publisher publisher;
    tandem_amqp_link link;
} amqp_publisher;

/* Confirmations may come in any order, one by one or for all up to a number. A message that no
 * queue takes is returned first, and then confirmed like any other. */
static tandem_status await_confirmations(tandem_amqp_link *link, bool *confirmed, size_t count) {
    uint64_t first = link->published - count + 1;
    bool is_returned = false;
    for (size_t waiting = 0; waiting < count;) {
        amqp_method_t method;
        tandem_status status = tandem_amqp_next(link, "publishing", &method);
        if (status != TANDEM_OK) return TANDEM_UNAVAILABLE;
        if (method.id == AMQP_BASIC_NACK_METHOD)
            return tandem_fail(TANDEM_UNAVAILABLE, "RabbitMQ: a queue is full or unavailable");
        is_returned |= method.id == AMQP_BASIC_RETURN_METHOD;
        if (method.id != AMQP_BASIC_ACK_METHOD) continue;
        const amqp_basic_ack_t *ack = method.decoded;
        uint64_t index = ack->delivery_tag - first;
        if (index >= count) continue;
        confirmed[index] = true;
        if (ack->multiple) waiting = tandem_max(waiting, index);
        while (waiting < count && confirmed[waiting]) waiting++;
    }
    if (!is_returned) return TANDEM_OK;
    return tandem_fail(TANDEM_MISS,
                       "RabbitMQ has no queue on exchange %s yet: start tandem consume",
                       link->exchange);
}

tandem_status tandem_amqp_publish(tandem_amqp_link *link, const tandem_builder *messages,
                                  size_t count) {
    const amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG,
        .content_type = amqp_cstring_bytes("application/json"),
        .delivery_mode = AMQP_DELIVERY_PERSISTENT};
    tandem_status status = TANDEM_OK;
    if (!link->published) {
        amqp_confirm_select(link->connection, TANDEM_AMQP_CHANNEL);
        status = tandem_amqp_check_call(link, "asking for confirmations");
    }
    for (size_t i = 0; i < count && status == TANDEM_OK; i++, link->published++) {
        amqp_bytes_t body = {messages[i].buffer.size, messages[i].buffer.data};
        int code = amqp_basic_publish(link->connection, TANDEM_AMQP_CHANNEL,
                                      amqp_cstring_bytes(link->exchange), amqp_empty_bytes,
                                      /* mandatory */ true, false, &properties, body);
        status = tandem_amqp_check_code(link, "publishing", code);
    }
    if (status != TANDEM_OK) return status;
    bool *confirmed = calloc(count + 1, sizeof *confirmed);
    status = confirmed ? await_confirmations(link, confirmed, count) : tandem_no_memory();
    free(confirmed);
    amqp_maybe_release_buffers(link->connection);
    return status;
}

static tandem_status publish(tandem_publisher *publisher, const tandem_builder *messages,
                             size_t count) {
    tandem_amqp_link *link = &TANDEM_OWNER(publisher, amqp_publisher, publisher)->link;
    tandem_status status = link->connection ? TANDEM_OK : tandem_amqp_link_open(link);
    if (status != TANDEM_OK) return status;
    tandem_amqp_enter(&link->keeper);
    status = tandem_amqp_publish(link, messages, count);
    tandem_amqp_leave(&link->keeper);
    if (tandem_is_error(status)) tandem_amqp_link_close(link);
    return status;
}

static void close_publisher(tandem_publisher *publisher) {
    amqp_publisher *self = TANDEM_OWNER(publisher, amqp_publisher, publisher);
    tandem_amqp_link_close(&self->link);
    free(self);
}

tandem_status tandem_amqp_publisher_open(tandem_worker *worker, const tandem_broker_url *url,
                                         tandem_publisher **publisher) {
    amqp_publisher *self = malloc(sizeof *self);
    if (!self) return tandem_no_memory();
    self->publisher = (tandem_publisher){publish, close_publisher};
    tandem_status status = tandem_amqp_link_init(&self->link, worker, url);
    if (status == TANDEM_OK)
        *publisher = &self->publisher;
    else
        free(self);
    return status;
}
