/* Reads a group's queue, which is named EXCHANGE.GROUP. A mark is a delivery tag.
 *
 * An exchange with the queue's name routes nothing. It outlasts the queue, and so tells a new group
 * from one whose queue was deleted with whatever it held. */
#include "base/clock.h"
#include "base/error.h"
#include "feeds/relay/amqp_link.h"
#include "feeds/relay/message.h"
#include "feeds/relay/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

enum { SLICE_MS = 50, SAVE_EVERY_MS = 20, LONGEST_QUEUE = 255 };

typedef struct amqp_stream {
    tandem_stream stream;
    tandem_amqp_link link;
    const tandem_reader *reader;
    char queue[LONGEST_QUEUE + 1];
    char origin[sizeof "queue " + LONGEST_QUEUE];
    const char *loss; /* why the queue lacks events, until that is acknowledged; or NULL */
} amqp_stream;

static amqp_table_entry_t argument(const char *name, amqp_field_value_t value) {
    return (amqp_table_entry_t){amqp_cstring_bytes(name), value};
}

/* It is replicated; one consumer at a time reads it, which keeps the order; and no message is
 * dropped for having been delivered too often, as RabbitMQ 4 would do after 20 times. */
static tandem_status declare_queue(amqp_stream *self, bool only_look) {
    amqp_table_entry_t arguments[] = {
        argument("x-queue-type", (amqp_field_value_t){AMQP_FIELD_KIND_UTF8,
                                                      {.bytes = amqp_cstring_bytes("quorum")}}),
        argument("x-single-active-consumer",
                 (amqp_field_value_t){AMQP_FIELD_KIND_BOOLEAN, {.boolean = true}}),
        argument("x-delivery-limit",
                 (amqp_field_value_t){AMQP_FIELD_KIND_I32, {.i32 = INT32_MAX}})};
    amqp_queue_declare(self->link.connection, TANDEM_AMQP_CHANNEL, amqp_cstring_bytes(self->queue),
                       only_look, /* durable */ true, false, false,
                       (amqp_table_t){TANDEM_COUNT(arguments), arguments});
    return tandem_amqp_check_call(&self->link, "declaring the queue");
}

/* While no queue at all is bound, publishers keep their events, so the first group misses none. */
static tandem_status find_loss(amqp_stream *self) {
    tandem_status status = tandem_amqp_exchange(&self->link, self->queue, true);
    if (status == TANDEM_OK) self->loss = "the group's queue was deleted";
    if (status != TANDEM_NOT_FOUND) return status;
    tandem_builder empty = {
        .buffer = {.data = (char *)tandem_empty_message, .size = strlen(tandem_empty_message)}};
    self->link.refusal = 0;
    status = tandem_amqp_publish(&self->link, &empty, 1);
    if (status == TANDEM_MISS) return TANDEM_OK;
    if (status != TANDEM_OK && self->link.refusal != AMQP_ACCESS_REFUSED) return status;
    self->loss = "the group is new, and others may have had events that it has not";
    return TANDEM_OK;
}

/* TANDEM_NOT_FOUND if there is no queue. */
static tandem_status look(amqp_stream *self) {
    tandem_status status = declare_queue(self, true);
    if (status != TANDEM_NOT_FOUND) return status;
    status = find_loss(self);
    return status == TANDEM_OK ? TANDEM_NOT_FOUND : status;
}

static tandem_status create(amqp_stream *self) {
    tandem_status status = tandem_amqp_exchange(&self->link, self->queue, false);
    return status == TANDEM_OK ? declare_queue(self, false) : status;
}

static tandem_status subscribe(amqp_stream *self) {
    tandem_amqp_link *link = &self->link;
    amqp_bytes_t queue = amqp_cstring_bytes(self->queue);
    amqp_queue_bind(link->connection, TANDEM_AMQP_CHANNEL, queue,
                    amqp_cstring_bytes(link->exchange), amqp_empty_bytes, amqp_empty_table);
    tandem_status status = tandem_amqp_check_call(link, "binding the queue");
    if (status != TANDEM_OK) return status;
    amqp_basic_qos(link->connection, TANDEM_AMQP_CHANNEL, 0, (uint16_t)link->prefetch, false);
    status = tandem_amqp_check_call(link, "setting the prefetch");
    if (status != TANDEM_OK) return status;
    amqp_basic_consume(link->connection, TANDEM_AMQP_CHANNEL, queue, amqp_empty_bytes, false,
                       /* no_ack */ false, false, amqp_empty_table);
    return tandem_amqp_check_call(link, "consuming");
}

static tandem_status talk(amqp_stream *self, tandem_status (*step)(amqp_stream *self)) {
    tandem_amqp_enter(&self->link.keeper);
    tandem_status status = step(self);
    tandem_amqp_leave(&self->link.keeper);
    return status;
}

static tandem_status make_up_for_loss(amqp_stream *self) {
    if (!self->loss) return TANDEM_OK;
    tandem_status status = self->reader->lose(self->reader->context, &self->stream, self->loss);
    return status == TANDEM_OK ? tandem_courier_flush(self->stream.courier) : status;
}

/* A loss is made up for before the queue is made, which ends all trace of it; and again once the
 * queue is bound, for what was published in between. */
static tandem_status connect_stream(tandem_stream *stream) {
    amqp_stream *self = TANDEM_OWNER(stream, amqp_stream, stream);
    tandem_status status = tandem_amqp_link_open(&self->link);
    if (status == TANDEM_OK) status = talk(self, look);
    if (status == TANDEM_NOT_FOUND) {
        status = make_up_for_loss(self);
        if (status == TANDEM_OK) status = talk(self, create);
    }
    if (status == TANDEM_OK) status = talk(self, subscribe);
    if (status == TANDEM_OK) status = make_up_for_loss(self);
    if (status != TANDEM_OK) return status == TANDEM_NOT_FOUND ? TANDEM_UNAVAILABLE : status;
    self->loss = NULL;
    tandem_worker_log(stream->worker, TANDEM_LOG_INFO, "reading %s", self->origin);
    return TANDEM_OK;
}

/* TANDEM_MISS if no message has come. */
static tandem_status receive(tandem_amqp_link *link, uint64_t wait_ms, amqp_envelope_t *envelope) {
    amqp_maybe_release_buffers(link->connection);
    /* With no time at all, rabbitmq-c would not look at the socket. */
    struct timeval timeout = {.tv_usec = (suseconds_t)wait_ms * 1000 + 1};
    amqp_rpc_reply_t reply = amqp_consume_message(link->connection, envelope, &timeout, 0);
    int code = reply.reply_type == AMQP_RESPONSE_LIBRARY_EXCEPTION ? reply.library_error : 0;
    if (code == AMQP_STATUS_TIMEOUT) return TANDEM_MISS;
    if (code != AMQP_STATUS_UNEXPECTED_STATE) return tandem_amqp_check(link, "consuming", reply);
    amqp_method_t method;
    tandem_status status = tandem_amqp_next(link, "consuming", &method);
    if (method.id == AMQP_BASIC_CANCEL_METHOD)
        return tandem_fail(TANDEM_UNAVAILABLE, "RabbitMQ: the queue is deleted or unavailable");
    return status == TANDEM_OK ? TANDEM_MISS : status;
}

static tandem_status take(amqp_stream *self, const amqp_envelope_t *envelope) {
    amqp_bytes_t body = envelope->message.body;
    tandem_broker_message message = {.body = {body.len ? body.bytes : "", body.len},
                                     .origin = self->origin};
    tandem_status status = self->reader->take(self->reader->context, &self->stream, &message);
    if (status != TANDEM_OK) return status;
    return tandem_courier_mark(self->stream.courier, (tandem_bytes){&envelope->delivery_tag,
                                                                    sizeof envelope->delivery_tag});
}

static tandem_status read_messages(tandem_stream *stream, uint64_t timeout_ms) {
    amqp_stream *self = TANDEM_OWNER(stream, amqp_stream, stream);
    uint64_t end_ms = tandem_now_ms() + SLICE_MS;
    uint64_t wait_ms = tandem_min(timeout_ms, SLICE_MS);
    tandem_status status = TANDEM_OK;
    for (; status == TANDEM_OK && tandem_now_ms() < end_ms; wait_ms = 0) {
        amqp_envelope_t envelope;
        tandem_amqp_enter(&self->link.keeper);
        status = receive(&self->link, wait_ms, &envelope);
        tandem_amqp_leave(&self->link.keeper);
        if (status != TANDEM_OK) return status == TANDEM_MISS ? TANDEM_OK : TANDEM_UNAVAILABLE;
        status = take(self, &envelope);
        amqp_destroy_envelope(&envelope);
    }
    return status;
}

static tandem_status save(tandem_stream *stream, tandem_bytes position) {
    tandem_amqp_link *link = &TANDEM_OWNER(stream, amqp_stream, stream)->link;
    tandem_amqp_enter(&link->keeper);
    int code = amqp_basic_ack(link->connection, TANDEM_AMQP_CHANNEL,
                              tandem_word_at(position.data, sizeof(uint64_t)), /* multiple */ true);
    tandem_amqp_leave(&link->keeper);
    return tandem_amqp_check_code(link, "acknowledging", code);
}

static void disconnect_stream(tandem_stream *stream) {
    tandem_amqp_link_close(&TANDEM_OWNER(stream, amqp_stream, stream)->link);
}

static tandem_status name_queue(amqp_stream *self, const char *group) {
    if (!group || !*group)
        return tandem_fail(TANDEM_INVALID, "reading from RabbitMQ needs a group");
    if (snprintf(self->queue, sizeof self->queue, "%s.%s", self->link.exchange, group) >
        LONGEST_QUEUE)
        return tandem_fail(TANDEM_INVALID, "the queue's name, EXCHANGE.GROUP, is over %d bytes",
                           LONGEST_QUEUE);
    snprintf(self->origin, sizeof self->origin, "queue %s", self->queue);
    return TANDEM_OK;
}

tandem_status tandem_amqp_read(tandem_worker *worker, const char *url, const char *group,
                               const tandem_reader *reader) {
    static const tandem_stream_type type = {.connect = connect_stream,
                                            .read = read_messages,
                                            .save = save,
                                            .disconnect = disconnect_stream,
                                            .save_every_ms = SAVE_EVERY_MS};
    amqp_stream self = {.stream = {.type = &type, .worker = worker}, .reader = reader};
    tandem_broker_url *parsed;
    tandem_status status = tandem_broker_url_parse(url, &parsed);
    if (status == TANDEM_OK) status = tandem_amqp_link_init(&self.link, worker, parsed);
    if (status == TANDEM_OK) status = name_queue(&self, group);
    if (status == TANDEM_OK) status = tandem_stream_run(&self.stream);
    free(parsed);
    return status;
}
