/* Completes a source's requests from the plan: each gets a time, an instance, sizes and an expiry.
 */
#ifndef TANDEM_LAB_FEED_H
#define TANDEM_LAB_FEED_H

#include "lab/dealer.h"
#include "lab/simulate.h"

/* What is behind L1 for one request. */
typedef struct tandem_supply {
    uint64_t ends_ms; /* when the value expires; TANDEM_UNSET if it never does */
    bool from_l2;
} tandem_supply;

typedef struct tandem_parcel {
    tandem_batch batch;
    tandem_supply supplies[TANDEM_BATCH_REQUESTS]; /* at first, as if each read were loaded */
} tandem_parcel;

/* Start it zeroed, but for `plan`. */
typedef struct tandem_feed {
    const tandem_plan *plan;
    tandem_traffic traffic;
    uint64_t position, origin_ms, now_ms;
    double step_ms; /* between requests, when their own times are not used */
    tandem_dealer dealer;
} tandem_feed;

void tandem_feed_complete(tandem_feed *feed, const tandem_facts *facts, tandem_parcel *parcel);

/* When a copy in L1 that is made now expires. */
static inline uint64_t tandem_local_end(const tandem_plan *plan, const tandem_request *request,
                                        tandem_supply supply) {
    if (!plan->local_ttl_ms) return supply.ends_ms;
    return tandem_min(supply.ends_ms, request->time_ms + plan->local_ttl_ms);
}

static inline bool tandem_request_fills(const tandem_request *request, tandem_supply supply) {
    return supply.from_l2 || !request->no_fill;
}

#endif
