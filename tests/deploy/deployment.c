#include "deployment.h"

#include <stdio.h>

void use_url(fixture *f, const char *format, ...) {
    static char url[512];
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(url, sizeof url, format, arguments) < (int)sizeof url);
    va_end(arguments);
    f->config.redis_url = url;
}

bool redis_answers(tandem_cache *cache, test_row *row) {
    uint64_t hits = STAT(cache, redis_hits);
    return row_read(cache, row, FRESH) == row->version && STAT(cache, redis_hits) > hits;
}

void await_caching(tandem_cache *cache, test_row *row) {
    assert_eventually(STAT(cache, subscribed));
    assert_eventually(redis_answers(cache, row));
    warm(cache, row);
}

void assert_usable(fixture *f) {
    tandem_cache *writer = open_cache(f), *reader = open_cache(f);
    await_caching(reader, f->row);
    assert_true(redis_answers(writer, f->row));
    assert_ok(row_update(writer, f->row));
    assert_eventually(STAT(reader, invalidations_received) > 0 && l1_answers(reader, f->row));
    assert_ok(close_cache(f, writer));
    assert_ok(close_cache(f, reader));
    assert_false(logged(f, SECRET));
}

void assert_open_fails(fixture *f, tandem_status status, const char *text) {
    tandem_cache *cache;
    tandem_status actual = tandem_open(&f->config, &cache);
    if (actual == TANDEM_OK) tandem_close(cache);
    const char *error = tandem_last_error();
    if (actual != status || !strcasestr(error, text) || strstr(error, SECRET))
        fail_msg("expected [%s], got \"%s\" [%s]", text, tandem_status_text(actual), error);
    assert_false(logged(f, SECRET));
}

test_topology *topology;

int topology_set_up(void **state) {
    fixture_set_up(state);
    use_url(*state, "%s", topology->url);
    return 0;
}

int topology_tear_down(void **state) {
    for (size_t i = 0; i < topology->server_count; i++) {
        test_server *server = topology->servers[i];
        if (!server->pid) topology_restart(topology, server);
        if (topology_is_frozen(server)) server_thaw(server);
    }
    if (topology->isolated) topology_rejoin(topology);
    topology_settle(topology);
    fixture_tear_down(state);
    /* The replicas refuse. */
    for (size_t i = 0; i < topology->server_count; i++)
        freeReplyObject(server_command(topology->servers[i], "FLUSHALL"));
    return 0;
}

int run_on_topology(topology_kind kind, const struct CMUnitTest *tests, size_t count, char **argv) {
    if (argv[1]) cmocka_set_test_filter(argv[1]);
    topology = topology_start(kind, NULL);
    int failed = _cmocka_run_group_tests(kind == TOPOLOGY_CLUSTER ? "Cluster" : "Sentinel", tests,
                                         count, NULL, NULL);
    topology_destroy(topology);
    return failed != 0;
}

int slot_of(const char *format, ...) {
    char key[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(key, sizeof key, format, arguments);
    va_end(arguments);
    return topology->kind == TOPOLOGY_CLUSTER ? cluster_slot_of(topology, key) : 0;
}

test_server *another_primary(int slot) {
    return topology_primary(topology, 0) != topology_primary(topology, slot)
               ? topology_primary(topology, 0)
               : topology_primary(topology, SLOT_COUNT - 1);
}

static long long subscribers(const test_server *server) {
    redisReply *reply =
        server_command(server, "PUBSUB %s " CHANNEL,
                       topology->kind == TOPOLOGY_CLUSTER ? "SHARDNUMSUB" : "NUMSUB");
    long long count = reply->element[1]->integer;
    freeReplyObject(reply);
    return count;
}

void await_subscribers(int count) {
    const test_server *primary = topology_primary(topology, slot_of(CHANNEL));
    assert_eventually(subscribers(primary) == count);
}
