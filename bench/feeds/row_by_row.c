/* An outbox worker that claims, invalidates and deletes one row at a time, as quickly as that can
 * be done: its statements are prepared, and it walks the primary key, so it never passes a deleted
 * row again. Its session has the settings of Tandem's. It prints the rows that it did a second. */
#include "../bench.h"
#include "feeds/db/db.h"

#include <libpq-fe.h>
#include <mysql.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

enum { FIND, CLAIM, DELETE, STATEMENTS };

#define NEXT(id) "FROM tandem_outbox WHERE id > " id " AND claim IS NULL ORDER BY id"
#define TAKE "UPDATE tandem_outbox SET state = 'claimed', claim = 1, due_us = due_us + 20000000 "
#define RETURNING ") RETURNING id, target"
#define REMOVE "DELETE FROM tandem_outbox WHERE claim = 1 AND id = "

typedef struct worker {
    void *prepared[STATEMENTS]; /* NULL where a dialect needs none; for PostgreSQL, the names */
    /* Gives the statement `id`. If it returns a row, takes `id` and `target` from that. */
    void (*run)(struct worker *self, void *statement);
    PGconn *postgres;
    int64_t id;
    char target[64];
} worker;

static void run_postgres(worker *self, void *statement) {
    char id[24];
    snprintf(id, sizeof id, "%lld", (long long)self->id);
    PGresult *result =
        PQexecPrepared(self->postgres, statement, 1, (const char *[]){id}, NULL, NULL, 0);
    if (*PQresultErrorMessage(result)) bench_fail("%s", PQresultErrorMessage(result));
    if (PQntuples(result)) {
        self->id = strtoll(PQgetvalue(result, 0, 0), NULL, 10);
        snprintf(self->target, sizeof self->target, "%s", PQgetvalue(result, 0, 1));
    }
    PQclear(result);
}

static void prepare_postgres(worker *self, tandem_db *db) {
    bench_ok(tandem_db_run(
        db, "SET synchronous_commit = off; SET enable_seqscan = off; SET enable_bitmapscan = off; "
            "SET enable_sort = off; SET jit = off; PREPARE remove AS " REMOVE "$1; "
            "PREPARE claim AS " TAKE
            "WHERE id = (SELECT id " NEXT("$1") " LIMIT 1 FOR UPDATE SKIP LOCKED" RETURNING));
    *self = (worker){{NULL, "claim", "remove"}, run_postgres, .postgres = tandem_db_postgres(db)};
}

static void run_mysql(worker *self, void *statement) {
    MYSQL_BIND cells[] = {{.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &self->id},
                          {.buffer_type = MYSQL_TYPE_STRING,
                           .buffer = self->target,
                           .buffer_length = sizeof self->target}};
    if (mysql_stmt_bind_param(statement, cells) || mysql_stmt_execute(statement))
        bench_fail("%s", mysql_stmt_error(statement));
    if (!mysql_stmt_field_count(statement) || mysql_stmt_bind_result(statement, cells)) return;
    while (mysql_stmt_fetch(statement) == 0) continue;
}

static void prepare_mysql(worker *self, tandem_db *db) {
    const char *sql[] = {"SELECT id, target " NEXT("?") " LIMIT 1",
                         TAKE "WHERE id = ? AND claim IS NULL", REMOVE "?"};
    bench_ok(tandem_db_run(db, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"));
    self->run = run_mysql;
    for (size_t i = 0; i < STATEMENTS; i++) {
        self->prepared[i] = mysql_stmt_init(tandem_db_mysql(db));
        if (!self->prepared[i] || mysql_stmt_prepare(self->prepared[i], sql[i], strlen(sql[i])))
            bench_fail("%s", mysql_error(tandem_db_mysql(db)));
    }
}

static void run_sqlite(worker *self, void *statement) {
    sqlite3_bind_int64(statement, 1, self->id);
    while (sqlite3_step(statement) == SQLITE_ROW) {
        self->id = sqlite3_column_int64(statement, 0);
        snprintf(self->target, sizeof self->target, "%s", sqlite3_column_text(statement, 1));
    }
    if (sqlite3_reset(statement)) bench_fail("%s", sqlite3_errmsg(sqlite3_db_handle(statement)));
}

static void prepare_sqlite(worker *self, const char *url) {
    const char *sql[] = {NULL, TAKE "WHERE id = (SELECT id " NEXT("?") " LIMIT 1" RETURNING,
                         REMOVE "?"};
    sqlite3 *db;
    if (sqlite3_open(url + strlen("sqlite:///"), &db)) bench_fail("%s", sqlite3_errmsg(db));
    self->run = run_sqlite;
    for (size_t i = CLAIM; i < STATEMENTS; i++) {
        sqlite3_stmt *statement;
        if (sqlite3_prepare_v2(db, sql[i], -1, &statement, NULL))
            bench_fail("%s", sqlite3_errmsg(db));
        self->prepared[i] = statement;
    }
}

/* Returns whether there was a row. */
static bool serve_row(worker *self, tandem_cache *cache) {
    int64_t last_id = self->id;
    if (self->prepared[FIND]) self->run(self, self->prepared[FIND]);
    self->run(self, self->prepared[CLAIM]);
    if (self->id == last_id) return false;
    bench_ok(tandem_invalidate(cache, tandem_str(self->target)));
    self->run(self, self->prepared[DELETE]);
    return true;
}

int main(int argc, char **argv) {
    if (argc != 5) bench_fail("usage: tandem-row-by-row DB_URL REDIS_URL CACHE SECONDS");
    tandem_config config = TANDEM_CONFIG_INIT;
    config.redis_url = argv[2];
    config.name = argv[3];
    config.redis_timeout_ms = 10000;
    tandem_cache *cache;
    bench_ok(tandem_open(&config, &cache));

    tandem_db *db;
    bench_ok(tandem_db_open(argv[1], NULL, &db));
    worker self = {0};
    if (tandem_db_dialect(db) == TANDEM_POSTGRES)
        prepare_postgres(&self, db);
    else if (tandem_db_dialect(db) == TANDEM_MYSQL)
        prepare_mysql(&self, db);
    else
        prepare_sqlite(&self, argv[1]);

    uint64_t began_ns = bench_now_ns(), rows = 0;
    uint64_t until_ns = began_ns + (uint64_t)(strtod(argv[4], NULL) * 1e9);
    while (bench_now_ns() < until_ns && serve_row(&self, cache)) rows++;
    printf("%.0f\n", (double)rows * 1e9 / (double)(bench_now_ns() - began_ns));
    tandem_close(cache);
    return 0;
}
