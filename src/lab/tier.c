#include "lab/tier.h"

#include "local/lookup.h"

#include <inttypes.h>

#define SEED tandem_mix(1)

enum { TABLE_BYTES_PER_ENTRY = 12, SWEEPS_PER_PASS = 10, ENTRIES_PER_READ_SWEPT = 8 };

struct tandem_tier {
    tandem_local local;
    tandem_item item; /* reused, since zeroing one would be a tenth of a miss */
    bool in_bytes;
    bool has_mortals; /* something may have died where only a sweep would find it */
    uint64_t swept_ms, reads_to_sweep;
};

tandem_status tandem_tier_check(const char *policy, tandem_capacity capacity, uint64_t shards) {
    if (policy && !tandem_policy_named(policy))
        return tandem_fail(TANDEM_INVALID, "unknown policy '%s'; there are default, lru and opt",
                           policy);
    if (shards > TANDEM_MAX_SHARDS || shards & (shards - 1))
        return tandem_fail(TANDEM_INVALID, "the number of shards must be a power of two, up to %d",
                           TANDEM_MAX_SHARDS);
    if (capacity.in_bytes && capacity.amount < tandem_max(shards, 1) * TANDEM_SMALLEST_SHARD_BYTES)
        return tandem_fail(TANDEM_INVALID,
                           "a capacity of %" PRIu64 " bytes is too small: each shard needs %d",
                           capacity.amount, TANDEM_SMALLEST_SHARD_BYTES);
    return TANDEM_OK;
}

tandem_tier *tandem_tier_create(const char *policy, tandem_capacity capacity, uint64_t shards) {
    tandem_local_settings settings = {.max_bytes = PTRDIFF_MAX,
                                      .shard_count = shards,
                                      .one_thread = true,
                                      .policy = tandem_policy_named(policy),
                                      .seed = SEED};
    if (capacity.in_bytes)
        settings.max_bytes =
            tandem_max(capacity.amount, tandem_max(shards, 1) * TANDEM_SMALLEST_SHARD_BYTES);
    else
        settings.max_entries = capacity.amount;
    tandem_tier *tier = tandem_calloc_lines(sizeof *tier);
    if (!tier || tandem_local_init(&tier->local, &settings) != TANDEM_OK) {
        free(tier);
        return NULL;
    }
    tandem_local_vouch(&tier->local, TANDEM_NEVER);
    tier->in_bytes = capacity.in_bytes;
    return tier;
}

void tandem_tier_destroy(tandem_tier *tier) {
    if (tier) tandem_local_destroy(&tier->local);
    free(tier);
}

uint64_t tandem_tier_shards(const tandem_tier *tier) { return tier->local.shard_mask + 1; }

uint64_t tandem_tier_cost(const tandem_request *request) {
    size_t bytes = (size_t)request->key_size + request->value_size;
    return tandem_heap_size(tandem_entry_size(request->tag_count, bytes, request->tag_count)) +
           TABLE_BYTES_PER_ENTRY;
}

uint64_t tandem_tier_hash(uint64_t key) {
    const tandem_commons commons = {.seed = SEED};
    return tandem_place_of(&commons, NULL, (tandem_bytes){&key, sizeof key}).hash;
}

TANDEM_ALWAYS_INLINE tandem_place place_of(const tandem_request *request) {
    return (tandem_place){NULL, {&request->key, sizeof request->key}, request->hash};
}

static tandem_label label_of(const uint64_t *tag) {
    return (tandem_label){{tag, sizeof *tag}, tandem_mix(*tag), TANDEM_NOT_A_TAG};
}

TANDEM_ALWAYS_INLINE tandem_bucket *home_of(tandem_tier *tier, uint64_t hash) {
    tandem_table *table = tandem_local_shard(&tier->local, hash)->ranking.table;
    return &table->buckets[tandem_table_home(table, hash)];
}

/* With no branch to mispredict: where nothing matches, the bucket is asked for again. Not an empty
 * slot's NULL, which no TLB holds, so that each prefetch of it would walk the page tables. */
TANDEM_ALWAYS_INLINE void prefetch_entry(tandem_tier *tier, uint64_t hash) {
    tandem_bucket *bucket = home_of(tier, hash);
    uint64_t summary = atomic_load_explicit(&bucket->summary, memory_order_relaxed);
    uint64_t matches = tandem_bucket_matches(summary, tandem_table_hint(hash));
    uint32_t place = tandem_bucket_first(matches | UINT64_C(1) << (8 * TANDEM_BUCKET_SLOTS - 1));
    const void *targets[] = {bucket,
                             atomic_load_explicit(&bucket->slots[place], memory_order_relaxed)};
    __builtin_prefetch(targets[matches != 0]);
}

void tandem_tier_prefetch(tandem_tier *const *tiers, const tandem_request *request) {
    const tandem_request *far = request + TANDEM_TIER_LOOKAHEAD;
    const tandem_request *near = request + TANDEM_TIER_LOOKAHEAD / 2;
    __builtin_prefetch(home_of(tiers[far->client], far->hash));
    prefetch_entry(tiers[near->client], near->hash);
}

/* As often as the library does, unless reads are so sparse that sweeping would be most of the work.
 */
static void sweep(tandem_tier *tier, uint64_t now_ms) {
    tier->reads_to_sweep -= tier->reads_to_sweep > 0;
    if (tier->reads_to_sweep || now_ms < tier->swept_ms + TANDEM_SWEEP_INTERVAL_MS) return;
    uint64_t due =
        tandem_min((now_ms - tier->swept_ms) / TANDEM_SWEEP_INTERVAL_MS, SWEEPS_PER_PASS);
    for (uint64_t i = 0; i < due; i += !tier->local.next_to_sweep)
        tandem_local_sweep(&tier->local, now_ms);
    tandem_stats stats;
    tandem_local_read_stats(&tier->local, &stats);
    tier->reads_to_sweep = stats.local_entries * due / SWEEPS_PER_PASS / ENTRIES_PER_READ_SWEPT;
    tier->swept_ms = now_ms;
}

/* tandem_local_get(), without its lock or its copy of the value. */
uint64_t tandem_tier_read(tandem_tier *tier, const tandem_request *request) {
    if (tier->has_mortals) sweep(tier, request->time_ms);
    tandem_local *local = &tier->local;
    tandem_query query = {.place = place_of(request)};
    tandem_shard *shard = tandem_local_shard(local, query.place.hash);
    uint32_t slot = tandem_shard_find(shard, &query.place);
    if (slot == TANDEM_NO_SLOT) return 0;
    tandem_entry *entry = tandem_table_at(shard->ranking.table, slot);
    tandem_verdicts verdicts = tandem_local_verdicts(local, request->time_ms);
    if (!tandem_entry_timely(entry, local, &verdicts) ||
        !tandem_entry_answers(entry, local, &query, 0, &verdicts))
        return 0;
    unsigned uses = tandem_entry_shape(entry).uses;
    if (uses < TANDEM_MAX_USES) tandem_entry_set_uses(entry, uses + 1);
    if (local->hits_lock) local->commons.policy->touch(&shard->ranking, slot);
    return entry->expires_ms == TANDEM_LATEST_EXPIRY_MS ? TANDEM_UNSET : entry->expires_ms;
}

/* Marks follow the value, so an entry that has them must really hold one. */
static tandem_status prepare_tagged(tandem_tier *tier, tandem_item item, size_t size,
                                    const uint64_t *tags, tandem_entry **entry) {
    static char zeros[TANDEM_MAX_VALUE_SIZE + UINT16_MAX];
    tandem_label labels[TANDEM_MAX_TAGS];
    for (size_t i = 0; i < item.label_count; i++) labels[i] = label_of(&tags[i]);
    item.labels = labels;
    item.value = (tandem_bytes){zeros, size};
    return tandem_local_prepare(&tier->local, &item, entry);
}

static tandem_status prepare_hollow(tandem_tier *tier, const tandem_item *item, size_t size,
                                    tandem_entry **entry) {
    size_t whole = tandem_entry_size(false, item->place.key.size + size, 0);
    if (whole * 2 * tandem_tier_shards(tier) > tier->local.max_bytes) return TANDEM_LIMIT;
    tandem_status status = tandem_local_prepare(&tier->local, item, entry);
    if (status != TANDEM_OK || !size) return status;
    tandem_shape shape = tandem_entry_shape(*entry);
    shape.value_size = size & TANDEM_NOT_FOUND_SIZE;
    atomic_store_explicit(&(*entry)->shape, shape.word, memory_order_relaxed);
    return TANDEM_OK;
}

bool tandem_tier_fill(tandem_tier *tier, const tandem_request *request, const uint64_t *tags,
                      uint64_t ends_ms) {
    tandem_local *local = &tier->local;
    tandem_item *item = &tier->item;
    item->place = place_of(request);
    item->label_count = request->tag_count;
    item->era = local->era;
    /* Every entry is proven here, so its age does not matter; this one takes no room to record. */
    item->began_ms = item->made_ms = item->expires_ms =
        tandem_min(ends_ms, TANDEM_LATEST_EXPIRY_MS);
    size_t size = tier->in_bytes ? (size_t)request->key_size + request->value_size : 0;
    size -= tandem_min(size, sizeof request->key);
    tandem_entry *entry = NULL;
    tandem_status status = TANDEM_LIMIT;
    if (!tier->in_bytes || request->value_size <= TANDEM_MAX_VALUE_SIZE)
        status = request->tag_count
                     ? prepare_tagged(tier, *item, size, tags + request->first_tag, &entry)
                     : prepare_hollow(tier, item, size, &entry);
    if (status != TANDEM_OK) {
        tandem_local_remove(local, &item->place);
        return status == TANDEM_LIMIT;
    }
    tier->has_mortals |= ends_ms != TANDEM_UNSET;
    tandem_shard *shard = tandem_local_shard(local, item->place.hash);
    if (tandem_shard_store(shard, &item->place, entry, tandem_local_shard_budget(local)))
        return true;
    tandem_shard_discard(shard, entry);
    return false;
}

void tandem_tier_drop(tandem_tier *tier, const tandem_request *request) {
    tandem_place place = place_of(request);
    tandem_label label = label_of(&request->key);
    tier->has_mortals |= request->verb > TANDEM_VERB_INVALIDATE;
    if (request->verb == TANDEM_VERB_CLEAR)
        tandem_local_clear(&tier->local);
    else if (request->verb == TANDEM_VERB_INVALIDATE_TAG)
        tandem_marks_kill(&tier->local.commons.marks, &label);
    else
        tandem_local_remove(&tier->local, &place);
}

bool tandem_tier_supply(tandem_tier *tier, const tandem_request *request, const uint64_t *tags,
                        tandem_supply *supply) {
    if (request->verb != TANDEM_VERB_READ) {
        tandem_tier_drop(tier, request);
        if (request->verb != TANDEM_VERB_SET) return true;
    } else {
        uint64_t ends_ms = tandem_tier_read(tier, request);
        if (ends_ms) *supply = (tandem_supply){ends_ms, true};
        if (ends_ms || request->no_fill) return true;
    }
    return tandem_tier_fill(tier, request, tags, supply->ends_ms);
}
