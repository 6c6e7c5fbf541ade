/* The cache that most services write for themselves. See operations.h. */
#include "support/require.h"
#include "support/wait.h"
#include "torture/operations.h"

/* A failure is a miss, or a lost write, and the next command connects again. */
static redisReply *send_command(actor *self, const char *format, ...) {
    if (!self->connection)
        self->connection = redisConnect("127.0.0.1", self->shared->server_ports[0]);
    REQUIRE(self->connection && redisSetTimeout(self->connection, (struct timeval){1, 0}) <= 0);
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(self->connection, format, arguments);
    va_end(arguments);
    if (reply) return reply;
    redisFree(self->connection);
    self->connection = NULL;
    return NULL;
}

void plain_read(actor *self) {
    unsigned key = draw_key(&self->random, SHAPE_PLAIN);
    event *read = actor_begin(self, EVENT_READ, key, 0);
    redisReply *reply = send_command(self, "GET %s", name_text(key));
    if (reply && reply->type == REDIS_REPLY_STRING) {
        actor_end_read(self, read, TANDEM_OK, (tandem_bytes){reply->str, (size_t)reply->len},
                       TANDEM_FROM_REDIS);
    } else {
        event *load = actor_query(self, read, 0);
        sleep_ms(5); /* so that even a short run meets the race dozens of times */
        history_end(load, TANDEM_OK);
        tandem_bytes value = actor_value(self, load);
        freeReplyObject(send_command(self, "SET %s %b", name_text(key), value.data, value.size));
        actor_end_read(self, read, TANDEM_OK, value, TANDEM_FROM_LOADER);
    }
    freeReplyObject(reply);
}

void plain_invalidate(actor *self) {
    unsigned key = draw_key(&self->random, SHAPE_PLAIN);
    event *call = actor_begin(self, EVENT_INVALIDATION, key, 0);
    redisReply *reply = send_command(self, "DEL %s", name_text(key));
    history_end(call, reply && reply->type == REDIS_REPLY_INTEGER ? TANDEM_OK : TANDEM_UNAVAILABLE);
    freeReplyObject(reply);
}
