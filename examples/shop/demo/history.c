#include "history.h"

#include "journal.h"

#include <stdlib.h>

/* A change updates one row, so the n-th row of `past` is the one that was gone in state n. */
static const char triggers[] =
    "CREATE TABLE past (until INTEGER PRIMARY KEY, source, id, version, amount, category, listed);"
    "CREATE TRIGGER keep_product AFTER UPDATE ON products BEGIN INSERT INTO past VALUES"
    "  (NULL, 'products', old.id, old.version, old.price_cents, old.category, old.listed); END;"
    "CREATE TRIGGER keep_category AFTER UPDATE ON categories BEGIN INSERT INTO past VALUES"
    "  (NULL, 'categories', old.id, old.version, old.discount_percent, 0, 0); END;";

#define ALL_VERSIONS(table, columns)                                                               \
    "SELECT until, id, version, amount, category, listed FROM past WHERE source = '" table "'"     \
    " UNION ALL SELECT 0xFFFFFFFF, id, version, " columns " FROM " table " ORDER BY id, version"

typedef struct row_version {
    uint32_t since, until; /* the states that held it, `until` excluded */
    int64_t version, amount, category;
    bool listed;
} row_version;

typedef struct table_history {
    row_version *versions; /* by id, then oldest first */
    size_t *oldest;        /* by id: an index into `versions` */
    uint32_t rows;         /* ids run from 0 with no gaps */
} table_history;

struct demo_history {
    table_history products, categories;
};

static void check_sql(const shop_db *db, int code) {
    if (code != SQLITE_OK) die("cannot use the database's history: %s", db_error(db));
}

void history_start(const char *db_path) {
    shop_db db;
    check_sql(&db, db_open(&db, db_path));
    check_sql(&db, sqlite3_exec(db.connection, triggers, NULL, NULL, NULL));
    db_close(&db);
}

static sqlite3_stmt *prepare(const shop_db *db, const char *sql) {
    sqlite3_stmt *statement;
    check_sql(db, sqlite3_prepare_v2(db->connection, sql, -1, &statement, NULL));
    return statement;
}

static uint32_t count_rows(const shop_db *db, const char *sql) {
    sqlite3_stmt *statement = prepare(db, sql);
    int count = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int(statement, 0) : 0;
    check_sql(db, sqlite3_finalize(statement));
    return (uint32_t)count;
}

static table_history load_table(const shop_db *db, const char *sql, size_t max_versions) {
    table_history table = {.versions = allocate(max_versions, sizeof(row_version)),
                           .oldest = allocate(max_versions, sizeof(size_t))};
    sqlite3_stmt *statement = prepare(db, sql);
    uint32_t since = 0;
    for (size_t i = 0; i < max_versions && sqlite3_step(statement) == SQLITE_ROW; i++) {
        if (sqlite3_column_int64(statement, 1) == table.rows) {
            table.oldest[table.rows++] = i;
            since = 0;
        }
        table.versions[i] = (row_version){
            .since = since,
            .until = (uint32_t)sqlite3_column_int64(statement, 0),
            .version = sqlite3_column_int64(statement, 2),
            .amount = sqlite3_column_int64(statement, 3),
            .category = sqlite3_column_int64(statement, 4),
            .listed = sqlite3_column_int(statement, 5) != 0,
        };
        since = table.versions[i].until;
    }
    check_sql(db, sqlite3_finalize(statement));
    return table;
}

demo_history *history_load(const char *db_path, uint32_t changes) {
    shop_db db;
    check_sql(&db, db_open(&db, db_path));
    uint32_t recorded = count_rows(&db, "SELECT count(*) FROM past");
    if (recorded != changes)
        die("the writer made %u changes, but the database recorded %u", changes, recorded);

    demo_history *history = allocate(1, sizeof *history);
    history->products = load_table(&db, ALL_VERSIONS("products", "price_cents, category, listed"),
                                   count_rows(&db, "SELECT count(*) FROM products") + changes);
    history->categories = load_table(&db, ALL_VERSIONS("categories", "discount_percent, 0, 0"),
                                     CATEGORY_COUNT + changes);
    db_close(&db);
    return history;
}

void history_destroy(demo_history *history) {
    free(history->products.versions);
    free(history->products.oldest);
    free(history->categories.versions);
    free(history->categories.oldest);
    free(history);
}

/* The database in one state. `since` is the latest change to any row that was looked at. */
typedef struct snapshot {
    const demo_history *history;
    uint32_t state, since;
} snapshot;

static const row_version *row_in(snapshot *past, const table_history *table, int64_t id) {
    const row_version *row = &table->versions[table->oldest[id]];
    while (row->until <= past->state) row++;
    if (row->since > past->since) past->since = row->since;
    return row;
}

static bool product_in(snapshot *past, int64_t id, shop_product *product) {
    if (id >= past->history->products.rows) return false;
    const row_version *row = row_in(past, &past->history->products, id);
    if (!row->listed) return false;
    const row_version *category = row_in(past, &past->history->categories, row->category);
    *product = (shop_product){.id = id,
                              .category = row->category,
                              .price_cents = row->amount * (100 - category->amount) / 100,
                              .version = row->version,
                              .category_version = category->version};
    return true;
}

static shop_page page_in(snapshot *past, int64_t category, int64_t number) {
    shop_page page = {0};
    int64_t to_skip = number * SHOP_PAGE_SIZE;
    /* Categories are dealt out in turn, so a category's first product has the category's id. */
    for (int64_t id = category; id < past->history->products.rows && page.count < SHOP_PAGE_SIZE;
         id += CATEGORY_COUNT - 1) {
        shop_product product;
        if (category_of((uint32_t)id) != category) break;
        if (product_in(past, id, &product) && to_skip-- <= 0) page.products[page.count++] = product;
    }
    return page;
}

static uint64_t digest_in(snapshot *past, demo_request request) {
    if (request.kind == READ_PAGE) {
        shop_page page = page_in(past, category_of(request.product), page_of(request.product));
        return digest_of(&page, sizeof page);
    }
    shop_product product;
    if (!product_in(past, request.product, &product)) return DIGEST_NOT_FOUND;
    if (request.kind == READ_PRODUCT) return digest_of(&product, sizeof product);
    shop_offer offer = shop_make_offer(product);
    return digest_of(&offer, sizeof offer);
}

history_answer history_ask(const demo_history *history, demo_request request, uint32_t state) {
    snapshot past = {history, state, 0};
    uint64_t digest = digest_in(&past, request);
    return (history_answer){digest, past.since};
}
