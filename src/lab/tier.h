/* The product's L1, driven by requests. With LRU and one shard it also stands in for Redis.
 *
 * An entry with no tags is hollow: it is charged for its key and value, but holds only its id. So a
 * simulated gibibyte takes a few megabytes. One thread at a time may use a tier. */
#ifndef TANDEM_LAB_TIER_H
#define TANDEM_LAB_TIER_H

#include "lab/feed.h"

typedef struct tandem_tier tandem_tier;

/* `shards` may be 0 for the library's choice. NULL if memory ran out. */
tandem_tier *tandem_tier_create(const char *policy, tandem_capacity capacity, uint64_t shards);
void tandem_tier_destroy(tandem_tier *tier);
uint64_t tandem_tier_shards(const tandem_tier *tier);

/* Refuses what the library would, and an unknown policy. `policy` may be NULL. */
tandem_status tandem_tier_check(const char *policy, tandem_capacity capacity, uint64_t shards);

/* What L1 charges for the entry of a request, its share of the table included. */
uint64_t tandem_tier_cost(const tandem_request *request);

/* The same in every tier, so it is taken once, by the thread that reads the trace. */
uint64_t tandem_tier_hash(uint64_t key);

/* Asks for the memory that the requests after this one will need, each in its instance's tier.
 * At least TANDEM_TIER_LOOKAHEAD must follow it. */
#define TANDEM_TIER_LOOKAHEAD 16
void tandem_tier_prefetch(tandem_tier *const *tiers, const tandem_request *request);

/* When the entry that answers a read expires; 0 for a miss. */
uint64_t tandem_tier_read(tandem_tier *tier, const tandem_request *request);

/* False if memory ran out. `tags` are the batch's. */
bool tandem_tier_fill(tandem_tier *tier, const tandem_request *request, const uint64_t *tags,
                      uint64_t ends_ms);

/* Drops what a write covers. */
void tandem_tier_drop(tandem_tier *tier, const tandem_request *request);

/* Acts as L2 on any request. If it has the value of a read, it changes `supply` to say so. */
bool tandem_tier_supply(tandem_tier *tier, const tandem_request *request, const uint64_t *tags,
                        tandem_supply *supply);

#endif
