#include "feeds/rules/catalog.h"

#include "base/error.h"

#include <tandem/feeds/rules.h>

/* A domain counts as its base type. The replica identity that counts is that of each partition. */
static const char postgres_columns[] =
    "SELECT n.nspname, c.relname,"
    " CASE WHEN c.relkind = 'v' THEN 'a view' WHEN c.relkind = 'm' THEN 'a materialized view'"
    "  WHEN c.relkind = 'f' THEN 'a foreign table'"
    "  WHEN c.relpersistence <> 'p' THEN 'an unlogged table' END,"
    " a.attname, format_type(a.atttypid, a.atttypmod),"
    " CASE WHEN b.typname IN ('int2', 'int4', 'int8', 'oid') THEN 'integer'"
    "  WHEN b.typtype = 'e' OR b.typname IN ('text', 'varchar', 'citext', 'name', 'uuid', 'bool')"
    "   OR (b.typname = 'bit' AND b.modifier = 1) THEN 'text'"
    "  WHEN b.typname = 'bpchar' THEN 'char' WHEN b.typname = 'date' THEN 'date'"
    "  WHEN b.typname = 'bytea' THEN 'binary'"
    "  WHEN b.typname = 'numeric'"
    "   THEN 'decimal(' || CASE WHEN b.modifier < 4 THEN 0 ELSE (b.modifier - 4) & 2047 END || ')'"
    "  ELSE 'opaque' END,"
    " CASE WHEN a.attgenerated <> '' THEN 'never' WHEN EXISTS ("
    "  SELECT FROM pg_class p JOIN pg_attribute pa ON pa.attrelid = p.oid"
    "  WHERE (p.oid = c.oid OR p.oid IN (SELECT relid FROM pg_partition_tree(c.oid)))"
    "   AND pa.attname = a.attname AND p.relkind = 'r' AND p.relreplident <> 'f' AND NOT EXISTS ("
    "   SELECT FROM pg_index i WHERE i.indrelid = p.oid AND i.indimmediate"
    "    AND pa.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])"
    "    AND CASE p.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END))"
    "  THEN 'new' ELSE 'always' END,"
    " format('%I.%I', n.nspname, c.relname), (b.typname = 'citext')::int"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped,"
    " LATERAL (WITH RECURSIVE chain(id, modifier) AS (SELECT a.atttypid, a.atttypmod UNION ALL"
    "   SELECT d.typbasetype, d.typtypmod FROM chain JOIN pg_type d ON d.oid = id"
    "   WHERE d.typtype = 'd')"
    "  SELECT typname, typtype, modifier FROM chain JOIN pg_type t ON t.oid = id"
    "  WHERE typtype <> 'd') b"
    " WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'"
    "  AND lower(c.relname) = lower($2::text) AND (lower(n.nspname) = lower($1::text) OR"
    "  ($1::text = '' AND n.nspname NOT IN ('pg_catalog', 'information_schema')))"
    " ORDER BY 1, 2, a.attnum";

/* With no schema named, a table is looked for in the URL's database if it has one. */
static const char mysql_columns[] =
    "SELECT c.table_schema, c.table_name, IF(t.table_type LIKE '%VIEW', 'a view', NULL),"
    " c.column_name, c.column_type,"
    " CASE WHEN c.data_type IN ('tinyint', 'smallint', 'mediumint', 'int', 'bigint', 'year')"
    "   THEN 'integer'"
    "  WHEN c.data_type IN ('char', 'varchar', 'enum', 'uuid') OR c.data_type LIKE '%text'"
    "   OR c.column_type = 'bit(1)' THEN 'text'"
    "  WHEN c.data_type = 'date' THEN 'date'"
    "  WHEN c.data_type LIKE '%binary' OR c.data_type LIKE '%blob' THEN 'binary'"
    "  WHEN c.data_type = 'decimal' THEN CONCAT('decimal(', c.numeric_scale, ')')"
    "  ELSE 'opaque' END,"
    " 'always', '', c.collation_name LIKE '%ci' AND c.data_type <> 'enum'"
    " FROM information_schema.columns c JOIN information_schema.tables t"
    "  ON CAST(t.table_schema AS BINARY) = CAST(c.table_schema AS BINARY)"
    "  AND CAST(t.table_name AS BINARY) = CAST(c.table_name AS BINARY)"
    " WHERE LOWER(c.table_name) = LOWER($2) AND LOWER(t.table_name) = LOWER($2)"
    "  AND IF($1 = '' AND DATABASE() IS NULL,"
    "   c.table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema'),"
    "   LOWER(c.table_schema) = LOWER(IF($1 = '', DATABASE(), $1)))"
    " ORDER BY CAST(c.table_schema AS BINARY), CAST(c.table_name AS BINARY), c.ordinal_position";

/* SQLite has one schema, and goes by the words in a declared type. */
static const char sqlite_columns[] =
    "SELECT 'main', m.name, CASE m.type WHEN 'view' THEN 'a view' END, c.name, c.type,"
    " CASE WHEN c.type LIKE '%int%' THEN 'integer'"
    "  WHEN c.type LIKE '%real%' OR c.type LIKE '%floa%' OR c.type LIKE '%doub%'"
    "   OR c.type LIKE '%time%' OR c.type LIKE 'json%' THEN 'opaque' ELSE 'text' END,"
    " 'always', '', 0 FROM sqlite_master m, pragma_table_xinfo(m.name) c"
    " WHERE m.type IN ('table', 'view') AND lower($1) IN ('', 'main') AND lower(m.name) = lower($2)"
    " ORDER BY c.cid";

tandem_status tandem_catalog_columns(tandem_db *db, tandem_bytes schema, tandem_bytes table,
                                     tandem_db_rows *rows) {
    static const char *const queries[] = {[TANDEM_POSTGRES] = postgres_columns,
                                          [TANDEM_MYSQL] = mysql_columns,
                                          [TANDEM_SQLITE] = sqlite_columns};
    return tandem_db_query(db, queries[tandem_db_dialect(db)],
                           TANDEM_DB_VALUES(tandem_db_text(schema), tandem_db_text(table)), rows);
}

static const char mysql_cascades[] =
    "SELECT k.referenced_table_schema, k.referenced_table_name, k.referenced_column_name,"
    " k.constraint_name, k.column_name, r.delete_rule = 'CASCADE', r.delete_rule LIKE 'SET%',"
    " r.update_rule = 'CASCADE' OR r.update_rule LIKE 'SET%'"
    " FROM information_schema.key_column_usage k JOIN information_schema.referential_constraints r"
    "  ON r.constraint_name = k.constraint_name"
    " WHERE k.table_schema = $1 AND k.table_name = $2 AND r.constraint_schema = $1"
    "  AND r.table_name = $2 AND k.referenced_table_name IS NOT NULL"
    " ORDER BY k.constraint_name, k.ordinal_position";

tandem_status tandem_catalog_cascades(tandem_db *db, tandem_bytes schema, tandem_bytes table,
                                      tandem_db_rows *rows) {
    rows->count = 0;
    if (tandem_db_dialect(db) != TANDEM_MYSQL) return TANDEM_OK;
    /* From MySQL 9.6 the server carries cascades out itself, and logs them, unless this is on. */
    tandem_status status = tandem_db_query(
        db, "SHOW GLOBAL VARIABLES LIKE 'innodb_native_foreign_keys'", NULL, 0, rows);
    if (status != TANDEM_OK) return status;
    if (rows->count && tandem_bytes_equal(tandem_db_cell(rows, 0, 1), tandem_str("OFF"))) {
        rows->count = 0;
        return TANDEM_OK;
    }
    return tandem_db_query(db, mysql_cascades,
                           TANDEM_DB_VALUES(tandem_db_text(schema), tandem_db_text(table)), rows);
}

tandem_status tandem_catalog_prepare(tandem_db *db, const char *sql, size_t parameter_count) {
    tandem_builder text = {0};
    tandem_builder_add(&text, tandem_str("EXPLAIN "));
    tandem_builder_add(&text, tandem_str(sql));
    tandem_builder_add_char(&text, '\0');
    static const tandem_db_value nulls[TANDEM_MAX_PLACEHOLDERS] = {{.type = TANDEM_DB_NULL}};
    tandem_status status =
        text.failed ? tandem_no_memory()
                    : tandem_db_query(db, text.buffer.data, nulls, parameter_count, NULL);
    tandem_builder_free(&text);
    return status;
}
