#include "feeds/capture/mysql/server.h"

#include "base/error.h"
#include "base/hash.h"
#include "feeds/capture/mysql/schema.h"

#include <inttypes.h>
#include <mysql.h>
#include <stdio.h>
#include <strings.h>

const char *tandem_binlog_server_value(const binlog_server *server, const char *name) {
    for (size_t row = 0; row < server->rows.count; row++) {
        const char *value = tandem_db_cell(&server->rows, row, 1).data;
        if (value && !strcasecmp(tandem_db_cell(&server->rows, row, 0).data, name)) return value;
    }
    return "";
}

static bool is_set_to(const binlog_server *server, const char *name, const char *value) {
    return !strcasecmp(tandem_binlog_server_value(server, name), value);
}

tandem_status tandem_binlog_lacks_rights(void) {
    return tandem_fail(TANDEM_REFUSED,
                       "%s. Run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO this user",
                       tandem_last_error());
}

tandem_status tandem_binlog_server_end(binlog_server *server, binlog_place *end) {
    bool is_renamed = !server->is_mariadb && server->version >= 80200;
    tandem_status status =
        binlog_ask(server, is_renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
    if (status != TANDEM_OK)
        return status == TANDEM_REFUSED ? tandem_binlog_lacks_rights() : status;
    if (!server->rows.count) return tandem_fail(TANDEM_UNAVAILABLE, "the binary log is closed");
    tandem_bytes name = tandem_db_cell(&server->rows, 0, 0);
    *end = (binlog_place){tandem_binlog_file_number(name),
                          (uint64_t)tandem_db_cell_number(&server->rows, 0, 1)};
    while (name.size && binlog_byte(name, name.size - 1) != '.') name.size--;
    snprintf(server->stem, sizeof server->stem, "%.*s", (int)name.size, (const char *)name.data);
    return TANDEM_OK;
}

void tandem_binlog_server_file(const binlog_server *server, uint64_t number,
                               char name[BINLOG_PATH_SIZE]) {
    snprintf(name, BINLOG_PATH_SIZE, "%s%06" PRIu64, server->stem, number);
}

static tandem_status check_variables(const binlog_server *server) {
    if (!is_set_to(server, "log_bin", "ON"))
        return tandem_fail(TANDEM_INVALID,
                           "the server keeps no binary log. Put log_bin and "
                           "binlog_format=ROW in its configuration, and restart it");
    if (is_set_to(server, "binlog_format", "STATEMENT") ||
        is_set_to(server, "binlog_format", "MIXED"))
        return tandem_fail(TANDEM_INVALID,
                           "binlog_format is %s, so the log does not say which rows change. Put "
                           "binlog_format=ROW in the server's configuration. Then restart it, or "
                           "run SET GLOBAL binlog_format = 'ROW' and reconnect its clients",
                           tandem_binlog_server_value(server, "binlog_format"));
    if (is_set_to(server, "binlog_order_commits", "OFF"))
        return tandem_fail(TANDEM_INVALID,
                           "binlog_order_commits is OFF, so there is no telling when "
                           "readers see a commit. Run SET PERSIST "
                           "binlog_order_commits = ON");
    return TANDEM_OK;
}

static tandem_status ask_if_replica(binlog_server *server, bool *is_replica) {
    *is_replica = is_set_to(server, "wsrep_on", "ON");
    if (*is_replica) return TANDEM_OK;
    tandem_status status = binlog_ask(server, server->is_mariadb         ? "SHOW ALL SLAVES STATUS"
                                              : server->version >= 80022 ? "SHOW REPLICA STATUS"
                                                                         : "SHOW SLAVE STATUS");
    *is_replica = status == TANDEM_OK && server->rows.count;
    if (status != TANDEM_REFUSED) return status;
    /* MariaDB wants another right for that. */
    status = binlog_ask(server, "SHOW GLOBAL STATUS LIKE 'Slaves_running'");
    *is_replica =
        status == TANDEM_OK && server->rows.count && tandem_db_cell_number(&server->rows, 0, 1);
    return status;
}

static tandem_status check_replica(binlog_server *server) {
    if (is_set_to(server, "log_slave_updates", "ON") ||
        is_set_to(server, "log_replica_updates", "ON"))
        return TANDEM_OK;
    bool is_replica;
    tandem_status status = ask_if_replica(server, &is_replica);
    if (status != TANDEM_OK || !is_replica) return status;
    return tandem_fail(
        TANDEM_INVALID,
        "the server is a replica that does not log what it applies. Capture from the "
        "primary, or put %s=ON in this server's configuration and restart it",
        server->is_mariadb ? "log_slave_updates" : "log_replica_updates");
}

/* Checks the result of tandem_binlog_server_end() against every database with a covered table. */
static tandem_status check_filters(binlog_server *server, const tandem_rules *rules,
                                   bool *has_filter) {
    tandem_bytes only = tandem_db_cell(&server->rows, 0, 2);
    tandem_bytes ignored = tandem_db_cell(&server->rows, 0, 3);
    *has_filter = only.size || ignored.size;
    if (!*has_filter) return TANDEM_OK;
    tandem_db_rows rows = {0};
    tandem_status status = tandem_db_query(
        server->db,
        BINLOG_SELECT_TABLES " AND (FIND_IN_SET(CAST(TABLE_SCHEMA AS BINARY), $1) = 0) = $2",
        TANDEM_DB_VALUES(tandem_db_blob(only.size ? only : ignored),
                         tandem_db_number(only.size != 0)),
        &rows);
    for (size_t row = 0; status == TANDEM_OK && row < rows.count; row++) {
        tandem_bytes schema = tandem_db_cell(&rows, row, 0), table = tandem_db_cell(&rows, row, 1);
        if (!tandem_rules_cover(rules, schema, table)) continue;
        status = tandem_fail(TANDEM_INVALID,
                             "%s keeps %s.%s out of the binary log. Remove that from the server's "
                             "configuration and restart it",
                             only.size ? "binlog-do-db" : "binlog-ignore-db",
                             (const char *)schema.data, (const char *)table.data);
    }
    tandem_db_rows_free(&rows);
    return status;
}

static tandem_status read_clock(binlog_server *server) {
    tandem_status status = binlog_ask(server, "SELECT CAST(@@timestamp * 1000000 AS SIGNED)");
    if (status == TANDEM_OK)
        server->clock_offset_us = tandem_wall_us() - tandem_db_cell_number(&server->rows, 0, 0);
    return status;
}

static tandem_status read_variables(binlog_server *server) {
    tandem_status status = binlog_ask(
        server, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format',"
                " 'binlog_row_image', 'binlog_order_commits', 'log_slave_updates',"
                " 'log_replica_updates', 'wsrep_on', 'lower_case_table_names', 'sync_binlog',"
                " 'innodb_flush_log_at_trx_commit', 'server_id', 'server_uuid')");
    if (status != TANDEM_OK) return status;
    server->folds_names = !is_set_to(server, "lower_case_table_names", "0");
    server->is_durable = is_set_to(server, "sync_binlog", "1") &&
                         is_set_to(server, "innodb_flush_log_at_trx_commit", "1");
    const char *id = server->is_mariadb ? "server_id" : "server_uuid";
    server->identity = tandem_hash(tandem_str(tandem_binlog_server_value(server, id)), 0);
    return check_variables(server);
}

static tandem_status check_settings(binlog_server *server, tandem_worker *worker,
                                    const tandem_rules *rules, bool is_first) {
    tandem_status status = read_variables(server);
    if (status != TANDEM_OK) return status;
    const char *image = tandem_binlog_server_value(server, "binlog_row_image");
    if (is_first && strncasecmp(image, "FULL", 4) != 0)
        tandem_worker_log(worker, TANDEM_LOG_WARNING,
                          "binlog_row_image is %s: where a rule needs a value that the log leaves "
                          "out, more is invalidated. Set binlog_row_image=FULL",
                          image);
    binlog_place end;
    bool has_filter = false;
    status = check_replica(server);
    if (status == TANDEM_OK) status = tandem_binlog_server_end(server, &end);
    if (status == TANDEM_OK) status = check_filters(server, rules, &has_filter);
    if (status == TANDEM_OK && is_first && has_filter)
        tandem_worker_log(worker, TANDEM_LOG_WARNING,
                          "binlog-do-db and binlog-ignore-db hide a TRUNCATE or ALTER from a "
                          "session whose default database is not logged. Remove them");
    return status;
}

tandem_status tandem_binlog_server_open(binlog_server *server, tandem_worker *worker,
                                        const char *url, const tandem_rules *rules, bool is_first) {
    *server = (binlog_server){0};
    tandem_status status =
        tandem_db_open(url, &(tandem_db_options){.stop_event = &worker->stop_event}, &server->db);
    if (status != TANDEM_OK) return status;
    server->is_mariadb = mariadb_connection(tandem_db_mysql(server->db));
    server->version = mysql_get_server_version(tandem_db_mysql(server->db));
    status = tandem_db_run(server->db, "SET SESSION sql_mode = '', sql_quote_show_create = 1,"
                                       " sql_select_limit = 4294967295, wait_timeout = 2147483");
    if (status == TANDEM_OK) status = read_clock(server);
    return status == TANDEM_OK ? check_settings(server, worker, rules, is_first) : status;
}

void tandem_binlog_server_close(binlog_server *server) {
    tandem_db_close(server->db);
    tandem_db_rows_free(&server->rows);
    *server = (binlog_server){0};
}
