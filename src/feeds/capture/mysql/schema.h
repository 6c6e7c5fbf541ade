/* The columns and foreign keys of the tables that matter, which the log does not give: those that
 * the rules cover, and those whose changes cascade into them. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_SCHEMA_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_SCHEMA_H

#include "base/memory.h"
#include "feeds/capture/mysql/sql.h"
#include "feeds/capture/mysql/value.h"
#include "feeds/db/db.h"

#include <tandem/feeds/rules.h>

#define BINLOG_SELECT_TABLES                                                                       \
    "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES"                               \
    " WHERE TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'sys')"

typedef struct binlog_column {
    char *name; /* NULL if the server hides it */
    binlog_format format;
    bool is_used; /* by the rules */
    bool is_generated;
    bool cascades; /* an update of it changes another table's rows */
} binlog_column;

/* A foreign key that changes rows, in the table that it refers to. */
typedef struct binlog_cascade {
    struct binlog_table *child;
    bool on_delete, on_update;
    struct binlog_cascade *next;
} binlog_cascade;

typedef struct binlog_table {
    binlog_name name;
    binlog_column *columns;
    size_t column_count; /* 0 if the table may not be read */
    bool is_doubtful;    /* its columns may not all be right */
    bool is_forbidden;   /* this user may not see its foreign keys */
    bool is_versioned;   /* MariaDB logs a delete from it as an update of a hidden column */
    binlog_cascade *cascades;
    uint64_t hash; /* of all that was read of it */
    /* For its user. */
    binlog_place certain_from; /* rows before this may have had other columns */
    uint64_t checked_id, visit;
    struct binlog_table *next;
} binlog_table;

typedef struct binlog_schema {
    binlog_table *tables;
    uint64_t hash;
} binlog_schema;

/* Free it after an error too. */
tandem_status tandem_binlog_schema_load(tandem_db *db, const tandem_rules *rules,
                                        binlog_schema *schema);
void tandem_binlog_schema_free(binlog_schema *schema);

binlog_table *tandem_binlog_schema_find(const binlog_schema *schema, const binlog_name *name);

/* Reads one table again, to tell whether it is as it was. */
tandem_status tandem_binlog_table_check(tandem_db *db, const tandem_rules *rules,
                                        const binlog_table *table, bool *is_same);

static inline bool binlog_is_covered(const tandem_rules *rules, const binlog_name *name) {
    return tandem_rules_cover(rules, tandem_str(name->schema), tandem_str(name->table));
}

#endif
