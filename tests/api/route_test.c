/* tandem_load_route(). tests/replica shows it against a real database. */
#include "checks.h"

/* Longer than a test's steps take, unless the machine is very busy: see assert_route(). */
enum { LAG_MS = 500 };

#define AT(text) OPTIONS(.position = tandem_str(text))

static tandem_db_route last_route;
static char last_positions[2 * TANDEM_MAX_POSITION_SIZE];

static void note_route(tandem_load *load, int version) {
    (void)version;
    const tandem_bytes *positions;
    size_t count, used = 0;
    last_route = tandem_load_route(load, &positions, &count);
    assert_int_equal(count > 0, last_route == TANDEM_USE_CAUGHT_UP);
    last_positions[0] = '\0';
    for (size_t i = 0; i < count; i++)
        used += strlen(format_into(last_positions + used, sizeof last_positions - used, "[%.*s]",
                                   (int)positions[i].size, (const char *)positions[i].data));
}

/* Under a new schema each time, so that the loader runs without an invalidation. */
static tandem_db_route route_of(tandem_cache *cache, test_row *row) {
    static int64_t schema;
    row->on_load = note_route;
    assert_read(cache, row, OPTIONS(.schema = ++schema), row->version, TANDEM_FROM_LOADER);
    return last_route;
}

static tandem_cache *open_settled(fixture *f) {
    f->config.replica_lag_ms = LAG_MS;
    tandem_cache *cache = f->redis ? open_behind_proxy(f) : open_cache(f);
    assert_eventually(route_of(cache, f->row) == TANDEM_USE_REPLICA);
    return cache;
}

static bool is_within_lag(int64_t written_ms) { return now_ms() < written_ms + LAG_MS; }

#define assert_route(cache, row, written_ms, expected)                                             \
    assert_true(route_of(cache, row) == (expected) || !is_within_lag(written_ms))

static void a_row_is_read_from_the_primary_for_the_lag_after_each_kind_of_write(void **state) {
    fixture *f = *state;
    tandem_cache *reader = open_settled(f), *writer = open_peer(f, reader);
    const row_scope scopes[] = {BY_KEY, BY_SET, BY_TAG, BY_NAMESPACE};
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        test_row *row = database_insert(f->db, numbered("row", (int)i).data, scopes[i]);
        assert_int_equal(route_of(reader, row), TANDEM_USE_REPLICA);
        int64_t written_ms = now_ms();
        assert_ok(row_update(writer, row));
        assert_route(reader, row, written_ms, TANDEM_USE_PRIMARY);
    }
    int64_t cleared_ms = now_ms();
    assert_ok(tandem_clear(writer));
    assert_eventually(route_of(reader, f->row) == TANDEM_USE_REPLICA);
    assert_false(is_within_lag(cleared_ms));
}

static void the_loader_gets_the_positions_that_the_writers_gave(void **state) {
    fixture *f = *state;
    tandem_cache *reader = open_settled(f), *writer = open_peer(f, reader);
    int64_t written_ms = now_ms();
    assert_ok(row_invalidate_with(writer, f->row, AT("0/16B3748")));
    assert_ok(row_invalidate_with(reader, f->row, AT("3E11FA47-71CA:1-5, 2174B383:1-27")));
    assert_route(reader, f->row, written_ms, TANDEM_USE_CAUGHT_UP);
    if (!is_within_lag(written_ms)) return;
    assert_string_equal(last_positions, "[3E11FA47-71CA:1-5, 2174B383:1-27][0/16B3748]");

    written_ms = now_ms();
    assert_ok(row_invalidate(writer, f->row));
    assert_ok(row_invalidate_with(writer, f->row, AT("0/16B3800")));
    assert_route(reader, f->row, written_ms, TANDEM_USE_PRIMARY);
}

static void a_position_has_any_bytes_up_to_the_limit(void **state) {
    fixture *f = *state;
    tandem_cache *reader = open_settled(f), *writer = open_peer(f, reader);
    int64_t written_ms = now_ms();
    tandem_options *options = OPTIONS(.position = filler(TANDEM_MAX_POSITION_SIZE));
    assert_ok(row_invalidate_with(writer, f->row, options));
    assert_route(reader, f->row, written_ms, TANDEM_USE_CAUGHT_UP);
    written_ms = now_ms();
    options->position.size++;
    assert_error(row_invalidate_with(writer, f->row, options), TANDEM_LIMIT, "position");
    assert_route(reader, f->row, written_ms, TANDEM_USE_PRIMARY);
}

static void ask_without_positions(tandem_load *load, int version) {
    (void)version;
    last_route = tandem_load_route(load, NULL, NULL);
}

static void a_loader_that_cannot_use_a_replica_safely_is_sent_to_the_primary(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_settled(f);
    row_read(cache, f->row, OPTIONS(.min_version = 1));
    assert_int_equal(last_route, TANDEM_USE_PRIMARY);

    int64_t written_ms = now_ms();
    assert_ok(row_invalidate_with(cache, f->row, AT("0/1")));
    f->row->on_load = ask_without_positions;
    assert_read(cache, f->row, NULL, 1, TANDEM_FROM_LOADER);
    assert_true(last_route == TANDEM_USE_PRIMARY || !is_within_lag(written_ms));
    assert_int_equal(tandem_load_route(NULL, NULL, NULL), TANDEM_USE_PRIMARY);
}

static void a_guarded_row_is_read_from_the_primary_however_old_the_guard(void **state) {
    fixture *f = *state;
    tandem_cache *reader = open_settled(f);
    tandem_guard *guard;
    assert_ok(tandem_write_begin(open_peer(f, reader), tandem_str(f->row->key), &guard));
    sleep_ms(2L * LAG_MS);
    tandem_db_route route = route_of(reader, f->row);
    assert_ok(tandem_write_end(guard, NULL));
    assert_int_equal(route, TANDEM_USE_PRIMARY);
}

static void a_value_is_not_cached_if_a_late_tag_shows_that_the_route_was_wrong(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_settled(f);
    int64_t written_ms = now_ms();
    assert_ok(row_invalidate(cache, f->row));
    await_invalidations(f, cache, 1);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_int_equal(last_route, TANDEM_USE_REPLICA);
    flush(cache);
    assert_true(row_get(cache, f->row, NULL) == READ_MISS || !is_within_lag(written_ms));
    warm(cache, f->row);
}

static void an_instance_that_may_have_missed_a_write_says_primary(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_settled(f);
    partition(f);
    assert_int_equal(route_of(cache, f->row), TANDEM_USE_PRIMARY);
    int64_t healed_ms = now_ms();
    heal(f);
    assert_eventually(route_of(cache, f->row) == TANDEM_USE_REPLICA);
    assert_false(is_within_lag(healed_ms));
}

static void a_new_instance_says_primary(void **state) {
    fixture *f = *state;
    f->config.replica_lag_ms = 60000;
    assert_int_equal(route_of(open_cache(f), f->row), TANDEM_USE_PRIMARY);
}

static void without_replica_lag_the_answer_is_always_primary(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    sleep_ms(SHORT_MS);
    assert_int_equal(route_of(cache, f->row), TANDEM_USE_PRIMARY);
    assert_config_range(f, replica_lag_ms, 0, 60000);
}

TEST_MAIN(TEST_ALL(a_row_is_read_from_the_primary_for_the_lag_after_each_kind_of_write),
          TEST_ALL(the_loader_gets_the_positions_that_the_writers_gave),
          TEST_BOTH_IN(the_loader_gets_the_positions_that_the_writers_gave, BY_TAG),
          TEST_IN(a_position_has_any_bytes_up_to_the_limit, BY_SET),
          TEST_IN(a_position_has_any_bytes_up_to_the_limit, BY_NAMESPACE),
          TEST(a_loader_that_cannot_use_a_replica_safely_is_sent_to_the_primary),
          TEST(a_guarded_row_is_read_from_the_primary_however_old_the_guard),
          TEST_BOTH_IN(a_value_is_not_cached_if_a_late_tag_shows_that_the_route_was_wrong,
                       BY_LATE_TAG),
          TEST(an_instance_that_may_have_missed_a_write_says_primary),
          TEST_BOTH(a_new_instance_says_primary),
          TEST_ALONE(without_replica_lag_the_answer_is_always_primary))
