/* Follows a slot: its messages go through the gate and the rules to the courier. */
#include "feeds/capture/postgres.h"

#include "base/clock.h"
#include "feeds/capture/postgres/gate.h"
#include "feeds/capture/postgres/relation.h"
#include "feeds/capture/postgres/watch.h"
#include "feeds/capture/route.h"
#include "feeds/rules/check.h"

#include <libpq-fe.h>
#include <sys/socket.h>

enum {
    LONGEST_READ_MS = 50,
    SAVE_MS = 1000,
    SAVE_BY_SQL_MS = 10000 /* it costs a new connection, which decodes some of the log again */
};

/* What the courier keeps for a mark. */
typedef struct progress {
    uint64_t position, generation;
} progress;

typedef struct follower {
    tandem_stream stream;
    tandem_pg_server server;
    tandem_pg_slot slot;
    tandem_pg_watch watch;
    tandem_pg_gate gate;
    tandem_pg_relation *relations;
    bool has_followed;

    uint64_t position; /* the courier has had every transaction that committed before it */
    progress marked;
    uint64_t acknowledged, save_by_sql_ms;

    enum { BETWEEN, BEGUN, VISIBLE, HIDDEN } phase; /* of the transaction being read */
    uint32_t xid;
    int64_t committed_us;
} follower;

static follower *follower_of(tandem_stream *stream) {
    return TANDEM_OWNER(stream, follower, stream);
}

static tandem_status malformed(follower *self) {
    self->slot.is_spoiled = true;
    return tandem_fail(TANDEM_UNAVAILABLE, "PostgreSQL sent a change that cannot be read");
}

/* A partition's change is one of each covered table above it. The catalog may be ahead of the log,
 * or behind it: for a table that it does not have, the log's name stands. */
static tandem_status route(follower *self, uint32_t relation, const tandem_pg_message *message) {
    tandem_change change;
    if (!tandem_pg_relations_read(self->relations, relation, message, &change))
        return malformed(self);
    size_t count, i = 0;
    const tandem_pg_member *members =
        tandem_pg_publication_find(&self->watch.publication, relation, &count);
    tandem_status status;
    do {
        if (count) {
            change.schema = tandem_str(members[i].schema);
            change.table = tandem_str(members[i].table);
        }
        status = tandem_route_change(&self->stream, self->server.config->rules, &change,
                                     self->committed_us);
    } while (status == TANDEM_OK && ++i < count);
    return status;
}

static tandem_status take_change(follower *self, tandem_pg_message *message) {
    if (self->phase == BETWEEN) return malformed(self);
    tandem_status status = TANDEM_OK;
    if (self->phase == BEGUN) {
        bool is_visible;
        status = tandem_pg_gate_pass(&self->gate, self->xid, &is_visible);
        self->phase = is_visible ? VISIBLE : HIDDEN;
    }
    if (self->phase == HIDDEN) return status;
    if (message->kind != TANDEM_PG_TRUNCATE) return route(self, message->relation, message);
    for (size_t i = 0; i < message->items.count && status == TANDEM_OK; i++)
        status = route(self, tandem_pg_take_relation(&message->items), message);
    return status;
}

/* A keepalive can be behind, while the server rereads its log up to where it was asked to start. */
static void reach(follower *self, uint64_t position) {
    if (self->phase == BETWEEN && !self->gate.hidden.count)
        self->position = tandem_max(self->position, position);
}

static tandem_status take_message(follower *self, tandem_bytes bytes) {
    tandem_pg_message message;
    if (!tandem_pg_decode(bytes, &message)) return malformed(self);
    switch (message.kind) {
    case TANDEM_PG_KEEPALIVE:
        self->slot.received = message.lsn;
        reach(self, message.lsn);
        return tandem_pg_slot_beat(&self->slot, message.wants_reply);
    case TANDEM_PG_BEGIN:
        self->phase = BEGUN;
        self->xid = message.xid;
        self->committed_us = (int64_t)(message.committed_us + TANDEM_PG_EPOCH_US -
                                       (uint64_t)self->server.clock_lead_us);
        return TANDEM_OK;
    case TANDEM_PG_COMMIT:
        self->phase = BETWEEN;
        reach(self, message.lsn);
        return TANDEM_OK;
    case TANDEM_PG_RELATION:
        return tandem_pg_relations_learn(&self->relations, &self->server, &message);
    case TANDEM_PG_TYPE:
    case TANDEM_PG_ORIGIN:
        return TANDEM_OK;
    default:
        return take_change(self, &message);
    }
}

static tandem_status start(follower *self) {
    self->phase = BETWEEN;
    tandem_pg_relations_free(&self->relations);
    return tandem_pg_slot_start(&self->slot, self->position);
}

/* A connection can stream only once, and a slot that is being read cannot be advanced by SQL. */
static tandem_status reclaim_and_save(follower *self) {
    tandem_pg_slot_close(&self->slot);
    tandem_status status = tandem_pg_slot_claim(&self->slot, false);
    if (status == TANDEM_OK) status = tandem_pg_slot_advance(&self->slot, self->acknowledged);
    self->save_by_sql_ms = tandem_now_ms() + SAVE_BY_SQL_MS;
    return status;
}

static bool must_save_by_sql(const follower *self) {
    return self->acknowledged > self->slot.saved && self->phase == BETWEEN &&
           !self->gate.hidden.count && tandem_now_ms() >= self->save_by_sql_ms;
}

static tandem_status mark(follower *self) {
    progress now = {self->position, self->watch.generation};
    if (now.position == self->marked.position && now.generation == self->marked.generation)
        return TANDEM_OK;
    self->marked = now;
    return tandem_courier_mark(self->stream.courier, (tandem_bytes){&now, sizeof now});
}

static tandem_status do_chores(follower *self) {
    uint64_t now_ms = tandem_now_ms();
    tandem_status status = tandem_pg_slot_beat(&self->slot, false);
    if (status == TANDEM_OK && now_ms >= self->watch.due_ms)
        status = tandem_pg_watch_look(&self->watch);
    bool has_appeared = false;
    if (status == TANDEM_OK && now_ms >= tandem_pg_gate_due_ms(&self->gate))
        status = tandem_pg_gate_recheck(&self->gate, &has_appeared);
    if (status != TANDEM_OK || !(has_appeared || must_save_by_sql(self))) return status;
    status = reclaim_and_save(self);
    return status == TANDEM_OK ? start(self) : status;
}

static uint64_t time_to_chores(const follower *self) {
    if (tandem_courier_due_ms(self->stream.courier) == 0) return 0;
    uint64_t due_ms = tandem_min(self->watch.due_ms, tandem_pg_gate_due_ms(&self->gate));
    due_ms = tandem_min(due_ms, self->slot.beat_ms);
    return (uint64_t)tandem_poll_timeout(due_ms, tandem_now_ms());
}

static tandem_status read_some(follower *self, uint64_t timeout_ms) {
    tandem_status status = do_chores(self);
    timeout_ms = tandem_min(timeout_ms, time_to_chores(self));
    for (uint64_t end_ms = 0; status == TANDEM_OK; timeout_ms = 0) {
        tandem_bytes message;
        status = tandem_pg_slot_receive(&self->slot, timeout_ms, &message);
        if (!message.data) break;
        status = take_message(self, message);
        PQfreemem((void *)message.data);
        uint64_t now_ms = tandem_now_ms();
        if (!end_ms) end_ms = now_ms + LONGEST_READ_MS;
        if (now_ms >= end_ms || must_save_by_sql(self)) break;
    }
    return status == TANDEM_OK ? mark(self) : status;
}

static bool is_starting(const follower *self) {
    return !self->has_followed && !self->slot.has_stood_by;
}

/* What is refused at the start ends the run. Later it is retried, as others rely on the capture. */
static tandem_status persist(const follower *self, tandem_status status) {
    return status == TANDEM_REFUSED && !is_starting(self) ? TANDEM_UNAVAILABLE : status;
}

static tandem_status read_log(tandem_stream *stream, uint64_t timeout_ms) {
    return persist(follower_of(stream), read_some(follower_of(stream), timeout_ms));
}

static tandem_status save(tandem_stream *stream, tandem_bytes bytes) {
    follower *self = follower_of(stream);
    progress done;
    memcpy(&done, bytes.data, sizeof done);
    self->acknowledged = done.position;
    tandem_status status = tandem_pg_watch_save(&self->watch, done.generation);
    if (status == TANDEM_OK && self->slot.is_streaming)
        status = tandem_pg_slot_confirm(&self->slot, done.position);
    return persist(self, status);
}

/* The courier is stuck. A server that shuts down first ends its ordinary sessions, and then waits
 * for its log to be read. */
static void idle(tandem_stream *stream) {
    follower *self = follower_of(stream);
    if (!self->slot.is_streaming) return;
    bool is_notified;
    if (tandem_db_postgres_notified(self->server.db, &is_notified) != TANDEM_OK ||
        tandem_pg_slot_beat(&self->slot, false) != TANDEM_OK)
        shutdown(tandem_db_socket(self->slot.sender), SHUT_RDWR);
}

static tandem_status connect_to_slot(tandem_stream *stream) {
    follower *self = follower_of(stream);
    const tandem_capture_config *config = self->server.config;
    tandem_status status = tandem_pg_connect(&self->server);
    if (status == TANDEM_OK) status = tandem_pg_check(&self->server);
    if (status == TANDEM_OK && is_starting(self))
        status = tandem_rules_check_for(stream->worker, config->rules, config->db_url);
    if (status == TANDEM_OK) status = tandem_pg_slot_claim(&self->slot, true);
    if (status == TANDEM_OK) status = tandem_pg_watch_open(&self->watch, is_starting(self));
    if (status != TANDEM_OK) return persist(self, status);
    self->position = self->slot.saved;
    status = start(self);
    if (status != TANDEM_OK) return status;
    self->has_followed = true;
    tandem_worker_log(stream->worker, TANDEM_LOG_INFO, "following the slot %s", self->server.slot);
    return mark(self);
}

static void disconnect(tandem_stream *stream) {
    follower *self = follower_of(stream);
    if (stream->worker->is_stopping && self->acknowledged > self->slot.saved)
        reclaim_and_save(self);
    tandem_pg_slot_close(&self->slot);
    tandem_pg_relations_free(&self->relations);
    tandem_pg_gate_clear(&self->gate);
    tandem_pg_watch_close(&self->watch);
    tandem_pg_disconnect(&self->server);
    self->marked = (progress){0};
    self->acknowledged = 0;
}

tandem_status tandem_capture_postgres(tandem_worker *worker, const tandem_capture_config *config) {
    static const tandem_stream_type type = {.connect = connect_to_slot,
                                            .read = read_log,
                                            .save = save,
                                            .idle = idle,
                                            .disconnect = disconnect,
                                            .save_every_ms = SAVE_MS};
    follower self = {
        .stream = {.type = &type, .worker = worker},
        .server = {.config = config, .worker = worker},
        .slot = {.server = &self.server},
        .watch = {.stream = &self.stream, .slot = &self.slot, .publication.server = &self.server},
        .gate = {.stream = &self.stream, .slot = &self.slot}};
    return tandem_stream_run(&self.stream);
}

tandem_status tandem_capture_postgres_drop(const tandem_capture_config *config) {
    tandem_pg_server server = {.config = config};
    tandem_status status = tandem_pg_connect(&server);
    if (status == TANDEM_OK) status = tandem_pg_slot_drop(&server);
    if (status == TANDEM_OK)
        status =
            tandem_pg_ask(&server, server.db, "DROP PUBLICATION IF EXISTS %s", server.publication);
    tandem_pg_disconnect(&server);
    return status;
}
