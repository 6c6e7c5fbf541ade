/* Turns a table map and its rows events into changes. No I/O. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_ROWS_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_ROWS_H

#include "feeds/capture/mysql/schema.h"

/* What the body of a table map or of rows starts with. */
static inline uint64_t binlog_table_id(tandem_bytes body) {
    return binlog_number(&(binlog_cursor){.rest = body}, 6);
}

typedef struct binlog_map {
    binlog_name name;
    tandem_bytes types, metadata;
} binlog_map;

bool tandem_binlog_map_parse(tandem_bytes body, binlog_map *map);

typedef struct binlog_rows {
    tandem_change_kind kind;
    bool has_extra_header, is_deflated, is_partial;
    bool ends_statement;
    bool shows_cascades; /* MySQL 9.6 also logs the rows that foreign keys change */
    tandem_bytes body;
} binlog_rows;

/* False if it is another type of event. */
bool tandem_binlog_rows_identify(const binlog_event *event, binlog_rows *rows);

/* Zero it once, reuse it, then free it. */
typedef struct binlog_rows_scratch {
    tandem_builder layouts, names, cells, values, text, inflated;
} binlog_rows_scratch;

void tandem_binlog_rows_scratch_free(binlog_rows_scratch *scratch);

typedef struct binlog_rows_job {
    const binlog_map *map;
    const binlog_table *table;
    binlog_rows_scratch *scratch;
    tandem_status (*take)(void *context, const tandem_change *change); /* may be NULL */
    void *context;
    bool updates_cascading; /* set if a column that cascades may have changed */
} binlog_rows_job;

/* TANDEM_NOT_FOUND, perhaps after some changes, if they are malformed or do not fit the table. */
tandem_status tandem_binlog_rows_read(const binlog_rows *rows, binlog_rows_job *job);

#endif
