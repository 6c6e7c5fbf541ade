/* Creating the tables, and knowing them again. */
#include "feeds/outbox/table.h"

/* A writer's mistake should make a dead letter and not fail its transaction, so its columns take
 * anything. MySQL's are too wide for any name to be cut down to a valid one. */
#define OUTBOX(id, text, word, now)                                                                \
    "CREATE TABLE IF NOT EXISTS tandem_outbox (\n"                                                 \
    "    id " id ",\n"                                                                             \
    "    kind " text ",\n"                                                                         \
    "    target " text ",\n"                                                                       \
    "    namespace " text ",\n"                                                                    \
    "    namespaces " text ",\n"                                                                   \
    "    encoding " text ",\n"                                                                     \
    "    version BIGINT,\n"                                                                        \
    "    delay_ms BIGINT,\n"                                                                       \
    "    created_us BIGINT NOT NULL DEFAULT (" now "),\n"                                          \
    "    due_us BIGINT NOT NULL DEFAULT (" now "),\n"                                              \
    "    state " word " NOT NULL DEFAULT 'pending',\n"                                             \
    "    step INTEGER NOT NULL DEFAULT 0,\n"                                                       \
    "    claim BIGINT,\n"                                                                          \
    "    attempts BIGINT NOT NULL DEFAULT 0,\n"                                                    \
    "    last_error TEXT"
#define INDEX "CREATE INDEX IF NOT EXISTS tandem_outbox_due ON tandem_outbox (state, due_us, id)"
#define FORMAT "CREATE TABLE IF NOT EXISTS tandem_outbox_format (version INTEGER PRIMARY KEY)"
#define FORMAT_ROW "INTO tandem_outbox_format (version) VALUES (1)"
#define ACTIVITY                                                                                   \
    "CREATE TABLE IF NOT EXISTS tandem_outbox_activity (\n"                                        \
    "    at_us BIGINT NOT NULL,\n"                                                                 \
    "    token BIGINT NOT NULL,\n"                                                                 \
    "    delivered BIGINT NOT NULL,\n"                                                             \
    "    retries BIGINT NOT NULL,\n"                                                               \
    "    rejected BIGINT NOT NULL,\n"                                                              \
    "    delays BIGINT NOT NULL,\n"                                                                \
    "    delay_sum_us BIGINT NOT NULL,\n"                                                          \
    "    delay_max_us BIGINT NOT NULL,\n"                                                          \
    "    PRIMARY KEY (at_us, token)\n"                                                             \
    ")"
#define NAMES "('tandem_outbox', 'tandem_outbox_format', 'tandem_outbox_activity')"

enum { TABLE_COUNT = 3, MOST_STATEMENTS = 9 };

typedef struct schema {
    const char *list; /* those of the tables that exist */
    const char *begin, *end;
    const char *statements[MOST_STATEMENTS];
} schema;

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): the statements are put together from parts */
/* clang-format off */
static const schema schemas[] = {
    [TANDEM_POSTGRES] = {
        "SELECT relname FROM pg_class WHERE relname IN " NAMES " AND pg_table_is_visible(oid)",
        "BEGIN ISOLATION LEVEL READ COMMITTED; "
        "SELECT pg_advisory_xact_lock(hashtext('tandem_outbox'))",
        "COMMIT",
        {FORMAT, "INSERT " FORMAT_ROW " ON CONFLICT DO NOTHING", ACTIVITY,
         OUTBOX("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "TEXT", "TEXT COLLATE \"C\"",
                TANDEM_POSTGRES_US("clock_timestamp()"))
         "\n) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,\n"
         /* Giving pages back would lock writers out. */
         "        vacuum_truncate = false)",
         INDEX,
         "CREATE OR REPLACE FUNCTION tandem_outbox_notify() RETURNS trigger LANGUAGE plpgsql AS\n"
         "    $$ BEGIN NOTIFY tandem_outbox; RETURN NULL; END $$",
         "DROP TRIGGER IF EXISTS tandem_outbox_notify ON tandem_outbox",
         "CREATE TRIGGER tandem_outbox_notify AFTER INSERT ON tandem_outbox FOR EACH STATEMENT\n"
         "    WHEN (" TANDEM_NOTIFIES ")\n"
         "    EXECUTE FUNCTION tandem_outbox_notify()"}},
    [TANDEM_MYSQL] = {
        "SELECT table_name FROM information_schema.tables "
        "WHERE table_schema = DATABASE() AND table_name IN " NAMES,
        "DO GET_LOCK('tandem_outbox', 20)",
        "DO RELEASE_LOCK('tandem_outbox')",
        {FORMAT " ENGINE = InnoDB", "INSERT IGNORE " FORMAT_ROW, ACTIVITY " ENGINE = InnoDB",
         OUTBOX("BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY", "MEDIUMTEXT",
                "VARCHAR(8) CHARACTER SET ascii COLLATE ascii_bin", TANDEM_MYSQL_US)
         ",\n    INDEX tandem_outbox_due (state, due_us, id)\n"
         ") ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"}},
    [TANDEM_SQLITE] = {
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name IN " NAMES,
        "BEGIN IMMEDIATE",
        "COMMIT",
        {FORMAT, "INSERT OR IGNORE " FORMAT_ROW, ACTIVITY " WITHOUT ROWID",
         OUTBOX("INTEGER PRIMARY KEY AUTOINCREMENT", "TEXT", "TEXT", TANDEM_SQLITE_US) "\n)",
         INDEX}},
};
/* clang-format on */
/* NOLINTEND(bugprone-suspicious-missing-comma) */

tandem_status tandem_table_check_format(int64_t format) {
    if (format == TANDEM_OUTBOX_FORMAT) return TANDEM_OK;
    if (format < TANDEM_OUTBOX_FORMAT)
        return tandem_fail(TANDEM_REFUSED, "the database has no outbox, or only part of one: run "
                                           "tandem outbox init");
    return tandem_fail(TANDEM_REFUSED,
                       "the outbox has format %lld, and Tandem %s reads up to %d: upgrade Tandem",
                       (long long)format, TANDEM_VERSION, TANDEM_OUTBOX_FORMAT);
}

static bool has_listed(const tandem_db_rows *rows, const char *name) {
    for (size_t i = 0; i < rows->count; i++)
        if (tandem_bytes_equal(tandem_db_cell(rows, i, 0), tandem_str(name))) return true;
    return false;
}

/* `*format` is 0 if there is something left to create. */
static tandem_status read_format(tandem_table *table, int64_t *format) {
    *format = 0;
    const char *list = schemas[tandem_db_dialect(table->db)].list;
    tandem_status status = tandem_db_query(table->db, list, NULL, 0, &table->rows);
    if (status != TANDEM_OK) return status;
    if (!has_listed(&table->rows, "tandem_outbox_format"))
        return has_listed(&table->rows, "tandem_outbox")
                   ? tandem_fail(TANDEM_REFUSED, "there is a table tandem_outbox but no "
                                                 "tandem_outbox_format: either it is not Tandem's, "
                                                 "or this user lacks a right")
                   : TANDEM_OK;
    bool is_whole = table->rows.count == TABLE_COUNT;
    status = tandem_db_query(table->db, "SELECT max(version) FROM tandem_outbox_format", NULL, 0,
                             &table->rows);
    if (status == TANDEM_OK && (is_whole || tandem_table_number(table, 0) > TANDEM_OUTBOX_FORMAT))
        *format = tandem_table_number(table, 0);
    return status;
}

/* READ COMMITTED takes no gap locks, but a binary log of statements does not allow it. MariaDB
 * would make a long list of ids into a join, which may scan. */
static tandem_status set_up_mysql(tandem_table *table) {
    tandem_status status = tandem_table_run(table, "SHOW VARIABLES LIKE 'binlog_format'");
    if (status != TANDEM_OK) return status;
    bool logs_statements =
        table->rows.count &&
        tandem_bytes_equal(tandem_db_cell(&table->rows, 0, 1), tandem_str("STATEMENT"));
    status = tandem_table_query(
        table, "SET SESSION TRANSACTION ISOLATION LEVEL {1}",
        TANDEM_WORDS(logs_statements ? "REPEATABLE READ" : "READ COMMITTED"), NULL, 0);
    if (status != TANDEM_OK) return status;
    return tandem_table_run(table,
                            "SET sql_mode = 'STRICT_ALL_TABLES', sql_select_limit = 4294967295 "
                            "/*M!100318 , in_predicate_conversion_threshold = 0 */");
}

tandem_status tandem_table_open(tandem_table *table, const char *url,
                                const tandem_db_options *options) {
    *table = (tandem_table){0};
    int64_t format = 0;
    tandem_status status = tandem_db_open(url, options, &table->db);
    if (status == TANDEM_OK && tandem_db_dialect(table->db) == TANDEM_MYSQL)
        status = set_up_mysql(table);
    if (status == TANDEM_OK) status = read_format(table, &format);
    return status == TANDEM_OK ? tandem_table_check_format(format) : status;
}

/* Closing the connection undoes or unlocks what a failure leaves. */
static tandem_status create(tandem_table *table, int64_t *format) {
    const schema *own = &schemas[tandem_db_dialect(table->db)];
    tandem_status status = tandem_db_run(table->db, own->begin);
    if (status == TANDEM_OK) status = read_format(table, format);
    for (const char *const *each = own->statements; *each && !*format && status == TANDEM_OK;
         each++)
        status = tandem_db_run(table->db, *each);
    return status == TANDEM_OK ? tandem_db_run(table->db, own->end) : status;
}

/* An outbox that is whole is only read, so that no writer waits, nor is waited for. */
tandem_status tandem_outbox_init(const char *db_url) {
    tandem_table table = {0};
    int64_t format = 0;
    tandem_status status =
        tandem_db_open(db_url, &(tandem_db_options){.may_create = true}, &table.db);
    /* Without the lock a racing init may be half seen, so only success counts. */
    if (status == TANDEM_OK && (read_format(&table, &format) != TANDEM_OK || !format))
        status = create(&table, &format);
    tandem_table_close(&table);
    return status == TANDEM_OK && format ? tandem_table_check_format(format) : status;
}

tandem_status tandem_outbox_init_sql(const char *db_url, tandem_buffer *sql) {
    if (!sql) return tandem_fail(TANDEM_INVALID, "sql is NULL");
    sql->size = 0;
    tandem_dialect dialect;
    tandem_status status = tandem_db_url_dialect(db_url, &dialect);
    if (status != TANDEM_OK) return status;
    tandem_builder text = {.buffer = *sql};
    for (const char *const *each = schemas[dialect].statements; *each; each++) {
        tandem_builder_add(&text, tandem_str(*each));
        tandem_builder_add(&text, tandem_str(";\n"));
    }
    return tandem_table_give_text(&text, sql);
}
