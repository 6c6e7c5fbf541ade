#include "lab/feed.h"

#include "lab/tier.h"

/* An entry's clock ends after 34 years, so a wild time in a trace stops at half of that. */
#define LATEST_MS (UINT64_C(1) << 39)

enum { USUAL_KEY_SIZE = 8 };

static double step_at(const tandem_feed *feed, uint64_t rate) {
    return 1000.0 * feed->traffic.facts.one_key_in / (double)rate;
}

static void begin(tandem_feed *feed, const tandem_facts *facts, const tandem_request *first) {
    const tandem_plan *plan = feed->plan;
    uint64_t instances = plan->instances ? plan->instances : facts->instances;
    tandem_traffic *traffic = &feed->traffic;
    traffic->facts = *facts;
    traffic->facts.instances =
        (uint32_t)tandem_min(tandem_max(instances, 1), TANDEM_MOST_INSTANCES);
    traffic->facts.one_key_in = (uint32_t)tandem_max(facts->one_key_in, 1);
    traffic->facts.has_sizes &= plan->value_size == TANDEM_UNSET;
    traffic->facts.has_times &= !plan->rate;
    traffic->has_l2 = instances || plan->l2_capacity.amount;
    traffic->expires = plan->local_ttl_ms;
    feed->origin_ms = first->time_ms;
    feed->step_ms = step_at(feed, plan->rate ? plan->rate : TANDEM_USUAL_RATE);
}

static uint64_t time_of(tandem_feed *feed, uint64_t given_ms) {
    uint64_t ms = feed->traffic.facts.has_times
                      ? given_ms - tandem_min(given_ms, feed->origin_ms)
                      : (uint64_t)((double)feed->position * feed->step_ms);
    return feed->now_ms = tandem_min(tandem_max(feed->now_ms, ms), LATEST_MS);
}

static uint64_t end_of(tandem_feed *feed, const tandem_request *request) {
    const tandem_plan *plan = feed->plan;
    uint64_t ttl_ms = plan->ttl_ms == TANDEM_UNSET ? request->ttl_ms : plan->ttl_ms;
    if (!ttl_ms) return TANDEM_UNSET;
    feed->traffic.expires = true;
    double chance = (double)(tandem_mix(~feed->position) >> 11) * 0x1p-53;
    return request->time_ms + ttl_ms - (uint64_t)((double)ttl_ms * plan->ttl_jitter * chance);
}

/* False if the request is to be left out. */
static bool complete(tandem_feed *feed, tandem_request *request) {
    const tandem_plan *plan = feed->plan;
    tandem_traffic *traffic = &feed->traffic;
    if (request->verb != TANDEM_VERB_READ && plan->writes != TANDEM_WRITES_APPLY) {
        if (plan->writes == TANDEM_WRITES_SKIP || request->verb > TANDEM_VERB_INVALIDATE)
            return false;
        request->verb = TANDEM_VERB_READ;
    }
    request->hash = tandem_tier_hash(request->key);
    request->time_ms = time_of(feed, request->time_ms);
    request->client = tandem_deal(&feed->dealer, &traffic->facts, request->client, feed->position,
                                  traffic->facts.instances);
    if (!request->key_size) request->key_size = USUAL_KEY_SIZE;
    if (!traffic->facts.has_sizes)
        request->value_size =
            plan->value_size == TANDEM_UNSET ? TANDEM_USUAL_VALUE_SIZE : (uint32_t)plan->value_size;
    bool reads = request->verb == TANDEM_VERB_READ;
    traffic->reads += reads;
    traffic->unsized_reads += reads && traffic->facts.has_sizes && !request->value_size;
    traffic->writes += !reads;
    traffic->read_bytes += reads ? request->value_size : 0;
    return true;
}

/* A trace whose times are all the same says nothing of its rate. */
static void note_duration(tandem_feed *feed) {
    tandem_traffic *traffic = &feed->traffic;
    bool timed = traffic->facts.has_times && feed->now_ms;
    traffic->assumed_rate = timed ? 0 : feed->plan->rate ? feed->plan->rate : TANDEM_USUAL_RATE;
    traffic->seconds =
        (timed ? (double)feed->now_ms : (double)feed->position * feed->step_ms) / 1e3;
}

void tandem_feed_complete(tandem_feed *feed, const tandem_facts *facts, tandem_parcel *parcel) {
    tandem_batch *batch = &parcel->batch;
    if (!feed->position) begin(feed, facts, batch->requests);
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++, feed->position++) {
        if (!complete(feed, &batch->requests[i])) continue;
        if (kept != i) batch->requests[kept] = batch->requests[i];
        parcel->supplies[kept] = (tandem_supply){.ends_ms = end_of(feed, &batch->requests[kept])};
        kept++;
    }
    batch->count = kept;
    note_duration(feed);
}
