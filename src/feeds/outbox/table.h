/* The outbox's table, and a connection that speaks of it in any dialect.
 *
 * One index, on (state, due_us, id), serves every search. Times are the database's. The states:
 *
 *   pending  new, or serving its delay until due_us
 *   claimed  held under the token `claim`, by a lease that ends at due_us
 *   retry    failed, or was recovered; due again at due_us
 *   gated    a purge, waiting for the cache's rows that were ready by due_us
 *   purge    past the gate, or past the cache; due at due_us
 *   dead     since due_us
 *
 * Invariant: a row is deleted, or leaves `claimed`, only by a statement that tests its token or the
 * end of its lease. Rows are locked only by id, so a writer's uncommitted ones are never met. */
#ifndef TANDEM_FEEDS_OUTBOX_TABLE_H
#define TANDEM_FEEDS_OUTBOX_TABLE_H

#include "base/error.h"
#include "feeds/db/db.h"

#include <tandem/feeds/outbox.h>

/* How far a row has come. From the last one up, it is that plus its delivery's stage. */
enum {
    TANDEM_STEP_NEW,
    TANDEM_STEP_SEEN,    /* a delayed purge, which passes the gate before its delay and after */
    TANDEM_STEP_DELAYED, /* its delay has begun */
    TANDEM_STEP_PURGING
};

/* The database's clock, in microseconds since 1970. */
#define TANDEM_POSTGRES_US(clock) "(extract(epoch FROM " clock ") * 1000000)::bigint"
#define TANDEM_MYSQL_US "TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))"
#define TANDEM_SQLITE_US "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000"

/* Whether a PostgreSQL session's inserts wake the workers. A transaction that has notified cannot
 * be prepared, so where any can be, they do not unless asked. */
#define TANDEM_NOTIFIES                                                                            \
    "coalesce(nullif(current_setting('tandem.notify', true), '')::boolean,\n"                      \
    "                   current_setting('max_prepared_transactions') = '0')"

typedef struct tandem_table {
    tandem_db *db;
    tandem_db_rows rows; /* of the last statement */
    tandem_builder ids;  /* what {ids} stands for */
    tandem_builder sql;
} tandem_table;

/* Connects, and checks the format. Close `table` whatever it returns. */
tandem_status tandem_table_open(tandem_table *table, const char *url,
                                const tandem_db_options *options);
void tandem_table_close(tandem_table *table);

/* TANDEM_REFUSED unless it is TANDEM_OUTBOX_FORMAT. */
tandem_status tandem_table_check_format(int64_t format);

/* Runs a statement, with `values` for $1, $2... and the dialect's own words for these:
 *
 *   {now}       the time, which holds still during a statement
 *   {by_state}  the table, searched by its index
 *   {by_id}     the table, searched by id
 *   {delete}    DELETE FROM {by_id}
 *   {ids}       a test that id is one of those added since tandem_table_clear_ids()
 *   {ready}     when a row was first due, or a little before
 *   {row}       the columns that row.h reads
 *   {1}, {2}... text from `words`, which must be the program's own */
tandem_status tandem_table_query(tandem_table *table, const char *sql, const char *const *words,
                                 const tandem_db_value *values, size_t count);

#define TANDEM_WORDS(...) ((const char *const[]){__VA_ARGS__})

static inline tandem_status tandem_table_run(tandem_table *table, const char *sql) {
    return tandem_table_query(table, sql, NULL, NULL, 0);
}

/* A number in the last statement's first row. */
static inline int64_t tandem_table_number(const tandem_table *table, size_t column) {
    return tandem_db_cell_number(&table->rows, 0, column);
}

void tandem_table_clear_ids(tandem_table *table);
void tandem_table_add_id(tandem_table *table, int64_t id);
/* Replaces the ids with the first column of the last statement's rows. */
void tandem_table_take_ids(tandem_table *table);

/* Ends a string that was built in the memory of a caller's `buffer`, and gives that back. */
tandem_status tandem_table_give_text(tandem_builder *text, tandem_buffer *buffer);

#endif
