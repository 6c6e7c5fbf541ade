/* What a live database says of its tables, in the same terms for each dialect. */
#ifndef TANDEM_FEEDS_RULES_CATALOG_H
#define TANDEM_FEEDS_RULES_CATALOG_H

#include "feeds/db/db.h"

/* Rows for each column of each table that has the name, in any case, grouped by table. */
enum {
    TANDEM_CATALOG_SCHEMA,
    TANDEM_CATALOG_TABLE,
    TANDEM_CATALOG_UNLOGGED, /* NULL, or what the table is that keeps its changes from the log */
    TANDEM_CATALOG_COLUMN,
    TANDEM_CATALOG_TYPE,     /* as its users write it */
    TANDEM_CATALOG_SPELLING, /* integer, text, char, date, binary, decimal(SCALE) or opaque */
    TANDEM_CATALOG_LOGGED,   /* "always"; "new" if the log lacks its old value; or "never" */
    TANDEM_CATALOG_QUOTED,   /* PostgreSQL: the table as SQL names it */
    TANDEM_CATALOG_FOLDS     /* 1 if it is compared without regard to case */
};
tandem_status tandem_catalog_columns(tandem_db *db, tandem_bytes schema, tandem_bytes table,
                                     tandem_db_rows *rows);

/* Rows for each column of each foreign key whose actions change this table unseen by the log. */
enum {
    TANDEM_CASCADE_SCHEMA, /* these three are of the parent */
    TANDEM_CASCADE_TABLE,
    TANDEM_CASCADE_COLUMN,
    TANDEM_CASCADE_NAME,
    TANDEM_CASCADE_OWN_COLUMN,
    TANDEM_CASCADE_DELETES, /* 1 if deleting a parent deletes rows */
    TANDEM_CASCADE_CLEARS,  /* 1 if it sets their column */
    TANDEM_CASCADE_UPDATES  /* 1 if updating a parent does */
};
tandem_status tandem_catalog_cascades(tandem_db *db, tandem_bytes schema, tandem_bytes table,
                                      tandem_db_rows *rows);

/* Has the database parse and plan `sql`, and not run it. TANDEM_REFUSED if it cannot. */
tandem_status tandem_catalog_prepare(tandem_db *db, const char *sql, size_t parameter_count);

#endif
