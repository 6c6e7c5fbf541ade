/* A shop's catalogue, read through Tandem. This is the part to copy.
 *
 *   namespace   key                 dies with
 *   products    the SKU             its key; the tag category:ID
 *   offers      the SKU             the product that its loader read
 *   lists       CATEGORY/PAGE       the namespace; the tags category:ID and product:ID
 *
 * A `shop_service` is for one thread, because of its SQLite connection and its buffer. Tandem's
 * handles are not: a threaded service opens them once and shares them. */
#ifndef SHOP_H
#define SHOP_H

#include "db.h"

#include <tandem.h>

typedef enum shop_status {
    SHOP_OK,
    SHOP_NOT_FOUND,
    SHOP_QUEUED, /**< Committed, and seen here. Other processes hear of it once Redis is back. */
    SHOP_ERROR   /**< `error` says why. */
} shop_status;

/** What a product costs, delivered. */
typedef struct shop_offer {
    shop_product product;
    int64_t total_cents;
} shop_offer;

typedef struct shop_service {
    shop_db db;
    tandem_cache *cache;
    tandem_cache *products, *offers, *lists; /**< Namespaces of `cache`. */
    tandem_buffer value;                     /**< Reused, so that a hit allocates nothing. */
    const char *error;                       /**< Valid until the next call. */
} shop_service;

/** Processes that share a database share the name and the Redis in `config`. Call shop_close() even
 * if it fails. */
shop_status shop_open(shop_service *shop, tandem_config config, const char *db_path);

/** SHOP_ERROR if invalidations that were queued never reached Redis. */
shop_status shop_close(shop_service *shop);

/* Reads. A `fresh` one sees every write that has returned SHOP_OK in any process: for checkout. */
shop_status shop_get_product(shop_service *shop, shop_sku sku, bool fresh, shop_product *product);
shop_status shop_get_offer(shop_service *shop, shop_sku sku, bool fresh, shop_offer *offer);
shop_status shop_get_page(shop_service *shop, int64_t category, int64_t number, bool fresh,
                          shop_page *page);

/* Writes. */
shop_status shop_set_price(shop_service *shop, shop_sku sku, int64_t price_cents);
shop_status shop_set_discount(shop_service *shop, int64_t category, int64_t percent);
shop_status shop_set_listed(shop_service *shop, shop_sku sku, bool listed);

/** Adds tax and shipping. */
shop_offer shop_make_offer(shop_product product);

#endif
