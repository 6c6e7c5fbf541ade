/* Readers that take no lock, against writers that replace, evict, resize and free under them. */
#include "base/draw.h"
#include "local/l1.h"

enum { WRITERS = 2, READERS = 2, KEYS = 256, HOT_KEYS = 4, WRITES = 20000, HITS = 20000 };
enum { VALUE_SIZE = 600, LARGE_SIZE = 20000 };

/* Each key has one writer, and a tag of its own. */
typedef struct race {
    l1 *cache;
    const char *large;                  /* now and then stored too, or NULL */
    _Atomic unsigned oldest_live[KEYS]; /* of each key's versions */
    _Atomic unsigned hits, writers_started, readers_started, writers_done;
} race;

static unsigned draw_key(uint64_t *seed) { return draw(seed, draw(seed, 2) ? HOT_KEYS : KEYS); }

static const char *value_of(char text[VALUE_SIZE], unsigned key, unsigned version) {
    return format_into(text, VALUE_SIZE, "%u %*u", version, (int)(version % 7 * 90), key);
}

static void invalidate(race *self, const l1_row *row, uint64_t *seed) {
    unsigned choice = draw(seed, 1000);
    if (choice == 0)
        tandem_local_clear(&self->cache->local);
    else if (row->tags[0] && choice % 2)
        l1_kill_tag(self->cache, row->tags[0]);
    else
        l1_remove(self->cache, row);
}

/* Writers go on until the readers have had their share, however the threads are scheduled. */
static void *write_keys(void *context) {
    race *self = context;
    unsigned writer = self->writers_started++;
    uint64_t seed = writer;
    for (unsigned version = 1; version < WRITES || self->hits < HITS; version++) {
        char text[VALUE_SIZE];
        unsigned key = draw_key(&seed) / WRITERS * WRITERS + writer;
        l1_row *row = NUMBERED(key, .value = value_of(text, key, version));
        if (key & 2) row->tags[0] = row->key;
        if (draw(&seed, 3) == 0) {
            invalidate(self, row, &seed);
            self->oldest_live[key] = version;
        } else if (l1_put(self->cache, row) == TANDEM_OK) {
            self->oldest_live[key] = version;
        }
        if (self->large && version % 16 == 0)
            l1_put(self->cache, ROW("large", .value = self->large + draw(&seed, LARGE_SIZE)));
        if (version % 64 == 0) tandem_local_sweep(&self->cache->local, self->cache->now_ms);
    }
    self->writers_done++;
    return NULL;
}

static void *read_keys(void *context) {
    race *self = context;
    uint64_t seed = WRITERS + self->readers_started++;
    tandem_thread *thread = tandem_thread_get();
    REQUIRE(thread);
    if (seed % 2) thread->fences = true; /* as on a kernel without membarrier */
    tandem_buffer value = {0};
    while (self->writers_done < WRITERS) {
        unsigned key = draw_key(&seed), oldest_live = self->oldest_live[key];
        l1_row *row = NUMBERED(key);
        if (key & 2) row->tags[0] = row->key;
        if (l1_get(self->cache, row, false, &value) != TANDEM_OK) continue;
        char text[VALUE_SIZE];
        unsigned version = (unsigned)strtoul(value.data, NULL, 10);
        if (version < oldest_live || strcmp(value.data, value_of(text, key, version)) != 0)
            give_up("key %u gave \"%s\" after version %u", key, value.data, oldest_live);
        /* Relaxed, or the count would order the threads and hide races from the sanitizer. */
        atomic_fetch_add_explicit(&self->hits, 1, memory_order_relaxed);
    }
    tandem_buffer_free(&value);
    return NULL;
}

static void run_race(l1 *cache, const char *large) {
    race self = {.cache = cache, .large = large};
    cache->local.era = TANDEM_ERA_MASK - 3; /* so that the eras start again */
    pthread_t threads[READERS + WRITERS];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(!pthread_create(&threads[i], NULL, i < READERS ? read_keys : write_keys, &self));
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
    tandem_stats stats = l1_stats(cache);
    assert_true(stats.local_evictions > 0 && stats.local_reclaimed > 0);
    assert_true(cache->local.era > TANDEM_ERA_MASK);
}

static void readers_see_only_whole_live_values(void **state) {
    run_race(*state = l1_create(&tandem_policy_default, 32 << 10, 2), NULL);
}

static void readers_of_lru_see_only_whole_live_values(void **state) {
    run_race(*state = l1_create(&tandem_policy_lru, 32 << 10, 2), NULL);
}

/* The shard is just large enough to have a heap. */
static void readers_see_only_whole_live_values_while_they_are_moved(void **state) {
    static char large[LARGE_SIZE + 1];
    run_race(*state = l1_create(&tandem_policy_default, 50 << 10, 1),
             memset(large, 'v', LARGE_SIZE));
}

static void what_a_stalled_reader_holds_is_freed_only_after_it(void **state) {
    l1 *cache = *state = l1_create(&tandem_policy_default, L1_ROOMY, 1);
    uint64_t empty_bytes = l1_stats(cache).local_bytes;
    l1_put(cache, ROW("key", .tags = {"tag"}));
    size_t mark_bytes = cache->local.commons.marks.bytes;
    tandem_table *table = cache->local.tables[0];
    tandem_entry *entry = tandem_table_at(table, 0);
    tandem_thread *reader = tandem_thread_get();
    tandem_hazard_set(reader, TANDEM_HAZARD_TABLE, table);
    tandem_hazard_set(reader, TANDEM_HAZARD_ENTRY, entry);

    for (int i = 0; i < 1000; i++) l1_put(cache, NUMBERED(i));
    tandem_local_clear(&cache->local);
    l1_sweep(cache);
    assert_true(tandem_mark_is_tag(tandem_entry_marks(entry)[0], BYTES("tag")));
    assert_int_equal(l1_stats(cache).local_bytes, empty_bytes +
                                                      tandem_table_cost(table->bucket_count) +
                                                      tandem_entry_cost(entry) + mark_bytes);

    tandem_hazard_set(reader, TANDEM_HAZARD_TABLE, NULL);
    tandem_hazard_set(reader, TANDEM_HAZARD_ENTRY, NULL);
    l1_sweep(cache);
    assert_int_equal(l1_stats(cache).local_bytes, empty_bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(readers_see_only_whole_live_values, l1_tear_down),
        cmocka_unit_test_teardown(readers_of_lru_see_only_whole_live_values, l1_tear_down),
        cmocka_unit_test_teardown(readers_see_only_whole_live_values_while_they_are_moved,
                                  l1_tear_down),
        cmocka_unit_test_teardown(what_a_stalled_reader_holds_is_freed_only_after_it, l1_tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
