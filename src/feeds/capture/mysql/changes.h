/* Takes rows and statements to the rules, once they are visible, and keeps the schema up to date.
 *
 * The server shows only today's schema, and the log may be behind. So a table that is new or has
 * changed counts as known only from where the log ended just after it was read. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_CHANGES_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_CHANGES_H

#include "feeds/capture/mysql/horizon.h"
#include "feeds/capture/mysql/rows.h"

/* Start it zeroed but for the first two. */
typedef struct binlog_changes {
    binlog_horizon *horizon;
    const tandem_rules *rules;
    binlog_place place; /* the end of the event that is being handled */
    int64_t committed_us;

    binlog_schema schema;
    binlog_place loaded_at, certain_from; /* the latter is the latest of any table */
    binlog_rows_scratch scratch;
    uint64_t visit, next_search_ms;
    const char *last_reason; /* that was logged */
} binlog_changes;

/* Reads the schema, and takes it to hold from the start if its hash is `known_hash`. */
tandem_status tandem_binlog_changes_start(binlog_changes *changes, uint64_t known_hash);
void tandem_binlog_changes_free(binlog_changes *changes);

/* What to save with a position at `place`. */
uint64_t tandem_binlog_changes_hash(const binlog_changes *changes);

/* Whether a change to the table may invalidate anything. */
bool tandem_binlog_changes_watch(const binlog_changes *changes, const binlog_name *name);

tandem_status tandem_binlog_take_rows(binlog_changes *changes, const binlog_map *map,
                                      const binlog_rows *rows);

/* `effect` is SQL_FIRST_TABLE, SQL_ANY_TABLE or SQL_DROP_DATABASE. */
tandem_status tandem_binlog_take_definition(binlog_changes *changes, sql_effect effect,
                                            sql_scanner *scanner);

/* `reason` is for the log. */
tandem_status tandem_binlog_take_everything(binlog_changes *changes, const char *reason);

#endif
