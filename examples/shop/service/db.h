/* The shop's database: products, each in a category that has a discount. Knows no cache.
 *
 * Each call is a transaction of its own, so a read sees all that was committed before it began,
 * which is what Tandem asks of a loader. A `shop_db` is one connection, for one thread.
 * Calls return SQLITE_OK, SQLITE_NOTFOUND if there is no such row, or an SQLite error. */
#ifndef SHOP_DB_H
#define SHOP_DB_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SHOP_PAGE_SIZE = 10 };

/** A product's public name: any text. */
typedef struct shop_sku {
    const char *text;
    size_t size;
} shop_sku;

typedef struct shop_product {
    int64_t id;
    int64_t category;
    int64_t price_cents;      /**< After the category's discount. */
    int64_t version;          /**< Of the product's row. */
    int64_t category_version; /**< Of the category's row. */
} shop_product;

typedef struct shop_page {
    int64_t count;
    shop_product products[SHOP_PAGE_SIZE]; /**< Zeroed from `count` on. */
} shop_page;

typedef enum shop_statement {
    DB_PRODUCT,
    DB_PAGE,
    DB_ADD_CATEGORY,
    DB_ADD_PRODUCT,
    DB_SET_PRICE,
    DB_SET_LISTED,
    DB_SET_DISCOUNT,
    DB_STATEMENT_COUNT
} shop_statement;

typedef struct shop_db {
    sqlite3 *connection;
    sqlite3_stmt *statements[DB_STATEMENT_COUNT];
    uint64_t queries; /**< Reads made so far. */
} shop_db;

/** Opens the file, and creates it and its tables if need be. Call db_close() even if it fails. */
int db_open(shop_db *db, const char *path);
void db_close(shop_db *db);

/** Why the last call failed. */
const char *db_error(const shop_db *db);

/** Reads a product that is listed. */
int db_product(shop_db *db, shop_sku sku, shop_product *product);

/** Reads a page of a category's listed products, in order of id. Pages count from 0. */
int db_page(shop_db *db, int64_t category, int64_t number, shop_page *page);

int db_add_category(shop_db *db, int64_t id);
int db_add_product(shop_db *db, int64_t id, shop_sku sku, int64_t category, int64_t price_cents);

/** Also gives the product's id. */
int db_set_price(shop_db *db, shop_sku sku, int64_t price_cents, int64_t *id);
int db_set_listed(shop_db *db, shop_sku sku, bool listed);
int db_set_discount(shop_db *db, int64_t category, int64_t percent);

#endif
