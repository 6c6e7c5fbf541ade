#include "sweep_cases.h"

#include <signal.h>
#include <stdio.h>

static tandem_sweep_progress done;

static bool keep_progress(void *context, const tandem_sweep_progress *progress) {
    (void)context;
    done = *progress;
    return true;
}

static uint64_t count(tandem_sweep *sweep) {
    sweep->progress = keep_progress;
    assert_ok(tandem_admin_count(admin, sweep));
    assert_int_equal(done.deleted, 0);
    return done.matched;
}

static uint64_t purge(tandem_sweep *sweep) {
    sweep->progress = keep_progress;
    assert_ok(tandem_admin_purge(admin, sweep));
    assert_int_equal(done.percent, 100);
    return done.deleted;
}

#define PREFIX(text) SWEEP(.prefix = tandem_str(text))
#define PATTERN(text) SWEEP(.pattern = tandem_str(text))

void load_numbered(tandem_cache *cache, const char *stem, int count, tandem_batch_loader loader,
                   void *context) {
    enum { BATCH = 500 };
    char texts[BATCH][32];
    tandem_bytes keys[BATCH];
    tandem_buffer values[BATCH] = {{0}};
    tandem_status statuses[BATCH];
    for (int next = 0; next < count;) {
        size_t size = 0;
        for (; size < BATCH && next < count; size++)
            keys[size] = tandem_str(FORMAT(texts[size], "%s:%d", stem, next++));
        assert_ok(tandem_get_many_or_load(cache, keys, size, OPTIONS(.skip_local = true), loader,
                                          context, values, statuses));
        flush(cache);
    }
    for (size_t i = 0; i < BATCH; i++) tandem_buffer_free(&values[i]);
}

static tandem_status load_filler(tandem_load *const *loads, size_t count, void *context) {
    (void)context;
    for (size_t i = 0; i < count; i++) tandem_load_set_value(loads[i], filler(100));
    return TANDEM_OK;
}

void a_prefix_is_text_and_a_pattern_is_a_glob(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    open_admin(f, NULL);
    const char *const keys[] = {"a*b", "a?b",  "a[x]b", "a\\b", "axb",
                                "ab",  "x:ab", "a-b",   "a]b",  ""};
    for (size_t i = 0; i < COUNT_OF(keys); i++) put_text(cache, keys[i], "value", NULL);
    assert_ok(tandem_set(cache, (tandem_bytes){"a\0b", 3}, tandem_str("value"), NULL));

    const char *const prefixes[] = {"a*", "a?", "a[x]", "a[", "a\\", "ab", "x:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) assert_int_equal(count(PREFIX(prefixes[i])), 1);
    assert_int_equal(count(SWEEP(.prefix = {"a\0", 2})), 1);
    const struct {
        const char *glob;
        uint64_t matches;
    } globs[] = {{"*", 11},     {"a*b", 9},      {"a?b", 7},    {"a\\*b", 1},   {"a[x]b", 1},
                 {"a[^x]b", 6}, {"a[w-y*]b", 2}, {"a[x-]b", 2}, {"a[\\]]b", 1}, {"a\\\\b", 1},
                 {"*a*b*", 10}, {"a", 0},        {"?b", 1},     {"*:*", 1}};
    for (size_t i = 0; i < COUNT_OF(globs); i++)
        if (count(PATTERN(globs[i].glob)) != globs[i].matches) fail_msg("%s", globs[i].glob);
    assert_error(tandem_admin_purge(admin, PATTERN("a[x")), TANDEM_INVALID, "no ]");
    assert_error(tandem_admin_purge(admin, PATTERN("a\\")), TANDEM_INVALID, "backslash");

    assert_int_equal(purge(PREFIX("a*")), 1);
    assert_true(has_text(cache, "a*b", NULL, FRESH));
    assert_int_equal(count(PATTERN("*")), 10);
}

void a_purge_stays_inside_its_cache_and_namespace(void **state) {
    fixture *f = *state;
    const char *const names[] = {"shop", "shop2", "sho", "s*", "sho?", "shop:@k", "shop:", "[s]\\"};
    tandem_cache *caches[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        f->config.name = names[i];
        caches[i] = open_cache(f);
        put_text(caches[i], "user:1", "value", NULL);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        f->config.name = names[i];
        open_admin(f, NULL);
        assert_true(has_text(caches[i], "user:1", "value", FRESH));
        assert_int_equal(purge(PATTERN("*")), 1);
        put_text(caches[i], "user:1", "value", NULL);
    }

    tandem_cache *cache = caches[COUNT_OF(names) - 1];
    tandem_cache *outer = open_view(f, cache, tandem_str("a*"));
    tandem_cache *other = open_view(f, cache, tandem_str("ab"));
    tandem_cache *named_like_a_key = open_view(f, cache, tandem_str("x:user:"));
    put_text(outer, "user:1", "value", NULL);
    put_text(open_view(f, outer, tandem_str("inner")), "user:1", "value", NULL);
    put_text(other, "user:1", "value", NULL);
    put_text(named_like_a_key, "team:1", "value", TAGGED("user:1"));
    assert_int_equal(count(PREFIX("user:")), 4);
    tandem_cache *within = open_view(f, tandem_admin_cache(admin), tandem_str("a*"));
    assert_int_equal(purge(SWEEP(.prefix = tandem_str("user:"), .within = within)), 2);
    assert_true(has_text(other, "user:1", "value", FRESH));
    assert_int_equal(purge(PREFIX("user:")), 2);
    assert_true(has_text(named_like_a_key, "team:1", "value", FRESH));
}

static void forget_record(const fixture *f, const char *key) {
    assert_int_equal(server_run(primary_of(f, key), "DEL %s", key), 1);
}

void a_purge_reaches_copies_that_redis_lacks_and_derived_values(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    open_admin(f, NULL);
    test_row *evicted = database_insert(f->db, "user:2", BY_KEY);
    test_row *page = database_insert(f->db, "page:1", BY_KEY);
    test_row *orphan = database_insert(f->db, "page:2", BY_KEY);
    test_row *bystander = database_insert(f->db, "team:1", BY_TAG);
    page->source = f->row;
    orphan->source = evicted;
    test_row *rows[] = {f->row, evicted, page, orphan};
    await_caching(cache, bystander);
    for (size_t i = 0; i < COUNT_OF(rows); i++) warm(cache, rows[i]);
    forget_record(f, "shop:@k:user:2");
    for (size_t i = 0; i < COUNT_OF(rows); i++) rows[i]->version = 2;

    uint64_t heard = STAT(cache, invalidations_received);
    assert_int_equal(purge(PREFIX("user:")), 1);
    await_announcements(cache, heard + 2);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(row_get(cache, rows[i], NULL), READ_MISS);
    assert_read(cache, bystander, NULL, 1, TANDEM_FROM_REDIS);
}

void a_purge_stops_loads_in_flight(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    open_admin(f, NULL);
    test_row *page = database_insert(f->db, "page:1", BY_KEY);
    page->source = database_insert(f->db, "user:2", BY_KEY);
    await_caching(cache, page->source);
    test_call *direct = start_stalled_load(f, cache, f->row);
    test_call *derived = start_stalled_load(f, cache, page);
    uint64_t heard = STAT(cache, invalidations_received);
    assert_int_equal(purge(PREFIX("user:")), 2);
    await_announcements(cache, heard + 2);
    assert_int_equal(finish_load(direct), 1);
    assert_int_equal(finish_load(derived), 1);
    flush(cache);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    assert_int_equal(row_get(cache, page, NULL), READ_MISS);
}

void a_purge_keeps_floors_and_guards(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_cache(f), *reader = open_cache(f);
    open_admin(f, NULL);
    test_row *floored = database_insert(f->db, "user:2", BY_KEY);
    floored->on_load = state_version;
    assert_ok(row_invalidate_with(writer, floored, OPTIONS(.version = 5)));
    tandem_guard *guard;
    assert_ok(tandem_write_begin(writer, tandem_str("user:1"), &guard));

    assert_int_equal(purge(PREFIX("user:")), 0);
    assert_int_equal(done.guarded, 1);
    assert_not_cached(reader, f->row);
    assert_not_cached(reader, floored);
    assert_ok(tandem_write_end(guard, NULL));
}

void a_large_purge_is_announced_twice(void **state) {
    enum { KEYS = SCALED(4000), KEPT = 200 };
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    open_admin(f, NULL);
    await_caching(cache, f->row);
    load_numbered(cache, "old", KEYS, load_filler, NULL);
    load_numbered(cache, "new", KEPT, load_filler, NULL);
    uint64_t heard = STAT(cache, invalidations_received);
    assert_int_equal(purge(PREFIX("old:")), KEYS);
    assert_int_equal(count(PREFIX("old:")), 0);
    assert_true(count(PREFIX("new:")) >= KEPT);
    await_announcements(cache, heard + 2);
    /* A purge that is kept waiting for seconds is announced again. */
    assert_in_range(STAT(cache, invalidations_received) - heard, 2, 10);
    assert_int_equal(server_run(primary_of(f, "shop:@later"), "EXISTS shop:@later"), 0);
    if (f->redis) assert_false(server_info_has(f->redis, "cmdstat_keys"));
}

/* Once the first announcement has come and gone, and before anything is deleted. */
static void pause_at_the_gate(void *f, const tandem_admin_name *key) {
    (void)key;
    gate_pass(((fixture *)f)->gate);
}

static bool die_after_deleting(void *context, const tandem_sweep_progress *progress) {
    (void)context;
    return !progress->deleted || raise(SIGKILL);
}

static void purge_and_die(fixture *f) {
    tandem_admin_purge(
        admin, SWEEP(.meet = pause_at_the_gate, .progress = die_after_deleting, .context = f));
}

void a_purge_that_dies_still_reaches_l1(void **state) {
    fixture *f = *state;
    tandem_cache *first = open_cache(f);
    warm(first, f->row);
    assert_ok(close_cache(f, first));
    open_admin(f, NULL);
    gate_close(f->gate, 1);
    pid_t child = start_child(f, purge_and_die);
    assert_eventually(f->gate->stopped);
    tandem_cache *cache = open_cache(f);
    await_caching(cache, f->row);
    gate_open(f->gate);
    assert_int_not_equal(status_of_child(f, child), 0);
    assert_int_equal(server_run(f->redis, "EXISTS shop:@k:user:1"), 0);
    assert_eventually(row_get(cache, f->row, NULL) == READ_MISS);
}

void a_purge_frees_a_full_redis(void **state) {
    fixture *f = *state;
    load_numbered(open_cache(f), "old", 100, load_filler, NULL);
    server_run(f->redis, "CONFIG SET maxmemory 1");
    open_admin(f, NULL);
    assert_int_equal(purge(PREFIX("old:")), 100);
}

static void replace_the_primary(void *context, const tandem_admin_name *key) {
    (void)key;
    fixture *f = context;
    if (f->gate->stopped++) return;
    int slot = slot_of("shop:@k:user:1");
    if (topology->kind == TOPOLOGY_CLUSTER)
        cluster_move_slot(topology, slot, another_primary(slot));
    else
        topology_fail_over(topology, slot);
}

void a_purge_that_may_have_missed_keys_says_so(void **state) {
    fixture *f = *state;
    put_text(open_cache(f), "user:1", "value", NULL);
    open_admin(f, NULL);
    assert_status(tandem_admin_purge(admin, SWEEP(.meet = replace_the_primary, .context = f)),
                  TANDEM_UNAVAILABLE);
    assert_eventually(tandem_admin_purge(admin, PREFIX("user:")) == TANDEM_OK);
    if (topology->kind != TOPOLOGY_CLUSTER) return;
    int slot = slot_of("shop:@k:user:1");
    test_server *to = another_primary(slot);
    cluster_begin_move(topology, slot, to);
    assert_error(tandem_admin_purge(admin, PREFIX("user:")), TANDEM_UNAVAILABLE, "being moved");
    cluster_finish_move(topology, slot, to);
}
