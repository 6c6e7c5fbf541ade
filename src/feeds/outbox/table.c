#include "feeds/outbox/table.h"

#include <ctype.h>

/* In the order of row.h. Long text is cut where it is past the limit even in hexadecimal; but not
 * by SQLite, whose substr() would also cut at a NUL. */
#define ROW(kind, target, namespace, namespaces)                                                   \
    "id, " kind ", " target ", " namespace ", " namespaces ", encoding, version, delay_ms, "       \
                                           "created_us, step, attempts, last_error"
#define CUT_ROW                                                                                    \
    ROW("left(kind, 100)", "left(target, 8194)", "left(namespace, 8194)",                          \
        "left(namespaces, 1000000)")
#define READY "created_us + CASE WHEN step >= 2 THEN coalesce(delay_ms, 0) * 1000 ELSE 0 END"
_Static_assert(TANDEM_STEP_DELAYED == 2, "READY names it");

static const struct {
    const char *name, *text[TANDEM_SQLITE + 1];
} phrases[] = {
    {"{now}", {TANDEM_POSTGRES_US("statement_timestamp()"), TANDEM_MYSQL_US, TANDEM_SQLITE_US}},
    {"{by_state}",
     {"tandem_outbox", "tandem_outbox FORCE INDEX (tandem_outbox_due)",
      "tandem_outbox INDEXED BY tandem_outbox_due"}},
    /* MySQL would scan a small table, and wait for each uncommitted row in it. */
    {"{by_id}",
     {"tandem_outbox", "tandem_outbox FORCE INDEX (PRIMARY)", "tandem_outbox NOT INDEXED"}},
    {"{delete}",
     {"DELETE FROM tandem_outbox", "DELETE tandem_outbox FROM tandem_outbox FORCE INDEX (PRIMARY)",
      "DELETE FROM tandem_outbox NOT INDEXED"}},
    {"{ready}", {READY, READY, READY}},
    {"{row}", {CUT_ROW, CUT_ROW, ROW("kind", "target", "namespace", "namespaces")}},
};

/* For one statement, since a pooler may lend the session to others. Whatever a crash undoes is
 * delivered again, so nothing waits for the disk. A queue's statistics are always out of date, so
 * the planner is held to the indexes. */
static const char postgres_settings[] =
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = off; "
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; "
    "SET LOCAL enable_sort = off; SET LOCAL jit = off; ";

static void add_text(tandem_builder *builder, const char *text) {
    tandem_builder_add(builder, tandem_str(text));
}

static void add_number(tandem_builder *builder, int64_t number) {
    if (number < 0) tandem_builder_add_char(builder, '-');
    tandem_builder_add_decimal(builder, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void tandem_table_clear_ids(tandem_table *table) { tandem_builder_reset(&table->ids); }

void tandem_table_add_id(tandem_table *table, int64_t id) {
    if (table->ids.buffer.size) tandem_builder_add_char(&table->ids, ',');
    add_number(&table->ids, id);
}

void tandem_table_take_ids(tandem_table *table) {
    tandem_table_clear_ids(table);
    for (size_t i = 0; i < table->rows.count; i++)
        tandem_table_add_id(table, tandem_db_cell_number(&table->rows, i, 0));
}

static void add_phrase(tandem_table *table, tandem_bytes name, const char *const *words) {
    tandem_dialect dialect = tandem_db_dialect(table->db);
    char first = ((const char *)name.data)[1];
    if (words && isdigit((unsigned char)first)) add_text(&table->sql, words[first - '1']);
    for (size_t i = 0; i < TANDEM_COUNT(phrases); i++)
        if (tandem_bytes_equal(name, tandem_str(phrases[i].name)))
            add_text(&table->sql, phrases[i].text[dialect]);
    if (!tandem_bytes_equal(name, tandem_str("{ids}"))) return;
    add_text(&table->sql, dialect == TANDEM_POSTGRES ? "id = ANY('{" : "id IN (");
    tandem_builder_add(&table->sql, tandem_builder_bytes(&table->ids));
    add_text(&table->sql, dialect == TANDEM_POSTGRES ? "}')" : ")");
    table->sql.failed |= table->ids.failed;
}

/* Numbers are written in place, since PostgreSQL takes no parameters along with its settings. */
static void compose(tandem_table *table, const char *sql, const char *const *words,
                    const tandem_db_value *numbers) {
    while (*sql) {
        size_t size = strcspn(sql + 1, "{$") + 1;
        if (*sql == '{') {
            size = strcspn(sql, "}") + 1;
            add_phrase(table, (tandem_bytes){sql, size}, words);
        } else if (*sql == '$' && numbers) {
            size = 2;
            add_number(&table->sql, numbers[sql[1] - '1'].number);
        } else {
            tandem_builder_add(&table->sql, (tandem_bytes){sql, size});
        }
        sql += size;
    }
}

tandem_status tandem_table_query(tandem_table *table, const char *sql, const char *const *words,
                                 const tandem_db_value *values, size_t count) {
    bool has_only_numbers = true;
    for (size_t i = 0; i < count; i++) has_only_numbers &= values[i].type == TANDEM_DB_NUMBER;
    tandem_builder_reset(&table->sql);
    if (has_only_numbers && tandem_db_dialect(table->db) == TANDEM_POSTGRES)
        add_text(&table->sql, postgres_settings);
    compose(table, sql, words, has_only_numbers ? values : NULL);
    if (table->sql.failed) return tandem_no_memory();
    return tandem_db_query(table->db, table->sql.buffer.data, values, has_only_numbers ? 0 : count,
                           &table->rows);
}

void tandem_table_close(tandem_table *table) {
    tandem_db_close(table->db);
    tandem_db_rows_free(&table->rows);
    tandem_builder_free(&table->ids);
    tandem_builder_free(&table->sql);
    table->db = NULL;
}

tandem_status tandem_table_give_text(tandem_builder *text, tandem_buffer *buffer) {
    *buffer = text->buffer;
    if (text->failed) buffer->size = 0;
    return text->failed ? tandem_no_memory() : TANDEM_OK;
}
