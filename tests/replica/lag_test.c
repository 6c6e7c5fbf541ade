/* A service that reads from a replica, with and without tandem_load_route(). */
#include "api/checks.h"
#include "postgres.h"

/* The replica applies nothing until the test lets it, so it can be further behind than this only on
 * a very busy machine. The checks allow for that. */
enum { LAG_MS = 1500 };

static test_postgres *primary, *replica, *last_used;

static bool replica_has_reached(tandem_bytes position) {
    return *postgres_ask(replica, "SELECT pg_last_wal_replay_lsn() >= '%.*s'", (int)position.size,
                         (const char *)position.data) == 't';
}

static tandem_status load_from(tandem_load *load, void *server) {
    tandem_bytes key = tandem_load_key(load);
    last_used = server;
    return tandem_load_set_value(
        load, tandem_str(postgres_ask(server, "SELECT price FROM products WHERE id = '%.*s'",
                                      (int)key.size, (const char *)key.data)));
}

static tandem_status load_routed(tandem_load *load, void *context) {
    (void)context;
    const tandem_bytes *positions;
    size_t count;
    bool is_safe = tandem_load_route(load, &positions, &count) != TANDEM_USE_PRIMARY;
    for (size_t i = 0; is_safe && i < count; i++) is_safe = replica_has_reached(positions[i]);
    return load_from(load, is_safe ? replica : primary);
}

static const char *price(fixture *f, tandem_cache *cache, const char *id, tandem_loader loader) {
    assert_ok(tandem_get_or_load(cache, tandem_str(id), NULL, loader, replica, &f->value));
    return f->value.data;
}

/* Under a new schema each time, so that the loader runs without an invalidation. */
static test_postgres *server_chosen_for(fixture *f, tandem_cache *cache, const char *id) {
    static int64_t schema;
    assert_ok(tandem_get_or_load(cache, tandem_str(id), OPTIONS(.schema = ++schema), load_routed,
                                 NULL, &f->value));
    return last_used;
}

static void raise_price(tandem_cache *cache, const char *id, bool gives_position) {
    postgres_ask(primary, "UPDATE products SET price = 20 WHERE id = '%s'", id);
    const char *position =
        gives_position ? postgres_ask(primary, "SELECT pg_current_wal_lsn()") : "";
    tandem_target target = {.kind = TANDEM_TARGET_KEY, .name = tandem_str(id)};
    assert_ok(tandem_invalidate_many(cache, &target, 1, OPTIONS(.position = tandem_str(position))));
}

static void let_replica_catch_up(void) {
    char position[32];
    FORMAT(position, "%s", postgres_ask(primary, "SELECT pg_current_wal_lsn()"));
    postgres_ask(replica, "ALTER SYSTEM SET recovery_min_apply_delay = 0");
    postgres_ask(replica, "SELECT pg_reload_conf()");
    assert_eventually(replica_has_reached(tandem_str(position)));
}

static int set_up(void **state) {
    postgres_ask(primary, "UPDATE products SET price = 10");
    replica = postgres_start_replica(primary, "1h");
    return fixture_set_up(state);
}

static int tear_down(void **state) {
    postgres_destroy(replica);
    return fixture_tear_down(state);
}

static void a_loader_that_always_reads_the_replica_caches_an_old_row(void **state) {
    fixture *f = *state;
    tandem_cache *reader = open_cache(f);
    raise_price(open_cache(f), "tea", true);
    await_announcements(reader, 1);
    assert_string_equal(price(f, reader, "tea", load_from), "10");
    flush(reader);

    let_replica_catch_up();
    assert_string_equal(postgres_ask(replica, "SELECT price FROM products WHERE id = 'tea'"), "20");
    assert_string_equal(price(f, reader, "tea", load_from), "10");
    assert_string_equal(price(f, open_cache(f), "tea", load_from), "10");
}

static void a_routed_loader_uses_the_replica_only_when_it_has_the_row(void **state) {
    fixture *f = *state;
    f->config.replica_lag_ms = LAG_MS;
    tandem_cache *reader = open_cache(f), *writer = open_cache(f);
    assert_eventually(server_chosen_for(f, reader, "tea") == replica);
    int64_t end_ms = now_ms() + LAG_MS;
    raise_price(writer, "tea", true);
    raise_price(writer, "jam", false);
    assert_true(!strcmp(price(f, reader, "tea", load_routed), "20") || now_ms() >= end_ms);
    assert_true(!strcmp(price(f, reader, "jam", load_routed), "20") || now_ms() >= end_ms);
    assert_ptr_equal(server_chosen_for(f, reader, "salt"), replica);

    let_replica_catch_up();
    assert_ptr_equal(server_chosen_for(f, reader, "tea"), replica);
    assert_string_equal(f->value.data, "20");
    assert_true(server_chosen_for(f, reader, "jam") == primary || now_ms() >= end_ms);
    assert_eventually(server_chosen_for(f, reader, "jam") == replica);
    assert_string_equal(f->value.data, "20");
}

int main(void) {
    variant with_redis = {BY_KEY, "default", true};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate_setup_teardown(
            a_loader_that_always_reads_the_replica_caches_an_old_row, set_up, tear_down,
            &with_redis),
        cmocka_unit_test_prestate_setup_teardown(
            a_routed_loader_uses_the_replica_only_when_it_has_the_row, set_up, tear_down,
            &with_redis),
    };
    primary = postgres_start_primary();
    postgres_ask(primary, "CREATE TABLE products AS "
                          "SELECT unnest(ARRAY['tea', 'jam', 'salt']) AS id, 10 AS price");
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    postgres_destroy(primary);
    return failed != 0;
}
