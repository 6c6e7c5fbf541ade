/* One connection to PostgreSQL, MySQL/MariaDB or SQLite, in UTF-8, for one thread at a time.
 *
 * Each function returns TANDEM_OK; TANDEM_UNAVAILABLE for a failure that may pass (an outage, a
 * timeout, a deadlock, a server that is read-only), after which the connection is closed and
 * another opened; TANDEM_CANCELLED, likewise, if it gave up because of `stop_event`; TANDEM_INVALID
 * for a bad URL; or TANDEM_REFUSED if the database refuses the login or the statement. No message
 * holds a password. */
#ifndef TANDEM_FEEDS_DB_DB_H
#define TANDEM_FEEDS_DB_DB_H

#include "base/bytes.h"

typedef enum tandem_dialect { TANDEM_POSTGRES, TANDEM_MYSQL, TANDEM_SQLITE } tandem_dialect;

typedef struct tandem_db_options {
    uint64_t timeout_ms; /* the longest silence during a statement; 0: 30 s */
    /* Once this descriptor is readable, the server has two seconds more for each answer: enough to
     * save progress, and soon over if it is silent. NULL: none. */
    const int *stop_event;
    bool read_only;
    bool may_create; /* SQLite's file */
    /* PostgreSQL: replication=database, whose statements take no parameters. MySQL: its socket will
     * be used through tandem_db_mysql(), so this thread must be the one to close it. */
    bool replication;
} tandem_db_options;

typedef struct tandem_db tandem_db;

/* Tells the dialect from the scheme, without connecting. */
tandem_status tandem_db_url_dialect(const char *url, tandem_dialect *dialect);

/* docs/outbox.md gives the URLs. `options` may be NULL. After an error `*db` is NULL. */
tandem_status tandem_db_open(const char *url, const tandem_db_options *options, tandem_db **db);
void tandem_db_close(tandem_db *db); /* NULL is ignored */

tandem_dialect tandem_db_dialect(const tandem_db *db);

typedef struct tandem_db_value {
    enum { TANDEM_DB_NULL, TANDEM_DB_NUMBER, TANDEM_DB_TEXT, TANDEM_DB_BLOB } type;
    int64_t number;
    tandem_bytes bytes;
} tandem_db_value;

static inline tandem_db_value tandem_db_number(int64_t number) {
    return (tandem_db_value){.type = TANDEM_DB_NUMBER, .number = number};
}
/* PostgreSQL takes its type from where it stands, as for a quoted literal. */
static inline tandem_db_value tandem_db_text(tandem_bytes text) {
    return (tandem_db_value){.type = TANDEM_DB_TEXT, .bytes = text};
}
static inline tandem_db_value tandem_db_blob(tandem_bytes blob) {
    return (tandem_db_value){.type = TANDEM_DB_BLOB, .bytes = blob};
}

/* The two arguments of tandem_db_query() for these values. */
#define TANDEM_DB_VALUES(...)                                                                      \
    (const tandem_db_value[]){__VA_ARGS__}, TANDEM_COUNT(((const tandem_db_value[]){__VA_ARGS__}))

/* A statement's result. Zero it once, reuse it, then free it. It outlives its connection. */
typedef struct tandem_db_rows {
    size_t count, columns;
    uint64_t changed; /* rows that an INSERT, UPDATE or DELETE matched */
    tandem_builder data, cells;
} tandem_db_rows;

/* Runs one statement, with $1, $2... for `values` in every dialect. `rows` may be NULL. */
tandem_status tandem_db_query(tandem_db *db, const char *sql, const tandem_db_value *values,
                              size_t count, tandem_db_rows *rows);

/* The same, for one with neither values nor a result. */
tandem_status tandem_db_run(tandem_db *db, const char *sql);

/* A value as the database prints it, but bytea and blobs as their bytes. A NUL follows it. For
 * SQL's NULL, `data` is NULL. */
tandem_bytes tandem_db_cell(const tandem_db_rows *rows, size_t row, size_t column);
int64_t tandem_db_cell_number(const tandem_db_rows *rows, size_t row, size_t column); /* NULL: 0 */
const char *tandem_db_column_name(const tandem_db_rows *rows, size_t column);
void tandem_db_rows_free(tandem_db_rows *rows);

/* Adds `bytes` in lower-case hexadecimal, which is safe inside any literal. */
void tandem_db_add_hex(tandem_builder *sql, tandem_bytes bytes);

/* ---- For those who use a client library themselves ---- */

/* The connection's socket; -1 for SQLite. */
int tandem_db_socket(tandem_db *db);

/* Waits for poll()'s `events` on that socket, within the timeout and the stop event's grace. */
tandem_status tandem_db_await(tandem_db *db, short events);

/* The PGconn, which is in non-blocking mode. The notices that it gets are dropped. */
struct pg_conn *tandem_db_postgres(tandem_db *db);

/* Explains and sorts the failure in a PGresult or, given NULL, of the connection. */
struct pg_result;
tandem_status tandem_db_postgres_fail(tandem_db *db, const struct pg_result *result);

/* Reads what has arrived, without waiting, and tells whether that held a notification. */
tandem_status tandem_db_postgres_notified(tandem_db *db, bool *is_notified);

/* The MYSQL. Until this thread uses another connection, its blocking calls keep to the timeout and
 * the stop event of this one. It buffers what it reads, so poll() does not tell if more is there.
 */
struct st_mysql *tandem_db_mysql(tandem_db *db);

/* Explains and sorts the failure of the last call on it. */
tandem_status tandem_db_mysql_fail(tandem_db *db);

#endif
