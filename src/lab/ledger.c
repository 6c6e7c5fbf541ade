#include "lab/ledger.h"

#include "lab/tier.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { FIRST_SLOTS = 1 << 10, MOST_BOUNDED_SLOTS = 1 << 20, HUGE_PAGE = 2 << 20, LOOKAHEAD = 32 };

static uint64_t id_of(uint64_t name, uint32_t instance) {
    return tandem_mix(name + (instance + 1) * UINT64_C(0x9e3779b97f4a7c15)) | UINT64_C(1) << 63;
}

/* Its slot, or the free one where it belongs. */
static tandem_trail *slot_of(const tandem_trails *trails, uint64_t id) {
    size_t slot = id & trails->mask;
    while (trails->slots[slot].id && trails->slots[slot].id != id) slot = (slot + 1) & trails->mask;
    return &trails->slots[slot];
}

static bool is_full(const tandem_trails *trails) { return trails->count >= trails->mask / 4 * 3; }

/* Most of the time in a large table goes on page walks, unless its pages are huge. */
static tandem_trail *create_slots(size_t count) {
    size_t size = count * sizeof(tandem_trail);
    if (size % HUGE_PAGE) return calloc(1, size);
    tandem_trail *slots = aligned_alloc(HUGE_PAGE, size);
    if (!slots) return NULL;
    madvise(slots, size, MADV_HUGEPAGE);
    return memset(slots, 0, size);
}

static bool grow(tandem_trails *trails) {
    size_t size = trails->slots ? (trails->mask + 1) * 2 : FIRST_SLOTS;
    tandem_trails larger = {create_slots(size), trails->count, size - 1};
    if (!larger.slots) return false;
    for (size_t i = 0; trails->slots && i <= trails->mask; i++)
        if (trails->slots[i].id) *slot_of(&larger, trails->slots[i].id) = trails->slots[i];
    free(trails->slots);
    *trails = larger;
    return true;
}

/* NULL if memory ran out. */
static tandem_trail *add(tandem_ledger *ledger, tandem_trails *trails, uint64_t id) {
    ledger->failed |= is_full(trails) && !grow(trails);
    if (ledger->failed || !trails->slots) return NULL;
    tandem_trail *trail = slot_of(trails, id);
    trails->count += !trail->id;
    trail->id = id;
    return trail;
}

static bool follows(const tandem_ledger *ledger, uint64_t id) {
    return !(id >> 32 & ((UINT64_C(1) << ledger->halvings) - 1));
}

/* In place. Starting after a free slot, no trail has to move past one that is still to move. */
static void halve(tandem_ledger *ledger) {
    tandem_trails *keys = &ledger->keys;
    size_t start = (size_t)(slot_of(keys, 0) - keys->slots);
    ledger->halvings++;
    keys->count = 0;
    for (size_t i = 1; i <= keys->mask; i++) {
        tandem_trail *slot = &keys->slots[(start + i) & keys->mask], trail = *slot;
        *slot = (tandem_trail){0};
        if (!trail.id || !follows(ledger, trail.id)) continue;
        *slot_of(keys, trail.id) = trail;
        keys->count++;
    }
}

static void bound(tandem_ledger *ledger) {
    if (ledger->keys.mask + 1 == MOST_BOUNDED_SLOTS && is_full(&ledger->keys)) halve(ledger);
    if (ledger->tags.mask + 1 == MOST_BOUNDED_SLOTS / 2 && is_full(&ledger->tags)) {
        free(ledger->tags.slots);
        ledger->tags = (tandem_trails){0};
        ledger->forgot_tags = true;
    }
}

static void note_write(tandem_ledger *ledger, const tandem_request *request, uint32_t instances) {
    if (request->verb == TANDEM_VERB_CLEAR) {
        ledger->cleared_epoch = ++ledger->kills;
    } else if (request->verb == TANDEM_VERB_INVALIDATE_TAG) {
        tandem_trail *tag = add(ledger, &ledger->tags, id_of(request->key, 0));
        if (tag) tag->epoch = ++ledger->kills;
    } else {
        for (uint32_t i = 0; ledger->keys.slots && i < instances; i++)
            slot_of(&ledger->keys, id_of(request->key, i))->epoch = 0;
    }
}

/* A key is taken to have had the tags that it has now. */
static bool is_dead(const tandem_ledger *ledger, const tandem_trail *trail,
                    const tandem_request *request, const uint64_t *tags) {
    for (size_t i = 0; ledger->tags.slots && i < request->tag_count; i++)
        if (slot_of(&ledger->tags, id_of(tags[request->first_tag + i], 0))->epoch >= trail->epoch)
            return true;
    return trail->epoch <= ledger->cleared_epoch;
}

/* Two lines, since a trail may straddle them, and a search often goes on to the next trails. */
TANDEM_ALWAYS_INLINE void prefetch(const tandem_ledger *ledger, uint64_t id) {
    const tandem_trails *keys = &ledger->keys;
    size_t slot = follows(ledger, id) ? id & keys->mask : 0;
    __builtin_prefetch(&keys->slots[slot]);
    __builtin_prefetch(&keys->slots[(slot + 2) & keys->mask].note);
}

/* Applies the request at `index` if it is a write. Returns the trail of a read that is followed. */
static tandem_trail *visit(tandem_ledger *ledger, const tandem_batch *batch, size_t index,
                           uint32_t instances) {
    const tandem_request *request = &batch->requests[index];
    if (ledger->keys.slots && index + LOOKAHEAD < batch->count)
        prefetch(ledger, id_of(request[LOOKAHEAD].key, request[LOOKAHEAD].client));
    if (request->verb != TANDEM_VERB_READ) {
        note_write(ledger, request, instances);
        return NULL;
    }
    uint64_t id = id_of(request->key, request->client);
    return follows(ledger, id) ? add(ledger, &ledger->keys, id) : NULL;
}

/* A trail's note is when it expires. TANDEM_CAUSES for a hit. */
static tandem_miss_cause cause_of(const tandem_ledger *ledger, const tandem_trail *trail,
                                  const tandem_request *request, const uint64_t *tags) {
    if (!trail->note) return TANDEM_CAUSE_COLD;
    if (is_dead(ledger, trail, request, tags)) return TANDEM_CAUSE_INVALIDATION;
    if (request->time_ms >= trail->note) return TANDEM_CAUSE_EXPIRY;
    return request->fresh ? TANDEM_CAUSE_FRESH : TANDEM_CAUSES;
}

bool tandem_census_take(tandem_census *census, const tandem_plan *plan, uint32_t instances,
                        const tandem_parcel *parcel) {
    tandem_ledger *ledger = &census->ledger;
    const tandem_batch *batch = &parcel->batch;
    for (size_t i = 0; i < batch->count; i++) {
        const tandem_request *request = &batch->requests[i];
        bound(ledger);
        tandem_trail *trail = visit(ledger, batch, i, instances);
        tandem_miss_cause cause =
            trail ? cause_of(ledger, trail, request, batch->tags) : TANDEM_CAUSES;
        if (cause == TANDEM_CAUSES) continue;
        uint64_t weight = UINT64_C(1) << ledger->halvings;
        census->misses[cause] += weight;
        if (!tandem_request_fills(request, parcel->supplies[i])) continue;
        if (cause == TANDEM_CAUSE_COLD) {
            census->keys += weight;
            census->bytes += weight * tandem_tier_cost(request);
        }
        trail->epoch = ledger->kills + 1;
        trail->note = tandem_local_end(plan, request, parcel->supplies[i]);
    }
    return !ledger->failed;
}

/* A trail's note is 1 more than the number of its last read, under the low half of its time. */
bool tandem_future_extend(tandem_future *future, uint32_t instances, const tandem_batch *batch) {
    tandem_ledger *ledger = &future->ledger;
    for (size_t i = 0; i < batch->count; i++) {
        const tandem_request *request = &batch->requests[i];
        tandem_trail *trail = visit(ledger, batch, i, instances);
        if (!trail) continue;
        tandem_link *links =
            tandem_array_grow(future->links, future->count, &future->capacity, sizeof *links);
        if (!links || future->count == UINT32_MAX) return false;
        future->links = links;
        tandem_link *last = trail->note ? &links[(uint32_t)trail->note - 1] : NULL;
        links[future->count] = (tandem_link){.key = last ? last->key : future->key_count++};
        if (last && !request->fresh && !is_dead(ledger, trail, request, batch->tags)) {
            last->next = (uint32_t)future->count;
            last->gap_ms = (uint32_t)(request->time_ms - (trail->note >> 32));
        }
        trail->epoch = ledger->kills + 1;
        trail->note = request->time_ms << 32 | ++future->count;
    }
    return !ledger->failed;
}

void tandem_ledger_free(tandem_ledger *ledger) {
    free(ledger->keys.slots);
    free(ledger->tags.slots);
    *ledger = (tandem_ledger){0};
}
