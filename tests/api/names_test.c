/* Keys, tags, namespaces and caches: no two names are confused, whatever bytes they hold. */
#include "checks.h"

#define BYTES(literal) {literal, sizeof(literal) - 1}

static const tandem_bytes names[] = {
    BYTES(""),      BYTES("a"),     BYTES("ab"),       BYTES("a:b"),      BYTES("a*"),
    BYTES("b:c"),   BYTES("c"),     BYTES("A"),        BYTES("a\0"),      BYTES("a\0b"),
    BYTES("a\r\n"), BYTES("a b%s"), BYTES("\xc3\xa9"), BYTES("\xff\xfe"), BYTES("{a}"),
    BYTES("{}"),    BYTES("}{"),    BYTES("/1/a"),     BYTES("a/1/c"),    BYTES("@t:a"),
    BYTES("r")};

enum { NAMES = COUNT_OF(names), ROOT = NAMES, HOMES };

/* An instance, with a view for each name. The value of a key is its home's number and its own. */
typedef struct grid {
    tandem_cache *homes[HOMES];
} grid;

static grid open_grid(fixture *f, tandem_cache *cache) {
    grid g = {.homes[ROOT] = cache};
    for (int i = 0; i < NAMES; i++) g.homes[i] = open_view(f, cache, names[i]);
    return g;
}

/* A key's tag is named like the next key. */
static int tag_of(int key) { return (key + 1) % NAMES; }

static void load_cell(const grid *g, int home, int key) {
    read_bytes(g->homes[home], names[key], numbered("cell", home * NAMES + key),
               OPTIONS(.tags = &names[tag_of(key)], .tag_count = 1));
}

/* Reads the whole grid, and checks which cells had to be loaded. -1 matches no cell. */
static void assert_dead_cells(const grid *g, int dead_home, int dead_key, int dead_tag) {
    for (int home = 0; home < HOMES; home++) {
        for (int key = 0; key < NAMES; key++) {
            uint64_t loads = STAT(g->homes[ROOT], loads);
            load_cell(g, home, key);
            bool dead = home == dead_home && (dead_key < 0 || key == dead_key);
            assert_int_equal(STAT(g->homes[ROOT], loads) - loads, dead || tag_of(key) == dead_tag);
        }
    }
    flush(g->homes[ROOT]);
}

static grid open_full_grid(fixture *f) {
    grid g = open_grid(f, open_cache(f));
    for (int cell = 0; cell < HOMES * NAMES; cell++) load_cell(&g, cell / NAMES, cell % NAMES);
    flush(g.homes[ROOT]);
    return g;
}

static void an_invalidation_reaches_its_own_target_only(void **state) {
    fixture *f = *state;
    grid reader = open_full_grid(f), writer = open_grid(f, open_peer(f, reader.homes[ROOT]));
    for (int i = 0; i < SCALED(3 * NAMES); i++) {
        int name = i / 3, home = (name + 1) % HOMES;
        if (i % 3 == 0) assert_ok(tandem_invalidate(writer.homes[home], names[name]));
        if (i % 3 == 1) assert_ok(tandem_clear(writer.homes[name]));
        if (i % 3 == 2) assert_ok(tandem_invalidate_tag(writer.homes[home], names[name]));
        if (f->redis) await_announcements(reader.homes[ROOT], (uint64_t)i + 1);

        if (i % 3 == 0) assert_dead_cells(&reader, home, name, -1);
        if (i % 3 == 1) assert_dead_cells(&reader, name, -1, -1);
        if (i % 3 == 2) assert_dead_cells(&reader, -1, -1, name);
    }
    assert_dead_cells(&writer, -1, -1, -1);
}

static void clearing_a_namespace_spares_its_parent_and_its_namesakes(void **state) {
    fixture *f = *state;
    tandem_bytes a = tandem_str("a"), b = tandem_str("b");
    tandem_cache *cache = open_cache(f), *in_a = open_view(f, cache, a);
    tandem_cache *in_ab = open_view(f, in_a, b), *in_b = open_view(f, cache, b);
    tandem_cache *spared[] = {cache, in_a, in_b, open_view(f, in_b, a),
                              open_view(f, cache, tandem_str("a/1/b"))};
    for (size_t i = 0; i < COUNT_OF(spared); i++) put_text(spared[i], "key", "spared", NULL);
    put_text(in_ab, "key", "cleared", NULL);

    assert_ok(tandem_clear(open_view(f, open_view(f, cache, a), b)));
    assert_true(has_text(in_ab, "key", NULL, NULL));
    for (size_t i = 0; i < COUNT_OF(spared); i++)
        assert_true(has_text(spared[i], "key", "spared", NULL));
}

static void a_tag_or_a_clear_deletes_one_redis_key_however_much_it_covers(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *view = open_view(f, cache, tandem_str("lists"));
    for (int i = 0; i < 100; i++) read_bytes(view, numbered("key", i), filler(1), TAGGED("tag"));
    flush(cache);
    long long keys = server_run(f->redis, "KEYS shop:@[^i]*");
    assert_ok(tandem_invalidate_tag(cache, tandem_str("tag")));
    assert_ok(tandem_clear(view));
    assert_int_equal(server_run(f->redis, "KEYS shop:@[^i]*"), keys - 2);
}

static void a_view_outlives_its_parent(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *view = open_view(f, cache, tandem_str("lists"));
    assert_ok(close_cache(f, cache));
    warm(view, f->row);
    assert_ok(row_update(view, f->row));
    assert_int_equal(row_read(view, f->row, NULL), 2);
}

static void opening_a_view_does_no_io(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    proxy_set(f->proxy, PROXY_ALL, PROXY_HOLD);
    assert_ok(close_cache(f, open_view(f, cache, tandem_str("lists"))));
    assert_int_equal(STAT(cache, redis_errors), 0);
}

static void caches_with_other_names_or_databases_share_nothing(void **state) {
    fixture *f = *state;
    static const char *const others[] = {"shop:", "shop:@k", "shop:@k:x", "shop%3A", "sho", "shop"};
    char url[64];
    tandem_cache *cache = open_cache(f);
    const char *keys[] = {"key", "@k:key", ":@k:key", "x:@k:key"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) put_text(cache, keys[i], "mine", TAGGED("tag"));

    for (size_t i = 0; i < COUNT_OF(others); i++) {
        f->config.name = others[i];
        if (i == COUNT_OF(others) - 1) f->config.redis_url = FORMAT(url, "%s/1", f->redis->url);
        tandem_cache *other = open_cache(f);
        assert_true(has_text(other, "key", NULL, NULL));
        put_text(other, "key", "theirs", NULL);
        assert_ok(tandem_invalidate_tag(other, tandem_str("tag")));
        assert_ok(tandem_clear(other));
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) assert_true(has_text(cache, keys[i], "mine", NULL));
    assert_in_range(STAT(cache, invalidations_received), 0, COUNT_OF(keys));
}

static tandem_status load_own_key(tandem_load *load, void *context) {
    (void)context;
    return tandem_load_set_value(load, tandem_load_key(load));
}

static void a_loader_is_told_its_key_without_the_namespace(void **state) {
    fixture *f = *state;
    tandem_cache *view = open_view(f, open_cache(f), tandem_str("lists"));
    for (int i = 0; i < NAMES; i++) {
        assert_ok(tandem_get_or_load(view, names[i], NULL, load_own_key, NULL, &f->value));
        assert_int_equal(f->value.size, names[i].size);
        assert_memory_equal(f->value.data, names[i].data, names[i].size + 1);
    }
}

TEST_MAIN(TEST_BOTH(an_invalidation_reaches_its_own_target_only),
          TEST_BOTH(clearing_a_namespace_spares_its_parent_and_its_namesakes),
          TEST(a_tag_or_a_clear_deletes_one_redis_key_however_much_it_covers),
          TEST_BOTH(a_view_outlives_its_parent), TEST(opening_a_view_does_no_io),
          TEST(caches_with_other_names_or_databases_share_nothing),
          TEST_BOTH(a_loader_is_told_its_key_without_the_namespace))
