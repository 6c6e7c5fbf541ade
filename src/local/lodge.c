#include "local/lodge.h"

/* Under churn of 16 B to 64 KiB values, twice this margin gave the same hit ratio and CPU time. */
enum { HOLES_SHARE = 20, OVERSHOOT_SHARE = 64, LEAST_TRIMMED = 128 << 10 };

size_t tandem_lodge_capacity(size_t budget) { return budget + budget / HOLES_SHARE; }

static size_t limit_for(const tandem_shard *shard, size_t budget) {
    return tandem_lodge_capacity(budget - tandem_min(tandem_shard_overhead(shard), budget));
}

/* Readers may be writing the two fields that are atomic. */
static void copy_entry(tandem_entry *copy, tandem_entry *entry, size_t size) {
    memcpy(copy, entry, offsetof(tandem_entry, shape));
    atomic_init(&copy->shape, tandem_entry_shape(entry).word);
    if (entry->marked) {
        tandem_extras *extras = tandem_entry_extras(entry);
        *tandem_entry_extras(copy) = (tandem_extras){.scope = extras->scope,
                                                     .alive_at = atomic_load(&extras->alive_at),
                                                     .tags_digest = extras->tags_digest,
                                                     .mark_count = extras->mark_count,
                                                     .has_details = extras->has_details,
                                                     .schema = extras->schema};
    }
    char *rest = tandem_entry_key(entry);
    memcpy(tandem_entry_key(copy), rest, size - (size_t)(rest - (char *)entry));
}

/* False if no hole fits. */
static bool move(tandem_shard *shard, uint32_t slot, size_t limit) {
    tandem_entry *entry = tandem_table_at(shard->ranking.table, slot);
    size_t size = tandem_entry_whole_size(entry), mark_count = tandem_entry_mark_count(entry);
    tandem_entry *copy = tandem_heap_take(&shard->heap, size, limit);
    if (!copy) return false;
    copy_entry(copy, entry, size);
    if (mark_count)
        tandem_marks_share(&shard->commons->marks, tandem_entry_marks(copy), mark_count);
    /* Release: a reader that finds the copy sees it whole. */
    atomic_store_explicit(tandem_table_slot(shard->ranking.table, slot), copy,
                          memory_order_release);
    tandem_shard_retire(shard, entry);
    return true;
}

/* An entry that is not in the table is on its way out already. */
static void move_or_evict(void *context, void *entry) {
    tandem_shard *shard = context;
    tandem_place place = tandem_place_of_entry(shard->commons, entry);
    uint32_t slot = tandem_shard_find(shard, &place);
    if (slot == TANDEM_NO_SLOT || tandem_table_at(shard->ranking.table, slot) != entry) return;
    if (!move(shard, slot, 0)) tandem_shard_evict(shard, slot);
}

/* The table and the marks take their memory from the same budget, so the limit can fall. */
static void shrink_to(tandem_shard *shard, size_t limit) {
    if (shard->heap.extent <= limit + shard->heap.capacity / OVERSHOOT_SHARE) return;
    tandem_heap_vacate_end(&shard->heap, shard->heap.extent - limit, move_or_evict, shard);
    tandem_shard_free_retired(shard);
    tandem_heap_trim(&shard->heap, 0);
}

static void bring_in(tandem_shard *shard, uint32_t slot, size_t limit) {
    size_t size = tandem_entry_whole_size(tandem_table_at(shard->ranking.table, slot));
    if (shard->retired_bytes) tandem_shard_free_retired(shard);
    if (move(shard, slot, limit)) return;
    tandem_heap_vacate_hole(&shard->heap, size, move_or_evict, shard);
    tandem_shard_free_retired(shard);
    move(shard, slot, limit);
}

tandem_entry *tandem_lodge_new(tandem_shard *shard, tandem_entry *entry, tandem_bytes value,
                               size_t budget) {
    size_t size = tandem_entry_whole_size(entry);
    size_t value_end = (size_t)(tandem_entry_made(entry) - (char *)entry);
    char *home = tandem_heap_take(&shard->heap, size, limit_for(shard, budget));
    if (home) {
        memcpy(home, entry, value_end - value.size);
        memcpy(home + value_end, (char *)entry + value_end, size - value_end);
        free(entry);
        entry = (tandem_entry *)home;
    }
    if (value.size) memcpy((char *)entry + value_end - value.size, value.data, value.size);
    return entry;
}

void tandem_lodge_settle(tandem_shard *shard, const tandem_place *place, tandem_entry *entry,
                         size_t budget) {
    size_t limit = limit_for(shard, budget);
    if (limit > shard->heap.capacity) return; /* it has no heap, or outgrows the largest */
    if (!tandem_heap_holds(&shard->heap, entry)) {
        uint32_t slot = tandem_shard_find(shard, place);
        if (slot != TANDEM_NO_SLOT) bring_in(shard, slot, limit);
    }
    shrink_to(shard, limit);
}

void tandem_lodge_tidy(tandem_shard *shard, size_t budget) {
    shrink_to(shard, limit_for(shard, budget));
    tandem_heap_trim(&shard->heap, tandem_max(shard->heap.extent / 2, LEAST_TRIMMED));
}
