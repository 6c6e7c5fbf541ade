/* The table and the ghosts, given hashes that collide as no real ones would. */
#include "local/l1.h"

static bool is_entry(void *entry, _Atomic(tandem_entry *) *slot) { return *slot == entry; }

static bool has_overflow(const tandem_table *table) {
    for (size_t i = 0; i < table->bucket_count; i++)
        if (table->buckets[i].summary) return true;
    return false;
}

/* Fills a table with entries whose home is its last bucket, then erases them, oldest first. Returns
 * whether a bucket still counts an overflow. */
static bool collide(uint32_t bucket_count) {
    size_t count = (size_t)bucket_count * TANDEM_BUCKET_SLOTS;
    tandem_table *table = tandem_table_create(bucket_count);
    tandem_entry *entries = allocate(count * sizeof *entries);
    for (size_t i = 0; i < count; i++) tandem_table_insert(table, UINT64_MAX << 32, &entries[i]);
    for (size_t i = 0; i < count; i++) {
        uint32_t slot = tandem_table_search(table, UINT64_MAX << 32, is_entry, &entries[i]);
        assert_int_not_equal(slot, TANDEM_NO_SLOT);
        tandem_table_erase(table, UINT64_MAX << 32, slot);
        assert_int_equal(tandem_table_search(table, UINT64_MAX << 32, is_entry, &entries[i]),
                         TANDEM_NO_SLOT);
    }
    bool overflows = has_overflow(table);
    free(entries);
    tandem_table_destroy(table);
    return overflows;
}

static void colliding_entries_wrap_round_and_leave_no_trace(void **state) {
    (void)state;
    assert_false(collide(1));
    assert_false(collide(10));
}

static void more_collisions_than_a_bucket_can_count_lose_no_entry(void **state) {
    (void)state;
    assert_true(collide(50));
}

static void a_row_of_ghosts_keeps_the_last_four_and_gives_each_once(void **state) {
    (void)state;
    tandem_ghosts ghosts = {0};
    assert_false(tandem_ghosts_take(&ghosts, 0, NULL));
    tandem_ghosts_fit(&ghosts, 100);
    for (unsigned key = 1; key <= 5; key++) tandem_ghosts_add(&ghosts, key << 20, key + 12);
    tandem_ghosts_fit(&ghosts, 110);
    assert_false(tandem_ghosts_take(&ghosts, 1 << 20, NULL));
    const uint64_t order[] = {3, 5, 2, 4};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        unsigned stamp;
        assert_true(tandem_ghosts_take(&ghosts, order[i] << 20, &stamp));
        assert_int_equal(stamp, (order[i] + 12) % TANDEM_GHOST_STAMPS);
        assert_false(tandem_ghosts_take(&ghosts, order[i] << 20, NULL));
    }
    tandem_ghosts_free(&ghosts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(colliding_entries_wrap_round_and_leave_no_trace),
        cmocka_unit_test(more_collisions_than_a_bucket_can_count_lose_no_entry),
        cmocka_unit_test(a_row_of_ghosts_keeps_the_last_four_and_gives_each_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
