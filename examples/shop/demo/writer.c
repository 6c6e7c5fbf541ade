#include "writer.h"

enum { NEW_PRICE_CENTS = 2000, MAX_DISCOUNT_PERCENT = 50, FLUSH_TIMEOUT_MS = 10000 };

/* The product that the first reader is about to read, so that its change races with the read. */
static uint32_t product_in_demand(const demo_client *client) {
    const demo_traffic *traffic = &client->run->traffic;
    size_t next = client->run->journal->logs[0].requests_sent * READERS;
    uint32_t product = traffic->requests[next % traffic->request_count].product;
    return product < traffic->stocked ? product : 1;
}

/* Of each ten changes, one is a discount, one unlists a product or lists it again, and the rest are
 * prices, two of them the watched product's. */
static demo_change plan(const demo_client *client, unsigned number) {
    demo_change change = {.kind = SET_PRICE,
                          .product = product_in_demand(client),
                          .amount = NEW_PRICE_CENTS + number};
    if (number % 5 == 0) change.product = WATCHED_PRODUCT;
    if (number % 10 == 3) {
        change.kind = SET_DISCOUNT;
        change.amount = number % MAX_DISCOUNT_PERCENT;
    }
    if (number % 10 == 7) {
        bool again = number % 20 == 17;
        change.kind = SET_LISTED;
        change.amount = again;
        if (again) change.product = client->run->journal->changes[number - 10].product;
    }
    return change;
}

static shop_status commit_and_invalidate(shop_service *shop, const demo_change *change,
                                         shop_sku sku) {
    if (change->kind == SET_PRICE) return shop_set_price(shop, sku, change->amount);
    if (change->kind == SET_LISTED) return shop_set_listed(shop, sku, change->amount != 0);
    return shop_set_discount(shop, category_of(change->product), change->amount);
}

/* The bug behind --skip-invalidations. */
static shop_status commit_only(shop_service *shop, const demo_change *change, shop_sku sku) {
    shop_db *db = &shop->db;
    int code;
    if (change->kind == SET_PRICE)
        code = db_set_price(db, sku, change->amount, NULL);
    else if (change->kind == SET_LISTED)
        code = db_set_listed(db, sku, change->amount != 0);
    else
        code = db_set_discount(db, category_of(change->product), change->amount);
    if (code != SQLITE_OK) die("cannot commit: %s", db_error(db));
    return SHOP_OK;
}

/* The bug behind --cache-wrong-prices. The row's versions are right, so only the price tells. */
static void cache_wrong_price(shop_service *shop, shop_sku sku) {
    shop_product product;
    if (db_product(&shop->db, sku, &product) != SQLITE_OK) return;
    product.price_cents++;
    if (tandem_set(shop->products, (tandem_bytes){sku.text, sku.size},
                   (tandem_bytes){&product, sizeof product}, NULL) >= TANDEM_INVALID)
        die("%s", tandem_last_error());
}

static void make_change(demo_client *client, demo_change *change) {
    const demo_run *run = client->run;
    shop_service *shop = &client->shop;
    shop_sku sku = run->traffic.skus[change->product];
    client_probe(client, change->product, false); /* leaves old values here for P2 to get wrong */

    change->began_ns = now_ns();
    run->journal->changes_begun++;
    shop_status status = run->options.skip_invalidations ? commit_only(shop, change, sku)
                                                         : commit_and_invalidate(shop, change, sku);
    change->returned_ns = change->acknowledged_ns = now_ns();
    client_check(client, status);
    if (run->options.cache_wrong_prices) cache_wrong_price(shop, sku);

    /* P2 holds already. P3 and P4 start only when Redis has the invalidation. */
    if (status == SHOP_QUEUED) {
        client_probe(client, change->product, false);
        if (tandem_flush(shop->cache, FLUSH_TIMEOUT_MS) != TANDEM_OK)
            die("Redis did not acknowledge an invalidation in %d ms; is it running at --url?",
                FLUSH_TIMEOUT_MS);
        change->acknowledged_ns = now_ns();
    }
    run->journal->changes_acknowledged++;
    client_probe(client, change->product, false);
}

static bool has_traffic_left(const demo_run *run) {
    size_t sent = 0;
    for (int i = 0; i < READERS; i++) sent += run->journal->logs[i].requests_sent;
    return sent < run->traffic.request_count;
}

void writer_run(demo_client *client) {
    demo_journal *journal = client->run->journal;
    unsigned count = (unsigned)client->run->options.seconds * CHANGES_PER_SECOND;
    for (unsigned number = 0; number < MAX_CHANGES && !client_is_past_cutoff(client); number++) {
        if (number >= count && !has_traffic_left(client->run)) break;
        while (!client_is_due(client, number, count)) nap(MS_NS);
        journal->changes[number] = plan(client, number);
        make_change(client, &journal->changes[number]);
    }
    journal->writer_done = true;
}
