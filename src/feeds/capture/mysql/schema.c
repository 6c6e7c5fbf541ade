#include "feeds/capture/mysql/schema.h"

#include "base/error.h"
#include "base/hash.h"
#include "feeds/rules/model.h"

#include <mysql.h>
#include <mysqld_error.h>
#include <strings.h>

enum { MAX_COLUMNS = 4096 };

typedef struct loader {
    tandem_db *db;
    const tandem_rules *rules;
    binlog_schema *schema;
    tandem_db_rows rows;
} loader;

binlog_table *tandem_binlog_schema_find(const binlog_schema *schema, const binlog_name *name) {
    binlog_table *table = schema->tables;
    while (table && (strcmp(table->name.table, name->table) != 0 ||
                     strcmp(table->name.schema, name->schema) != 0))
        table = table->next;
    return table;
}

void tandem_binlog_schema_free(binlog_schema *schema) {
    for (binlog_table *table; (table = schema->tables); free(table)) {
        schema->tables = table->next;
        for (size_t i = 0; i < table->column_count; i++) {
            free(table->columns[i].name);
            tandem_binlog_format_free(&table->columns[i].format);
        }
        free(table->columns);
        for (binlog_cascade *cascade; (cascade = table->cascades); free(cascade))
            table->cascades = cascade->next;
    }
    schema->hash = 0;
}

static void add_to_hash(binlog_table *table, tandem_bytes bytes) {
    table->hash = tandem_hash(bytes, table->hash);
}

enum { ORDINAL, NAME, DATA_TYPE, COLUMN_TYPE, CHARSET, IS_GENERATED, FIELD_COUNT };

static tandem_status add_column(loader *self, binlog_table *table, size_t row) {
    const tandem_db_rows *rows = &self->rows;
    uint64_t index = (uint64_t)tandem_db_cell_number(rows, row, ORDINAL) - 1;
    /* Tables whose names differ only in case may both match. Then neither's columns are known. */
    if (index >= table->column_count || table->columns[index].name) return TANDEM_NOT_FOUND;
    binlog_column *column = &table->columns[index];
    tandem_bytes name = tandem_db_cell(rows, row, NAME);
    column->name = strdup(name.data);
    if (!column->name) return tandem_no_memory();
    column->is_generated = tandem_db_cell_number(rows, row, IS_GENERATED);
    column->is_used = tandem_rules_use_column(self->rules, tandem_str(table->name.schema),
                                              tandem_str(table->name.table), name);
    for (size_t i = 0; i < FIELD_COUNT; i++) add_to_hash(table, tandem_db_cell(rows, row, i));
    return tandem_binlog_format_init(&column->format, tandem_db_cell(rows, row, DATA_TYPE).data,
                                     tandem_db_cell(rows, row, COLUMN_TYPE),
                                     tandem_db_cell(rows, row, CHARSET).data);
}

static tandem_status load_columns(loader *self, binlog_table *table) {
    tandem_status status = tandem_db_query(
        self->db,
        "SELECT ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME,"
        " GENERATION_EXPRESSION <> '' FROM information_schema.COLUMNS"
        " WHERE TABLE_SCHEMA = $1 AND TABLE_NAME = $2 ORDER BY 1 DESC",
        TANDEM_DB_VALUES(tandem_db_text(tandem_str(table->name.schema)),
                         tandem_db_text(tandem_str(table->name.table))),
        &self->rows);
    if (status != TANDEM_OK || !self->rows.count) return status;
    size_t count =
        tandem_min((uint64_t)tandem_db_cell_number(&self->rows, 0, ORDINAL), MAX_COLUMNS);
    table->columns = calloc(count + 1, sizeof *table->columns);
    if (!table->columns) return tandem_no_memory();
    table->column_count = count;
    for (size_t row = 0; row < self->rows.count && status == TANDEM_OK; row++)
        status = add_column(self, table, row);
    if (status == TANDEM_NOT_FOUND) table->is_doubtful = true;
    return status == TANDEM_NOT_FOUND ? TANDEM_OK : status;
}

/* Finds the table, or adds it at the end of the list. */
static tandem_status want(loader *self, const binlog_name *name, binlog_table **table) {
    *table = tandem_binlog_schema_find(self->schema, name);
    if (*table) return TANDEM_OK;
    binlog_table *added = calloc(1, sizeof *added);
    if (!added) return tandem_no_memory();
    added->name = *name;
    added->hash =
        tandem_rules_fingerprint(self->rules, tandem_str(name->schema), tandem_str(name->table));
    add_to_hash(added, tandem_str(name->schema));
    add_to_hash(added, tandem_str(name->table));
    LL_APPEND(self->schema->tables, added);
    *table = added;
    return load_columns(self, added);
}

static void read_actions(sql_scanner *scanner, binlog_cascade *cascade) {
    while (scanner->kind != SQL_END && !tandem_sql_accept(scanner, ") "))
        tandem_sql_advance(scanner);
    while (tandem_sql_accept(scanner, "ON ")) {
        bool *acts = tandem_sql_is(scanner, "DELETE ") ? &cascade->on_delete : &cascade->on_update;
        tandem_sql_advance(scanner);
        *acts = tandem_sql_is(scanner, "CASCADE SET ");
        tandem_sql_accept(scanner, "SET NO ");
        tandem_sql_advance(scanner);
    }
}

static void mark_cascading(binlog_table *parent, sql_scanner list) {
    char name[BINLOG_NAME_SIZE];
    while (tandem_sql_accept(&list, "( , ") && tandem_sql_accept_name(&list, name)) {
        /* Names match in any case, and only ASCII's cases are known here. */
        bool is_vague = !tandem_binlog_is_ascii(tandem_str(name));
        for (size_t i = 0; i < parent->column_count; i++) {
            binlog_column *column = &parent->columns[i];
            column->cascades |= is_vague || !column->name || !strcasecmp(column->name, name);
        }
    }
}

/* The scanner has just passed REFERENCES. */
static tandem_status add_foreign_key(loader *self, binlog_table *child, sql_scanner *scanner) {
    const char *start = scanner->token.data;
    binlog_name name;
    if (!tandem_sql_accept_table(scanner, &name)) return TANDEM_OK;
    sql_scanner columns = *scanner;
    binlog_cascade found = {.child = child};
    read_actions(scanner, &found);
    if (!found.on_delete && !found.on_update) return TANDEM_OK;
    add_to_hash(child, (tandem_bytes){start, (size_t)((const char *)scanner->token.data - start)});

    binlog_table *parent;
    tandem_status status = want(self, &name, &parent);
    if (status != TANDEM_OK) return status;
    binlog_cascade *cascade = malloc(sizeof *cascade);
    if (!cascade) return tandem_no_memory();
    *cascade = found;
    LL_PREPEND(parent->cascades, cascade);
    if (found.on_update) mark_cascading(parent, columns);
    return TANDEM_OK;
}

static void add_quoted(tandem_builder *sql, const char *before, const char *name) {
    tandem_builder_add(sql, tandem_str(before));
    tandem_builder_add_char(sql, '`');
    for (; *name; name++) {
        if (*name == '`') tandem_builder_add_char(sql, '`');
        tandem_builder_add_char(sql, *name);
    }
    tandem_builder_add_char(sql, '`');
}

/* MariaDB's information_schema hides a foreign key's actions from a user who may only SELECT. */
static tandem_status load_foreign_keys(loader *self, binlog_table *table) {
    tandem_builder sql = {0};
    tandem_db_rows rows = {0};
    add_quoted(&sql, "SHOW CREATE TABLE ", table->name.schema);
    add_quoted(&sql, ".", table->name.table);
    tandem_builder_add_char(&sql, '\0');
    tandem_status status = sql.failed ? tandem_no_memory()
                                      : tandem_db_query(self->db, sql.buffer.data, NULL, 0, &rows);
    if (status == TANDEM_OK && rows.count) {
        sql_scanner scanner = tandem_sql_scan(&(binlog_query){
            tandem_str(table->name.schema), tandem_db_cell(&rows, 0, 1), .has_escapes = true});
        while (status == TANDEM_OK && scanner.kind != SQL_END) {
            table->is_versioned |= tandem_sql_is(&scanner, "VERSIONING ");
            if (!tandem_sql_accept(&scanner, "REFERENCES "))
                tandem_sql_advance(&scanner);
            else
                status = add_foreign_key(self, table, &scanner);
        }
    }
    tandem_db_rows_free(&rows);
    tandem_builder_free(&sql);
    table->hash += table->is_versioned;
    if (status != TANDEM_REFUSED) return status;
    unsigned code = mysql_errno(tandem_db_mysql(self->db));
    table->is_forbidden = code == ER_TABLEACCESS_DENIED_ERROR || code == ER_DBACCESS_DENIED_ERROR;
    table->is_doubtful = true;
    add_to_hash(table, tandem_str("refused"));
    return TANDEM_OK;
}

static tandem_status want_covered(loader *self) {
    tandem_db_rows rows = {0};
    tandem_status status = tandem_db_query(self->db, BINLOG_SELECT_TABLES, NULL, 0, &rows);
    for (size_t row = 0; status == TANDEM_OK && row < rows.count; row++) {
        binlog_name name;
        binlog_table *table;
        tandem_binlog_name_copy(name.schema, tandem_db_cell(&rows, row, 0));
        tandem_binlog_name_copy(name.table, tandem_db_cell(&rows, row, 1));
        if (binlog_is_covered(self->rules, &name)) status = want(self, &name, &table);
    }
    tandem_db_rows_free(&rows);
    return status;
}

tandem_status tandem_binlog_schema_load(tandem_db *db, const tandem_rules *rules,
                                        binlog_schema *schema) {
    *schema = (binlog_schema){.hash = 1};
    loader self = {.db = db, .rules = rules, .schema = schema};
    tandem_status status = want_covered(&self);
    /* The list grows by their parents, in no fixed order. */
    for (binlog_table *table = schema->tables; table && status == TANDEM_OK; table = table->next) {
        status = load_foreign_keys(&self, table);
        schema->hash += table->hash;
    }
    tandem_db_rows_free(&self.rows);
    return status;
}

tandem_status tandem_binlog_table_check(tandem_db *db, const tandem_rules *rules,
                                        const binlog_table *table, bool *is_same) {
    binlog_schema schema = {0};
    loader self = {.db = db, .rules = rules, .schema = &schema};
    binlog_table *fresh;
    tandem_status status = want(&self, &table->name, &fresh);
    if (status == TANDEM_OK) status = load_foreign_keys(&self, fresh);
    *is_same = status == TANDEM_OK && fresh->hash == table->hash;
    tandem_db_rows_free(&self.rows);
    tandem_binlog_schema_free(&schema);
    return status;
}
