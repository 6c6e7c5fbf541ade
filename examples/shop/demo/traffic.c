#include "traffic.h"

#include "options.h"
#include "support.h"
#include "trace.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define uthash_fatal(message) die("%s", message)
#include <uthash.h>

enum { PRODUCTS = 3000, UNKNOWN_SKUS = 100 };

/* A trace is kept up to the first of these limits, which bound memory and the time to stock the
 * database. The rest is only counted, until TRACE_TIME_NS is up. */
enum { TRACE_READS = MAX_READS, TRACE_KEYS = 300000, TRACE_KEY_BYTES = 32 << 20 };
#define TRACE_TIME_NS (4 * SECOND_NS)

enum { FIRST_PRICE_CENTS = 1000 };

int64_t category_of(uint32_t product) {
    return product == WATCHED_PRODUCT ? 0 : 1 + (product - 1) % (CATEGORY_COUNT - 1);
}

int64_t page_of(uint32_t product) {
    return product == WATCHED_PRODUCT ? 0 : (product - 1) / (CATEGORY_COUNT - 1) / SHOP_PAGE_SIZE;
}

static uint32_t add_sku(demo_traffic *traffic, const char *text, size_t size) {
    traffic->skus[traffic->sku_count] = (shop_sku){memcpy(allocate(size, 1), text, size), size};
    return traffic->sku_count++;
}

static demo_traffic traffic_create(size_t max_skus, size_t max_requests) {
    demo_traffic traffic = {.skus = allocate(max_skus + 1, sizeof(shop_sku)),
                            .requests = allocate(max_requests, sizeof(demo_request))};
    static const char watched[] = "watched\n"; /* no line of a trace can be this */
    add_sku(&traffic, watched, sizeof watched - 1);
    return traffic;
}

void traffic_free(demo_traffic *traffic) {
    for (uint32_t i = 0; i < traffic->sku_count; i++) free((void *)traffic->skus[i].text);
    free(traffic->skus);
    free(traffic->requests);
}

static demo_request random_request(unsigned short seed[3]) {
    double kind = erand48(seed);
    bool unknown = erand48(seed) < 0.02;
    /* The logarithm is uniform, so product n is asked for about 1/n as often as the first. */
    uint32_t rank = (uint32_t)pow(unknown ? UNKNOWN_SKUS : PRODUCTS, erand48(seed));
    demo_request request = {.product = unknown ? PRODUCTS + rank : rank,
                            .fresh = erand48(seed) < 0.01};
    if (kind < 0.1) request.kind = READ_OFFER;
    if (kind > 0.8) request.kind = READ_PAGE;
    return request;
}

demo_traffic traffic_generate(size_t count) {
    demo_traffic traffic = traffic_create(PRODUCTS + UNKNOWN_SKUS, count);
    for (int id = 1; id <= PRODUCTS + UNKNOWN_SKUS; id++) {
        char sku[16];
        add_sku(&traffic, sku, (size_t)snprintf(sku, sizeof sku, "SKU-%05d", id));
    }
    traffic.stocked = PRODUCTS + 1;

    unsigned short seed[3] = {1, 2, 3};
    while (traffic.request_count < count)
        traffic.requests[traffic.request_count++] = random_request(seed);
    return traffic;
}

typedef struct known_key {
    UT_hash_handle hh;
} known_key;

typedef struct trace_import {
    demo_traffic traffic;
    known_key *keys; /* by product id */
    known_key *index;
    size_t key_bytes;
} trace_import;

static void import_key(void *context, const char *key, size_t size) {
    trace_import *import = context;
    demo_traffic *traffic = &import->traffic;
    traffic->trace_reads++;
    if (traffic->request_count == TRACE_READS || traffic->sku_count > TRACE_KEYS ||
        import->key_bytes >= TRACE_KEY_BYTES)
        return;

    known_key *known;
    HASH_FIND(hh, import->index, key, (unsigned)size, known);
    if (!known) {
        uint32_t id = add_sku(traffic, key, size);
        known = &import->keys[id];
        HASH_ADD_KEYPTR(hh, import->index, traffic->skus[id].text, (unsigned)size, known);
        import->key_bytes += size;
    }
    traffic->requests[traffic->request_count++] =
        (demo_request){.product = (uint32_t)(known - import->keys), .kind = READ_PRODUCT};
}

demo_traffic traffic_from_trace(const char *path) {
    trace_import import = {.traffic = traffic_create(TRACE_KEYS, TRACE_READS),
                           .keys = allocate(TRACE_KEYS + 1, sizeof(known_key))};
    bool ended = trace_read(path, now_ns() + TRACE_TIME_NS, import_key, &import);
    HASH_CLEAR(hh, import.index);
    free(import.keys);
    if (import.traffic.request_count == 0) die("%s: found no keys; expected one per line", path);
    import.traffic.trace_has_more = !ended;
    import.traffic.stocked = import.traffic.sku_count;
    return import.traffic;
}

void traffic_stock(const demo_traffic *traffic, const char *db_path) {
    shop_db db;
    int code = db_open(&db, db_path);
    if (code == SQLITE_OK) /* 64 MB of pages, as a trace's keys arrive in no order */
        code = sqlite3_exec(db.connection, "PRAGMA cache_size = -64000; BEGIN", NULL, NULL, NULL);
    for (int64_t id = 0; code == SQLITE_OK && id < CATEGORY_COUNT; id++)
        code = db_add_category(&db, id);
    for (uint32_t id = 0; code == SQLITE_OK && id < traffic->stocked; id++)
        code = db_add_product(&db, id, traffic->skus[id], category_of(id), FIRST_PRICE_CENTS);
    if (code == SQLITE_OK) code = sqlite3_exec(db.connection, "COMMIT", NULL, NULL, NULL);
    if (code != SQLITE_OK) die("cannot create %s: %s", db_path, db_error(&db));
    db_close(&db);
}
