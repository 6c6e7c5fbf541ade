#include "local/table.h"

#define ONE_OVERFLOW (UINT64_C(1) << 56)

size_t tandem_table_cost(uint32_t bucket_count) {
    return sizeof(tandem_table) + bucket_count * sizeof(tandem_bucket);
}

tandem_table *tandem_table_create(uint32_t bucket_count) {
    tandem_table *table = tandem_pages_allocate(tandem_table_cost(bucket_count));
    if (table) table->bucket_count = bucket_count;
    return table;
}

void tandem_table_destroy(tandem_table *table) {
    tandem_pages_free(table, tandem_table_cost(table->bucket_count));
}

static uint64_t summary_of(const tandem_bucket *bucket) {
    return atomic_load_explicit(&bucket->summary, memory_order_relaxed);
}

static void set_summary(tandem_bucket *bucket, uint64_t summary) {
    atomic_store_explicit(&bucket->summary, summary, memory_order_relaxed);
}

/* A count that reaches its maximum stays there until the table is replaced. */
static void add_overflow(tandem_bucket *bucket, uint64_t change) {
    uint64_t summary = summary_of(bucket);
    if (summary >> 56 != 0xff) set_summary(bucket, summary + change);
}

uint32_t tandem_table_insert(tandem_table *table, uint64_t hash, tandem_entry *entry) {
    for (uint32_t index = tandem_table_home(table, hash);;
         index = tandem_table_next(table, index)) {
        tandem_bucket *bucket = &table->buckets[index];
        uint64_t free_slots = tandem_bucket_matches(summary_of(bucket), 0);
        if (free_slots) {
            uint32_t place = tandem_bucket_first(free_slots);
            /* Release: a reader that finds the entry sees it whole. */
            atomic_store_explicit(&bucket->slots[place], entry, memory_order_release);
            set_summary(bucket, summary_of(bucket) | tandem_table_hint(hash) << place * 8);
            return index * 8 + place;
        }
        add_overflow(bucket, ONE_OVERFLOW);
    }
}

void tandem_table_erase(tandem_table *table, uint64_t hash, uint32_t slot) {
    tandem_bucket *bucket = &table->buckets[slot / 8];
    atomic_store_explicit(tandem_table_slot(table, slot), NULL, memory_order_release);
    set_summary(bucket, summary_of(bucket) & ~(UINT64_C(0xff) << slot % 8 * 8));
    for (uint32_t index = tandem_table_home(table, hash); index != slot / 8;
         index = tandem_table_next(table, index))
        add_overflow(&table->buckets[index], -ONE_OVERFLOW);
}
