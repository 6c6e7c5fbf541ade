/* PostgreSQL through libpq, which never blocks here: every wait is tandem_db_wait()'s. */
#include "feeds/db/driver.h"

#include <libpq-fe.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { BYTEA_OID = 17, STATE_SIZE = 5 };

PGconn *tandem_db_postgres(tandem_db *db) { return db->handle; }

/* `prefixes` holds SQLSTATEs and classes of them, and ends with NULL. */
static bool is_among(const char *state, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (!strncmp(state, *prefixes, strlen(*prefixes))) return true;
    return false;
}

static tandem_status fail_with(tandem_status status, const char *message) {
    return tandem_fail(status, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

tandem_status tandem_db_postgres_fail(tandem_db *db, const PGresult *result) {
    /* Connection, rollback, resources, operator, I/O; read-only, lock timeout, object in use. */
    static const char *const passing[] = {"08",    "40",    "53",    "57", "58",
                                          "25006", "55P03", "55006", NULL};
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message) return fail_with(TANDEM_UNAVAILABLE, PQerrorMessage(db->handle));
    bool may_pass = PQstatus(db->handle) == CONNECTION_BAD ||
                    (is_among(state, passing) && strcmp(state, "08P01") != 0);
    return fail_with(may_pass ? TANDEM_UNAVAILABLE : TANDEM_REFUSED, message);
}

/* libpq gives a failed connection's SQLSTATE only in its verbose text: "FATAL:  28P01: ...". */
static tandem_status fail_to_connect(PGconn *connection) {
    static const char *const lasting[] = {"28", "3D", "42", "22", "0A", NULL};
    const char *message = PQerrorMessage(connection);
    for (const char *at = message; (at = strstr(at, ":  ")); at++) {
        const char *state = at + strlen(":  ");
        if (strspn(state, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == STATE_SIZE &&
            !strncmp(state + STATE_SIZE, ": ", 2))
            return fail_with(is_among(state, lasting) ? TANDEM_REFUSED : TANDEM_UNAVAILABLE,
                             state + STATE_SIZE + 2);
    }
    if (!strncmp(message, "invalid ", strlen("invalid ")))
        return fail_with(TANDEM_INVALID, message);
    bool lasts = PQconnectionNeedsPassword(connection) || strstr(message, "certificate") ||
                 strstr(message, "does not support SSL");
    return fail_with(lasts ? TANDEM_REFUSED : TANDEM_UNAVAILABLE, message);
}

/* libpq's complaints quote the URL, so only the one that quotes a parameter's name is shown. */
static tandem_status check_url(const char *url) {
    char *complaint = NULL;
    PQconninfoOption *parsed = PQconninfoParse(url, &complaint);
    tandem_status status = TANDEM_OK;
    if (!parsed && complaint && strstr(complaint, "invalid URI query parameter") == complaint)
        status = fail_with(TANDEM_INVALID, complaint);
    else if (!parsed)
        status = tandem_fail(TANDEM_INVALID, "the database's URL is not like postgresql://USER:"
                                             "PASSWORD@HOST:PORT/NAME?KEY=VALUE, percent-encoded");
    PQconninfoFree(parsed);
    PQfreemem(complaint);
    return status;
}

static void drop_notice(void *context, const char *message) { (void)context, (void)message; }

static PGconn *start_connecting(const char *url, const tandem_db_options *options) {
    char dead_peer_ms[TANDEM_DECIMAL_SIZE];
    snprintf(dead_peer_ms, sizeof dead_peer_ms, "%d", TANDEM_DB_DEAD_PEER_S * 1000);
    /* The URL overrides what comes before it, and not what follows. */
    const char *const settings[][2] = {{"fallback_application_name", "tandem"},
                                       {"keepalives_idle", "5"},
                                       {"keepalives_interval", "1"},
                                       {"tcp_user_timeout", dead_peer_ms},
                                       {"dbname", url},
                                       {"client_encoding", "UTF8"},
                                       {"replication", options->replication ? "database" : "0"}};
    const char *names[TANDEM_COUNT(settings) + 1] = {0}, *values[TANDEM_COUNT(settings) + 1] = {0};
    for (size_t i = 0; i < TANDEM_COUNT(settings); i++) {
        names[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    return PQconnectStartParams(names, values, true);
}

static tandem_status finish_connecting(tandem_db *db) {
    PGconn *connection = db->handle;
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
    PQsetNoticeProcessor(connection, drop_notice, NULL);
    for (PostgresPollingStatusType step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
         step = PQconnectPoll(connection)) {
        if (PQstatus(connection) == CONNECTION_BAD) return fail_to_connect(connection);
        tandem_status status = tandem_db_wait(&db->patience, PQsocket(connection),
                                              step == PGRES_POLLING_READING ? POLLIN : POLLOUT);
        if (status != TANDEM_OK) return status;
    }
    PQsetErrorVerbosity(connection, PQERRORS_DEFAULT);
    db->socket = PQsocket(connection);
    return PQsetnonblocking(connection, true) ? tandem_db_postgres_fail(db, NULL) : TANDEM_OK;
}

/* Otherwise each statement that timed out waiting for a lock would leave its session behind, until
 * the server had none left. One that is older than 14, or on Windows, refuses. */
static tandem_status have_server_notice_hang_up(tandem_db *db) {
    if (PQserverVersion(db->handle) < 140000) return TANDEM_OK;
    tandem_status status = tandem_db_run(db, "SET client_connection_check_interval = '1s'");
    return status == TANDEM_REFUSED ? TANDEM_OK : status;
}

static tandem_status open_postgres(tandem_db *db, const char *address,
                                   const tandem_db_options *options) {
    char *url;
    if (asprintf(&url, "postgresql://%s", address) < 0) return tandem_no_memory();
    tandem_status status = check_url(url);
    if (status == TANDEM_OK) db->handle = start_connecting(url, options);
    explicit_bzero(url, strlen(url));
    free(url);
    if (status == TANDEM_OK) status = db->handle ? finish_connecting(db) : tandem_no_memory();
    /* Such a database holds any bytes, and would fail a whole result for one that is not UTF-8. */
    if (status == TANDEM_OK &&
        tandem_bytes_equal(tandem_str(PQparameterStatus(db->handle, "server_encoding")),
                           tandem_str("SQL_ASCII")))
        status = tandem_db_run(db, "SET client_encoding = 'SQL_ASCII'");
    if (status == TANDEM_OK && !options->replication) status = have_server_notice_hang_up(db);
    if (status != TANDEM_OK || !options->read_only) return status;
    return tandem_db_run(db, "SET default_transaction_read_only = on");
}

/* The arrays that libpq takes. */
typedef struct parameters {
    char **texts;
    int *sizes, *formats;
    Oid *types;
} parameters;

static tandem_status set_parameter(parameters *all, size_t i, const tandem_db_value *value) {
    if (value->type == TANDEM_DB_NULL) return TANDEM_OK;
    char digits[TANDEM_DECIMAL_SIZE + 1];
    tandem_bytes bytes = value->bytes;
    if (value->type == TANDEM_DB_NUMBER) {
        snprintf(digits, sizeof digits, "%lld", (long long)value->number);
        bytes = tandem_str(digits);
    }
    if (bytes.size > INT_MAX) return tandem_fail(TANDEM_LIMIT, "a value is over 2 GiB");
    all->texts[i] = calloc(bytes.size + 1, 1);
    if (!all->texts[i]) return tandem_no_memory();
    if (bytes.size) memcpy(all->texts[i], bytes.data, bytes.size);
    all->sizes[i] = (int)bytes.size;
    all->formats[i] = value->type == TANDEM_DB_BLOB;
    all->types[i] = value->type == TANDEM_DB_BLOB ? BYTEA_OID : 0;
    if (value->type == TANDEM_DB_BLOB || strlen(all->texts[i]) == bytes.size) return TANDEM_OK;
    return tandem_fail(TANDEM_REFUSED, "PostgreSQL's text cannot hold a NUL");
}

static tandem_status send_with_values(tandem_db *db, const char *sql, const tandem_db_value *values,
                                      size_t count) {
    parameters all = {calloc(count, sizeof(char *)), calloc(count, sizeof(int)),
                      calloc(count, sizeof(int)), calloc(count, sizeof(Oid))};
    tandem_status status =
        all.texts && all.sizes && all.formats && all.types ? TANDEM_OK : tandem_no_memory();
    for (size_t i = 0; i < count && status == TANDEM_OK; i++)
        status = set_parameter(&all, i, &values[i]);
    if (status == TANDEM_OK &&
        !PQsendQueryParams(db->handle, sql, (int)count, all.types, (const char *const *)all.texts,
                           all.sizes, all.formats, 0))
        status = tandem_db_postgres_fail(db, NULL);
    for (size_t i = 0; all.texts && i < count; i++) free(all.texts[i]);
    free(all.texts);
    free(all.sizes);
    free(all.formats);
    free(all.types);
    return status;
}

static tandem_status await_result(tandem_db *db) {
    for (;;) {
        int unsent = PQflush(db->handle);
        if (unsent < 0) return tandem_db_postgres_fail(db, NULL);
        if (!unsent && !PQisBusy(db->handle)) return TANDEM_OK;
        tandem_status status = tandem_db_await(db, unsent ? POLLIN | POLLOUT : POLLIN);
        if (status != TANDEM_OK) return status;
        if (!PQconsumeInput(db->handle)) return tandem_db_postgres_fail(db, NULL);
    }
}

static void copy_cell(const PGresult *result, int row, int column, tandem_db_rows *rows) {
    tandem_bytes cell = {0};
    unsigned char *decoded = NULL;
    if (!PQgetisnull(result, row, column))
        cell = (tandem_bytes){PQgetvalue(result, row, column),
                              (size_t)PQgetlength(result, row, column)};
    if (cell.data && PQftype(result, column) == BYTEA_OID) {
        cell.data = decoded = PQunescapeBytea(cell.data, &cell.size);
        rows->data.failed |= !decoded;
    }
    tandem_db_rows_add(rows, cell);
    PQfreemem(decoded);
}

static tandem_status copy_result(tandem_db *db, PGresult *result, tandem_db_rows *rows) {
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) return tandem_db_postgres_fail(db, result);
    rows->changed = strtoull(PQcmdTuples(result), NULL, 10);
    int count = PQntuples(result), columns = PQnfields(result);
    if (!columns || rows->columns) return TANDEM_OK;
    rows->count = (size_t)count;
    rows->columns = (size_t)columns;
    for (int column = 0; column < columns; column++)
        tandem_db_rows_add(rows, tandem_str(PQfname(result, column)));
    for (int row = 0; row < count; row++)
        for (int column = 0; column < columns; column++) copy_cell(result, row, column, rows);
    return TANDEM_OK;
}

/* Without values it uses the simple protocol, the only one that a replication connection has. A
 * statement that starts a COPY, as START_REPLICATION does, returns once that has begun. */
static tandem_status query_postgres(tandem_db *db, const char *sql, const tandem_db_value *values,
                                    size_t count, tandem_db_rows *rows) {
    tandem_status status = TANDEM_OK;
    if (count)
        status = send_with_values(db, sql, values, count);
    else if (!PQsendQuery(db->handle, sql))
        status = tandem_db_postgres_fail(db, NULL);
    if (status != TANDEM_OK) return status;
    for (bool is_over = false; !is_over;) {
        tandem_status waited = await_result(db);
        if (waited != TANDEM_OK) return waited;
        PGresult *result = PQgetResult(db->handle);
        ExecStatusType kind = PQresultStatus(result);
        is_over =
            !result || kind == PGRES_COPY_BOTH || kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT;
        if (!is_over && status == TANDEM_OK) status = copy_result(db, result, rows);
        PQclear(result);
    }
    return status;
}

tandem_status tandem_db_postgres_notified(tandem_db *db, bool *is_notified) {
    *is_notified = false;
    if (!PQconsumeInput(db->handle)) return tandem_db_postgres_fail(db, NULL);
    for (PGnotify *notice; (notice = PQnotifies(db->handle)); PQfreemem(notice))
        *is_notified = true;
    return TANDEM_OK;
}

static void close_postgres(tandem_db *db) { PQfinish(db->handle); }

const tandem_db_driver tandem_postgres_driver = {open_postgres, query_postgres, close_postgres};
