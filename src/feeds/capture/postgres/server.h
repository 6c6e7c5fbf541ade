/* A capture's ordinary connection to PostgreSQL, the names of what it keeps there, and the check of
 * the server's settings. */
#ifndef TANDEM_FEEDS_CAPTURE_POSTGRES_SERVER_H
#define TANDEM_FEEDS_CAPTURE_POSTGRES_SERVER_H

#include "feeds/core/worker.h"
#include "feeds/db/db.h"

#include <tandem/feeds/capture.h>

#define TANDEM_PG_NAME_SIZE 64
#define TANDEM_PG_QUOTED_SIZE (2 * TANDEM_PG_NAME_SIZE + 2)

typedef struct tandem_pg_server {
    const tandem_capture_config *config;
    tandem_worker *worker; /* NULL while dropping */
    tandem_db *db;
    tandem_db_rows rows; /* of the last statement */

    /* Both have only a-z, 0-9 and _, so they go into SQL as they are. */
    char publication[TANDEM_PG_NAME_SIZE], slot[TANDEM_PG_NAME_SIZE];
    char role[TANDEM_PG_QUOTED_SIZE]; /* quoted for SQL */
    int version;                      /* as server_version_num */
    int64_t started_us;               /* tells it from other servers that the URL may lead to */
    int64_t reset_us;      /* when its statistics began, as they do again after each crash */
    int64_t clock_lead_us; /* of its clock over this host's */
    uint64_t silence_ms;   /* after which each side gives up on the other */
} tandem_pg_server;

/* Needs `config`, and any `worker`. */
tandem_status tandem_pg_connect(tandem_pg_server *server);
void tandem_pg_disconnect(tandem_pg_server *server);

/* Fails with what to change, if the server cannot be followed. */
tandem_status tandem_pg_check(tandem_pg_server *server);

/* Opens a replication connection to the same server. */
tandem_status tandem_pg_connect_sender(tandem_pg_server *server, tandem_db **sender);

/* Runs a statement on either connection, and leaves its result in `server->rows`. */
tandem_status tandem_pg_ask(tandem_pg_server *server, tandem_db *db, const char *format, ...)
    TANDEM_PRINTF(3, 4);

/* A cell that may be NULL or missing, which give "" and false. */
const char *tandem_pg_text(const tandem_db_rows *rows, size_t row, size_t column);
bool tandem_pg_is_true(const tandem_db_rows *rows, size_t row, size_t column);

#endif
