#include "lab/fleet.h"

#include <stdlib.h>

/* One key in N fills a cache of 1/N the size as all of them fill the whole. */
static tandem_capacity scaled(tandem_capacity capacity, const tandem_facts *facts) {
    capacity.amount = tandem_max((capacity.amount + facts->one_key_in / 2) / facts->one_key_in, 1);
    return capacity;
}

bool tandem_fleet_start(tandem_fleet *fleet, const tandem_facts *facts,
                        const tandem_future *future) {
    const tandem_plan *plan = fleet->plan;
    tandem_capacity capacity = scaled(fleet->score.capacity, facts);
    if (plan->l2_capacity.amount) {
        fleet->l2 = tandem_tier_create("lru", scaled(plan->l2_capacity, facts), 1);
        if (!fleet->l2) return false;
    }
    fleet->score.shards = 1;
    if (tandem_is_opt(fleet->score.policy))
        return (fleet->opt = tandem_opt_create(future, capacity, facts->instances)) != NULL;
    fleet->tiers = (tandem_tier **)calloc(facts->instances, sizeof *fleet->tiers);
    if (!fleet->tiers) return false;
    for (; fleet->instances < facts->instances; fleet->instances++) {
        tandem_tier *tier = tandem_tier_create(fleet->score.policy, capacity, plan->shards);
        if (!tier) return false;
        fleet->tiers[fleet->instances] = tier;
        fleet->score.shards = tandem_tier_shards(tier);
    }
    return true;
}

void tandem_fleet_stop(tandem_fleet *fleet) {
    for (uint32_t i = 0; i < fleet->instances; i++) tandem_tier_destroy(fleet->tiers[i]);
    free((void *)fleet->tiers);
    tandem_opt_destroy(fleet->opt);
    tandem_tier_destroy(fleet->l2);
}

static bool serve_miss(tandem_fleet *fleet, const tandem_request *request, const uint64_t *tags,
                       tandem_supply supply) {
    if (fleet->l2 && !tandem_tier_supply(fleet->l2, request, tags, &supply)) return false;
    if (!tandem_request_fills(request, supply)) return true;
    fleet->score.loads += !supply.from_l2;
    fleet->score.l2_hits += supply.from_l2;
    fleet->score.l2_hit_bytes += supply.from_l2 ? request->value_size : 0;
    uint64_t ends_ms = tandem_local_end(fleet->plan, request, supply);
    if (!fleet->opt) return tandem_tier_fill(fleet->tiers[request->client], request, tags, ends_ms);
    tandem_opt_fill(fleet->opt, request, ends_ms);
    return true;
}

static bool serve(tandem_fleet *fleet, const tandem_request *request, const uint64_t *tags,
                  tandem_supply supply) {
    if (request->verb != TANDEM_VERB_READ) {
        for (uint32_t i = 0; i < fleet->instances; i++) tandem_tier_drop(fleet->tiers[i], request);
        return !fleet->l2 || tandem_tier_supply(fleet->l2, request, tags, &supply);
    }
    bool hit = fleet->opt
                   ? tandem_opt_read(fleet->opt, request)
                   : !request->fresh && tandem_tier_read(fleet->tiers[request->client], request);
    if (!hit) return serve_miss(fleet, request, tags, supply);
    fleet->score.hits++;
    fleet->score.hit_bytes += request->value_size;
    return true;
}

bool tandem_fleet_serve(tandem_fleet *fleet, const tandem_parcel *parcel) {
    const tandem_batch *batch = &parcel->batch;
    for (size_t i = 0; i < batch->count; i++) {
        const tandem_request *request = &batch->requests[i];
        if (!fleet->opt && i + TANDEM_TIER_LOOKAHEAD < batch->count)
            tandem_tier_prefetch(fleet->tiers, request);
        if (!serve(fleet, request, batch->tags, parcel->supplies[i])) return false;
    }
    return true;
}
