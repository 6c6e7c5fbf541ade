/* The connection for questions to the server: who it is, how it is set, and where its log ends. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_SERVER_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_SERVER_H

#include "feeds/capture/mysql/event.h"
#include "feeds/core/worker.h"
#include "feeds/db/db.h"

#include <tandem/feeds/rules.h>

#define BINLOG_PATH_SIZE 540

typedef struct binlog_server {
    tandem_db *db;
    tandem_db_rows rows;
    bool is_mariadb;
    unsigned long version; /* 80400 is 8.4.0 */
    bool folds_names;      /* lower_case_table_names */
    bool is_durable;       /* its log and its tables agree after a crash of the machine */
    uint64_t identity;
    int64_t clock_offset_us;          /* what to add to its times to get this host's */
    char stem[BINLOG_PATH_SIZE - 24]; /* of its files' names */
} binlog_server;

/* Refuses, with TANDEM_INVALID, settings under which changes would be missed. It logs warnings only
 * if `is_first`. Close it after an error too. */
tandem_status tandem_binlog_server_open(binlog_server *server, tandem_worker *worker,
                                        const char *url, const tandem_rules *rules, bool is_first);
void tandem_binlog_server_close(binlog_server *server);

/* Leaves the result in `rows`. */
static inline tandem_status binlog_ask(binlog_server *server, const char *sql) {
    return tandem_db_query(server->db, sql, NULL, 0, &server->rows);
}

/* From the result of SHOW STATUS or SHOW VARIABLES. Empty if it is not there. */
const char *tandem_binlog_server_value(const binlog_server *server, const char *name);

tandem_status tandem_binlog_server_end(binlog_server *server, binlog_place *end);
void tandem_binlog_server_file(const binlog_server *server, uint64_t number,
                               char name[BINLOG_PATH_SIZE]);

/* Adds to the last error which rights are needed. */
tandem_status tandem_binlog_lacks_rights(void);

#endif
