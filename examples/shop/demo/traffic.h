/* What the readers will ask for, and the catalogue that goes with it. Fixed before they start. */
#ifndef DEMO_TRAFFIC_H
#define DEMO_TRAFFIC_H

#include "shop.h"

/* Product 0 is alone in category 0, and is not in the traffic: it times invalidations. */
enum { WATCHED_PRODUCT = 0, CATEGORY_COUNT = 101 };

typedef enum request_kind { READ_PRODUCT, READ_OFFER, READ_PAGE, REQUEST_KINDS } request_kind;

typedef struct demo_request {
    uint32_t product; /**< For a page: see category_of() and page_of(). */
    uint8_t kind;     /**< A request_kind. */
    bool fresh;
} demo_request;

typedef struct demo_traffic {
    shop_sku *skus; /**< By product id. */
    uint32_t sku_count;
    uint32_t stocked; /**< Ids from here on are asked for, but are not in the database. */
    demo_request *requests;
    size_t request_count;
    uint64_t trace_reads; /**< Keys counted in the trace, kept or not. 0: there is no trace. */
    bool trace_has_more;  /**< Counting stopped before the trace's end. */
} demo_traffic;

/** Products, offers and pages with a Zipf-like popularity, the same on every run. */
demo_traffic traffic_generate(size_t count);

/** A product for each key of a trace, and a read for each line, as far as a run could get. */
demo_traffic traffic_from_trace(const char *path);

void traffic_free(demo_traffic *traffic);

/** Creates the database, with the traffic's products in it. */
void traffic_stock(const demo_traffic *traffic, const char *db_path);

int64_t category_of(uint32_t product);

/** The page that shows `product` while the whole category is listed. */
int64_t page_of(uint32_t product);

#endif
