/* One process's use of the shop, with every read written to the journal. */
#ifndef DEMO_CLIENT_H
#define DEMO_CLIENT_H

#include "journal.h"

/** What every process is given. */
typedef struct demo_run {
    demo_options options;
    demo_traffic traffic;
    demo_journal *journal;
    const char *cache_name;
    const char *db_path;
} demo_run;

typedef struct demo_client {
    const demo_run *run;
    unsigned index; /**< A reader's number, or WRITER. */
    process_log *log;
    shop_service shop;
    int64_t started_ns;
} demo_client;

/** Opens the shop, and waits until every process has. */
void client_open(demo_client *client, const demo_run *run, unsigned index);
void client_close(demo_client *client);

/** Dies if `status` is SHOP_ERROR. */
void client_check(const demo_client *client, shop_status status);

/** Whether step `step` of `steps`, spread evenly over the run, is due. */
bool client_is_due(const demo_client *client, size_t step, size_t steps);

bool client_is_past_cutoff(const demo_client *client);

/** Sends one request of the traffic. */
void client_send(demo_client *client, demo_request request);

/* A *probe* is a read aimed at a change, at the moment when a promise starts to hold. It is checked
 * like any other, but kept out of the hit ratios. */

/** Probes a product, its offer and its page. */
void client_probe(demo_client *client, uint32_t product, bool fresh);

/** Probes the watched product alone, and returns its price. */
int64_t client_probe_watched(demo_client *client);

#endif
