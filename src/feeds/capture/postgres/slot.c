#include "feeds/capture/postgres/slot.h"

#include "base/clock.h"
#include "base/error.h"

#include <endian.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { BRIEFLY_MS = 2000, STANDBY_POLL_MS = 200, BEAT_MS = 1000, LAST_WAIT_MS = 500 };

#define LSN_FORMAT "%" PRIX32 "/%" PRIX32
#define LSN_HALVES(lsn) (uint32_t)((lsn) >> 32), (uint32_t)(lsn)

static uint64_t parse_lsn(const char *text) {
    char *slash;
    uint64_t high = strtoull(text, &slash, 16);
    return *slash == '/' ? high << 32 | strtoull(slash + 1, NULL, 16) : 0;
}

/* The advisory lock also covers the times when the slot is missing, or not being read. */
static tandem_status try_to_lock(tandem_pg_server *server, tandem_db *db, bool *has_lock) {
    tandem_status status = tandem_pg_ask(
        server, db,
        "SELECT CASE WHEN NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '%s' AND"
        " active) THEN pg_try_advisory_lock(hashtextextended('%s', 0)) END",
        server->slot, server->slot);
    *has_lock = status == TANDEM_OK && tandem_pg_is_true(&server->rows, 0, 0);
    return status;
}

/* A connection that has just been closed keeps the lock for a moment. */
static tandem_status lock_briefly(tandem_pg_server *server, tandem_db *db, bool *has_lock) {
    for (int pause_ms = 1;; pause_ms *= 2) {
        tandem_status status = try_to_lock(server, db, has_lock);
        if (status != TANDEM_OK || *has_lock || pause_ms > BRIEFLY_MS / 2) return status;
        poll(NULL, 0, pause_ms);
    }
}

static tandem_status stopping(void) { return tandem_fail(TANDEM_CANCELLED, "told to stop"); }

static tandem_status stand_by(tandem_pg_slot *self) {
    tandem_worker *worker = self->server->worker;
    for (uint64_t waited_ms = 0; !worker->is_stopping; waited_ms += STANDBY_POLL_MS) {
        bool has_lock;
        tandem_status status = try_to_lock(self->server, self->sender, &has_lock);
        if (status != TANDEM_OK || has_lock) return status;
        tandem_worker_note_source(worker, true);
        self->has_stood_by |= waited_ms > BRIEFLY_MS;
        if (!waited_ms)
            tandem_worker_log(worker, TANDEM_LOG_INFO,
                              "another capture has the slot %s: waiting as a standby",
                              self->server->slot);
        tandem_worker_wait(worker, -1, STANDBY_POLL_MS);
    }
    return stopping();
}

tandem_status tandem_pg_slot_claim(tandem_pg_slot *self, bool is_standby) {
    tandem_status status = tandem_pg_connect_sender(self->server, &self->sender);
    if (status != TANDEM_OK) return status;
    if (is_standby) return stand_by(self);
    bool has_lock;
    status = lock_briefly(self->server, self->sender, &has_lock);
    if (status != TANDEM_OK || has_lock) return status;
    return tandem_fail(TANDEM_UNAVAILABLE, "another capture took the slot %s", self->server->slot);
}

void tandem_pg_slot_close(tandem_pg_slot *self) {
    tandem_db_close(self->sender);
    self->sender = NULL;
    self->is_streaming = false;
}

tandem_status tandem_pg_slot_inspect(tandem_pg_slot *self) {
    tandem_pg_server *server = self->server;
    const tandem_db_rows *rows = &server->rows;
    tandem_status status = tandem_pg_ask(server, self->sender, "IDENTIFY_SYSTEM");
    if (status != TANDEM_OK) return status;
    snprintf(self->history, sizeof self->history, "%s/%s", tandem_pg_text(rows, 0, 0),
             tandem_pg_text(rows, 0, 1));
    /* A server whose log has shrunk was restored from a copy. */
    self->is_spoiled |= parse_lsn(tandem_pg_text(rows, 0, 2)) < self->saved;
    status = tandem_pg_ask(server, server->db,
                           "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name ="
                           " '%s' AND plugin = 'pgoutput' AND wal_status <> 'lost'",
                           server->slot);
    if (status != TANDEM_OK) return status;
    self->saved = parse_lsn(tandem_pg_text(rows, 0, 0));
    self->is_spoiled |= !self->saved;
    return TANDEM_OK;
}

static tandem_status await_answer(tandem_pg_slot *self, const tandem_pg_meanwhile *meanwhile) {
    tandem_worker *worker = self->server->worker;
    PGconn *connection = tandem_db_postgres(self->sender);
    for (uint64_t waits = 0; PQisBusy(connection);) {
        struct pollfd answer = {.fd = PQsocket(connection), .events = POLLIN};
        if (poll(&answer, 1, LAST_WAIT_MS) <= 0) {
            if (worker->is_stopping) return stopping();
            if (++waits == 2)
                tandem_worker_log(worker, TANDEM_LOG_WARNING, "%s", meanwhile->complaint);
            tandem_status status =
                meanwhile->run && waits % 2 == 0 ? meanwhile->run(meanwhile->context) : TANDEM_OK;
            if (status != TANDEM_OK) return status;
        }
        if (PQflush(connection) < 0 || !PQconsumeInput(connection))
            return tandem_db_postgres_fail(self->sender, NULL);
    }
    return TANDEM_OK;
}

/* Runs a statement that may take any time, and gives the slot's new position. */
static tandem_status move(tandem_pg_slot *self, const char *sql,
                          const tandem_pg_meanwhile *meanwhile) {
    PGconn *connection = tandem_db_postgres(self->sender);
    if (!PQsendQuery(connection, sql)) return tandem_db_postgres_fail(self->sender, NULL);
    for (;;) {
        tandem_status status = await_answer(self, meanwhile);
        PGresult *result = status == TANDEM_OK ? PQgetResult(connection) : NULL;
        if (!result) return status;
        if (PQntuples(result) == 1)
            self->saved = parse_lsn(PQgetvalue(result, 0, 0));
        else
            status = tandem_db_postgres_fail(self->sender, result);
        PQclear(result);
        if (status != TANDEM_OK) return status;
    }
}

static tandem_status drop_if_there(tandem_pg_server *server) {
    return tandem_pg_ask(server, server->db,
                         "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
                         "WHERE slot_name = '%s'",
                         server->slot);
}

tandem_status tandem_pg_slot_renew(tandem_pg_slot *self, const tandem_pg_meanwhile *meanwhile) {
    tandem_pg_server *server = self->server;
    tandem_status status = drop_if_there(server);
    if (status != TANDEM_OK) return status;
    status = tandem_pg_ask(server, server->db,
                           "SELECT count(*) < current_setting('max_replication_slots')::int"
                           " FROM pg_replication_slots");
    if (status != TANDEM_OK) return status;
    if (!tandem_pg_is_true(&server->rows, 0, 0))
        return tandem_fail(TANDEM_REFUSED, "PostgreSQL has no free replication slot. Drop one, or "
                                           "raise max_replication_slots and restart it");
    char sql[TANDEM_MESSAGE_SIZE];
    snprintf(sql, sizeof sql,
             "SELECT lsn FROM pg_create_logical_replication_slot('%s', 'pgoutput')", server->slot);
    status = move(self, sql, meanwhile);
    if (status == TANDEM_OK) self->is_spoiled = false;
    return status;
}

tandem_status tandem_pg_slot_advance(tandem_pg_slot *self, uint64_t position) {
    if (position <= self->saved) return TANDEM_OK;
    char sql[TANDEM_MESSAGE_SIZE];
    snprintf(sql, sizeof sql,
             "SELECT end_lsn FROM pg_replication_slot_advance('%s', '" LSN_FORMAT "')",
             self->server->slot, LSN_HALVES(position));
    return move(self, sql, &(tandem_pg_meanwhile){.complaint = "the slot is slow to advance"});
}

/* The server would meet the same obstacle at the same place in its log each time. */
static tandem_status spoil(tandem_pg_slot *self) {
    self->is_spoiled = true;
    return TANDEM_UNAVAILABLE;
}

tandem_status tandem_pg_slot_start(tandem_pg_slot *self, uint64_t position) {
    tandem_pg_server *server = self->server;
    self->received = self->asked_ms = 0;
    tandem_status status = tandem_pg_ask(server, self->sender,
                                         "START_REPLICATION SLOT %s LOGICAL " LSN_FORMAT
                                         " (proto_version '1', publication_names '%s')",
                                         server->slot, LSN_HALVES(position), server->publication);
    self->is_streaming = status == TANDEM_OK;
    return status == TANDEM_REFUSED ? spoil(self) : status;
}

static tandem_status explain_end(tandem_pg_slot *self) {
    static const char missing_file[] = "58P01";
    PGconn *connection = tandem_db_postgres(self->sender);
    PGresult *result = PQisBusy(connection) ? NULL : PQgetResult(connection);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    tandem_status status = tandem_fail(TANDEM_UNAVAILABLE, "PostgreSQL ended the replication");
    if (state && (tandem_db_postgres_fail(self->sender, result) == TANDEM_REFUSED ||
                  !strcmp(state, missing_file)))
        status = spoil(self);
    PQclear(result);
    return status;
}

/* A server is also silent while it decodes a vast transaction, so each try gives it longer. */
static tandem_status check_silence(tandem_pg_slot *self) {
    uint64_t limit_ms = self->server->silence_ms << tandem_min(self->silences, 8);
    if (!self->asked_ms || tandem_now_ms() - self->asked_ms < limit_ms) return TANDEM_OK;
    self->silences++;
    return tandem_fail(TANDEM_UNAVAILABLE, "PostgreSQL has been silent for %" PRIu64 " ms",
                       limit_ms);
}

tandem_status tandem_pg_slot_receive(tandem_pg_slot *self, uint64_t timeout_ms,
                                     tandem_bytes *message) {
    PGconn *connection = tandem_db_postgres(self->sender);
    *message = (tandem_bytes){0};
    char *data = NULL;
    int size = PQgetCopyData(connection, &data, true);
    /* TLS may hold bytes that poll() does not show, so it reads before it waits. */
    for (int tries = 0; !size && tries < 2; tries++) {
        if (tries && !tandem_worker_wait(self->server->worker, PQsocket(connection), timeout_ms))
            return check_silence(self);
        if (!PQconsumeInput(connection)) return tandem_db_postgres_fail(self->sender, NULL);
        size = PQgetCopyData(connection, &data, true);
    }
    if (size < 0) return explain_end(self);
    self->asked_ms = 0;
    *message = (tandem_bytes){data, (size_t)size};
    return TANDEM_OK;
}

/* With no flush position, a server that is shutting down waits only until all has been received. */
static bool queue_report(tandem_pg_slot *self, uint64_t flushed, bool wants_reply) {
    const uint64_t fields[4] = {htobe64(self->received), htobe64(flushed)};
    char report[1 + sizeof fields + 1] = {'r'};
    memcpy(report + 1, fields, sizeof fields);
    report[sizeof report - 1] = (char)wants_reply;
    return PQputCopyData(tandem_db_postgres(self->sender), report, sizeof report) > 0;
}

static tandem_status report(tandem_pg_slot *self, uint64_t flushed, bool wants_reply) {
    if ((flushed && !queue_report(self, flushed, false)) || !queue_report(self, 0, wants_reply) ||
        PQflush(tandem_db_postgres(self->sender)) < 0)
        return tandem_db_postgres_fail(self->sender, NULL);
    return TANDEM_OK;
}

tandem_status tandem_pg_slot_confirm(tandem_pg_slot *self, uint64_t position) {
    if (position <= self->saved) return TANDEM_OK;
    self->silences = 0;
    tandem_status status =
        tandem_pg_ask(self->server, self->server->db,
                      "SELECT strpos(names, '*') > 0 OR strpos(names, lower(nullif(current_setting("
                      "'application_name'), ''))) > 0 FROM "
                      "lower(current_setting('synchronous_standby_names')) names");
    if (status != TANDEM_OK || tandem_pg_is_true(&self->server->rows, 0, 0)) return status;
    status = report(self, position, false);
    if (status == TANDEM_OK) self->saved = position;
    return status;
}

tandem_status tandem_pg_slot_beat(tandem_pg_slot *self, bool is_urgent) {
    uint64_t now_ms = tandem_now_ms();
    if (now_ms < self->beat_ms) return is_urgent ? report(self, 0, false) : TANDEM_OK;
    self->beat_ms = now_ms + tandem_min(BEAT_MS, 1 + self->server->silence_ms / 4);
    if (!self->asked_ms) self->asked_ms = now_ms;
    return report(self, 0, true);
}

tandem_status tandem_pg_slot_drop(tandem_pg_server *server) {
    bool has_lock;
    tandem_status status = lock_briefly(server, server->db, &has_lock);
    if (status != TANDEM_OK) return status;
    if (has_lock) return drop_if_there(server);
    return tandem_fail(TANDEM_REFUSED, "a capture is using the slot %s: stop it first",
                       server->slot);
}
