#include "feeds/capture/postgres/server.h"

#include "base/error.h"
#include "base/hash.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>

enum { OLDEST_VERSION = 140000, LONGEST_SILENCE_MS = 30000, PLAIN_NAME_SIZE = 36 };

#define STARTED_US "(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::int8"

/* Whatever the role or the database has set. Values are printed as docs/rules.md spells them, and
 * the capture's own commits do not wait for a standby. A database with no encoding may hold bytes
 * that are not UTF-8, and would refuse to send them as that. */
static const char pinned_settings[] =
    "SET search_path = pg_catalog, pg_temp; SET DateStyle = ISO; SET bytea_output = hex;"
    "SET extra_float_digits = 3; SET synchronous_commit = local; SET statement_timeout = 0;"
    "SET idle_session_timeout = 0; SET default_transaction_read_only = off; SET jit = off;"
    "SELECT set_config('client_encoding', 'SQL_ASCII', false)"
    " WHERE current_setting('server_encoding') = 'SQL_ASCII'";

const char *tandem_pg_text(const tandem_db_rows *rows, size_t row, size_t column) {
    if (row >= rows->count || column >= rows->columns) return "";
    const char *text = tandem_db_cell(rows, row, column).data;
    return text ? text : "";
}

bool tandem_pg_is_true(const tandem_db_rows *rows, size_t row, size_t column) {
    return *tandem_pg_text(rows, row, column) == 't';
}

tandem_status tandem_pg_ask(tandem_pg_server *server, tandem_db *db, const char *format, ...) {
    char *sql;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&sql, format, arguments);
    va_end(arguments);
    if (size < 0) return tandem_no_memory();
    tandem_status status = tandem_db_query(db, sql, NULL, 0, &server->rows);
    free(sql);
    return status;
}

/* A name that has to be altered gains a hash, which keeps it apart from others. */
static void name_publication(tandem_pg_server *server) {
    const char *name = server->config->name;
    char plain[PLAIN_NAME_SIZE + 1] = {0};
    for (size_t i = 0; i < PLAIN_NAME_SIZE && name[i]; i++)
        plain[i] = (char)(strchr("abcdefghijklmnopqrstuvwxyz0123456789", name[i]) ? name[i] : '_');
    snprintf(server->publication, sizeof server->publication, "tandem_%s", plain);
    if (strcmp(plain, name) != 0)
        snprintf(server->publication, sizeof server->publication, "tandem_%s_%08" PRIx32, plain,
                 (uint32_t)tandem_hash(tandem_str(name), 0));
}

static tandem_status open_pinned(tandem_pg_server *server, bool is_sender, tandem_db **db) {
    tandem_db_options options = {.stop_event = server->worker ? &server->worker->stop_event : NULL,
                                 .replication = is_sender};
    tandem_status status = tandem_db_open(server->config->db_url, &options, db);
    if (status != TANDEM_OK) return status;
    server->version = PQserverVersion(tandem_db_postgres(*db));
    if (server->version < OLDEST_VERSION)
        return tandem_fail(TANDEM_REFUSED, "change capture needs PostgreSQL 14 or later, not %d",
                           server->version / 10000);
    return tandem_db_run(*db, pinned_settings);
}

tandem_status tandem_pg_connect(tandem_pg_server *server) {
    enum { SLOT, ROLE, STARTED, NOW, SENDER_TIMEOUT, RESET };
    name_publication(server);
    tandem_status status = open_pinned(server, false, &server->db);
    if (status != TANDEM_OK) return status;
    /* A slot's name is shared by all of a server's databases. The wait for a lock outlasts
     * deadlock_timeout, after which an autovacuum gives way. */
    status = tandem_pg_ask(
        server, server->db,
        "SET lock_timeout = 1500; SELECT '%s_' || oid, quote_ident(current_user), " STARTED_US ","
        " (extract(epoch FROM clock_timestamp()) * 1000000)::int8,"
        " (extract(epoch FROM current_setting('wal_sender_timeout')::interval) * 1000)::int8,"
        " (SELECT (extract(epoch FROM stats_reset) * 1000000)::int8 FROM pg_stat_archiver)"
        " FROM pg_database WHERE datname = current_database()",
        server->publication);
    if (status != TANDEM_OK) return status;
    const tandem_db_rows *rows = &server->rows;
    snprintf(server->slot, sizeof server->slot, "%s", tandem_pg_text(rows, 0, SLOT));
    snprintf(server->role, sizeof server->role, "%s", tandem_pg_text(rows, 0, ROLE));
    server->started_us = tandem_db_cell_number(rows, 0, STARTED);
    server->reset_us = tandem_db_cell_number(rows, 0, RESET);
    server->clock_lead_us = tandem_db_cell_number(rows, 0, NOW) - tandem_wall_us();
    uint64_t timeout_ms = (uint64_t)tandem_db_cell_number(rows, 0, SENDER_TIMEOUT);
    server->silence_ms = tandem_min(timeout_ms ? timeout_ms : UINT64_MAX, LONGEST_SILENCE_MS);
    return TANDEM_OK;
}

void tandem_pg_disconnect(tandem_pg_server *server) {
    tandem_db_close(server->db);
    server->db = NULL;
    tandem_db_rows_free(&server->rows);
    server->rows = (tandem_db_rows){0};
}

tandem_status tandem_pg_check(tandem_pg_server *server) {
    tandem_status status = tandem_pg_ask(
        server, server->db,
        "SELECT pg_is_in_recovery(), string_agg(format('ALTER SYSTEM SET %%s = %%s;', name,"
        " CASE name WHEN 'wal_level' THEN 'logical' ELSE '10' END), ' ') FROM pg_settings"
        " WHERE name = 'wal_level' AND setting <> 'logical'"
        " OR name IN ('max_wal_senders', 'max_replication_slots') AND setting = '0'");
    if (status != TANDEM_OK) return status;
    if (tandem_pg_is_true(&server->rows, 0, 0))
        return tandem_fail(TANDEM_REFUSED,
                           "this PostgreSQL is a standby. Give the primary's URL, or list several "
                           "hosts and add target_session_attrs=primary");
    const char *changes = tandem_pg_text(&server->rows, 0, 1);
    if (!*changes) return TANDEM_OK;
    return tandem_fail(TANDEM_REFUSED,
                       "PostgreSQL is not set up for logical replication. Run this, and then "
                       "restart it: %s",
                       changes);
}

/* Asked only after a refusal, since hosted servers grant the right in ways of their own. */
static tandem_status explain_refusal(tandem_pg_server *server) {
    tandem_status status = tandem_pg_ask(
        server, server->db,
        "SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user");
    if (status != TANDEM_OK || tandem_pg_is_true(&server->rows, 0, 0)) return TANDEM_REFUSED;
    return tandem_fail(TANDEM_REFUSED,
                       "the role may not replicate. As a superuser, run: ALTER ROLE %s REPLICATION",
                       server->role);
}

tandem_status tandem_pg_connect_sender(tandem_pg_server *server, tandem_db **sender) {
    tandem_status status = open_pinned(server, true, sender);
    if (status == TANDEM_REFUSED) return explain_refusal(server);
    if (status != TANDEM_OK) return status;
    /* Ends a wait for a new slot whose capture has gone. Not every system has it. */
    status = tandem_db_run(*sender, "SET client_connection_check_interval = 500");
    if (status != TANDEM_OK && status != TANDEM_REFUSED) return status;
    status = tandem_pg_ask(server, *sender,
                           "SET lock_timeout = 0; SET wal_sender_timeout = %" PRIu64
                           "; SELECT " STARTED_US,
                           server->silence_ms);
    if (status != TANDEM_OK || tandem_db_cell_number(&server->rows, 0, 0) == server->started_us)
        return status;
    return tandem_fail(TANDEM_UNAVAILABLE, "the URL led two connections to different servers");
}
