/* The promises across a failover, under Sentinel or, given --cluster, on a Cluster. */
#include "deployment.h"

static bool on_cluster(void) { return topology->kind == TOPOLOGY_CLUSTER; }

/* A row whose keys are on the channel's shard, so that one failover takes them all. */
static test_row *row_beside_the_channel(fixture *f) {
    f->config.max_staleness_ms = SHORT_MS;
    return database_insert(f->db, "{" CHANNEL "}", BY_KEY);
}

static test_server *channel_primary(void) { return topology_primary(topology, slot_of(CHANNEL)); }

static void assert_invalidations_reach(tandem_cache *reader, tandem_cache *writer, test_row *row) {
    await_subscribers(2);
    await_caching(reader, row);
    row_update(writer, row);
    flush(writer);
    assert_int_equal(row_read(writer, row, NULL), row->version);
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(reader, row, NULL), row->version);
    assert_int_equal(row_read(reader, row, FRESH), row->version);
}

static void assert_survives_the_loss_of_the_primary(fixture *f, void (*lose)(test_server *)) {
    test_row *row = row_beside_the_channel(f);
    f->config.redis_timeout_ms = SHORT_MS;
    tandem_cache *reader = open_cache(f), *writer = open_cache(f);
    await_caching(reader, row);
    await_caching(writer, row);

    lose(channel_primary());
    assert_status(row_update(writer, row), TANDEM_QUEUED);
    assert_int_equal(row_read(writer, row, NULL), 2);
    assert_true(row_read(reader, row, FRESH) > 0);
    topology_fail_over(topology, slot_of(CHANNEL));
    flush(writer);
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(reader, row, NULL), 2);
    assert_invalidations_reach(reader, writer, row);
    assert_eventually(STAT(reader, breakers_open) == 0);
}

static void instances_move_on_from_a_primary_that_died(void **state) {
    assert_survives_the_loss_of_the_primary(*state, server_kill);
}

static void instances_move_on_from_a_primary_that_hangs(void **state) {
    assert_survives_the_loss_of_the_primary(*state, server_freeze);
}

static void instances_move_on_from_a_deposed_primary_that_keeps_answering(void **state) {
    fixture *f = *state;
    test_row *row = row_beside_the_channel(f);
    tandem_cache *reader = open_cache(f), *writer = open_cache(f);
    await_caching(reader, row);
    test_server *deposed = channel_primary();
    topology_isolate(topology, deposed);
    topology_fail_over(topology, slot_of(CHANNEL));
    assert_invalidations_reach(reader, writer, row);
    assert_true(server_run(deposed, "EXISTS shop:@k:%s", row->key));
}

/* Sets whether the user "writer" may ask who the primary is. */
static void let_the_writer_ask(bool allowed) {
    test_server **asked = on_cluster() ? topology->servers : topology->sentinels;
    for (size_t i = 0; i < (on_cluster() ? topology->server_count : SENTINEL_COUNT); i++)
        server_run(asked[i], "ACL SETUSER writer on nopass ~* &* +@all %s%s", allowed ? "+" : "-",
                   on_cluster() ? "cluster" : "sentinel");
}

/* An instance that learns of no failover until let_the_writer_ask(). */
static tandem_cache *open_misled_writer(fixture *f) {
    let_the_writer_ask(true);
    if (on_cluster())
        use_url(f, "redis://writer:@127.0.0.1:%d", channel_primary()->port);
    else
        use_url(f, "%s?sentinel_user=writer", topology->url);
    tandem_cache *writer = open_cache(f);
    let_the_writer_ask(false);
    return writer;
}

static void an_invalidation_that_a_deposed_primary_acknowledged_is_made_good(void **state) {
    fixture *f = *state;
    test_row *row = row_beside_the_channel(f);
    tandem_cache *reader = open_cache(f), *writer = open_misled_writer(f);
    topology_isolate(topology, channel_primary());
    topology_fail_over(topology, slot_of(CHANNEL));
    await_subscribers(1);
    await_caching(reader, row);
    assert_ok(row_update(writer, row));
    assert_int_equal(row_read(reader, row, FRESH), 1); /* the limit that the promises state */
    let_the_writer_ask(true);
    assert_eventually(row_read(reader, row, NULL) == 2);
}

/* The braces put its record and its tag in one slot. */
static test_row *late_tagged_row_away_from_the_channel(fixture *f) {
    for (int i = 0;; i++) {
        char key[16];
        FORMAT(key, "{%d}", i);
        if (topology_primary(topology, slot_of("%s", key)) != channel_primary())
            return database_insert(f->db, key, BY_LATE_TAG);
    }
}

static void a_fill_whose_trip_went_through_a_deposed_primary_is_made_good(void **state) {
    fixture *f = *state;
    test_row *row = late_tagged_row_away_from_the_channel(f);
    tandem_cache *informed = open_cache(f), *misled = open_misled_writer(f);
    test_call *load = start_stalled_load(f, misled, row);
    topology_isolate(topology, channel_primary());
    topology_fail_over(topology, slot_of(CHANNEL));
    await_subscribers(1);
    row_update(informed, row);
    flush(informed);
    assert_int_equal(finish_load(load), 1);
    flush(misled);
    assert_int_equal(row_get(informed, row, FRESH), 1); /* the limit that the promises state */
    let_the_writer_ask(true);
    assert_eventually(row_read(informed, row, FRESH) == 2);
}

static void a_load_that_spans_a_failover_stores_no_dead_value(void **state) {
    fixture *f = *state;
    test_row *row = row_beside_the_channel(f);
    tandem_cache *loader = open_cache(f), *writer = open_cache(f);
    test_call *load = start_stalled_load(f, loader, row);
    topology_fail_over(topology, slot_of(CHANNEL));
    await_subscribers(2);
    row_update(writer, row);
    flush(writer);
    assert_int_equal(finish_load(load), 1);
    flush(loader);
    sleep_ms(SHORT_MS);
    assert_int_equal(row_read(loader, row, NULL), 2);
    assert_int_equal(row_read(writer, row, NULL), 2);
}

/* On a Cluster only the shard of the deleted key fails over: for a tag, that is not the record's.
 */
static void a_replica_that_missed_an_invalidation_brings_nothing_back(void **state) {
    fixture *f = *state;
    int record_slot = slot_of("shop:@k:%s", f->row->key);
    int slot = f->row->scope == BY_TAG ? slot_of("shop:@t:%s", f->row->group) : record_slot;
    if (slot != record_slot &&
        topology_primary(topology, slot) == topology_primary(topology, record_slot))
        cluster_move_slot(topology, slot, another_primary(slot));
    test_server *primary = topology_primary(topology, slot);
    tandem_cache *writer = open_cache(f);
    await_caching(writer, f->row);
    topology_stop_replication(topology, primary);
    assert_ok(row_update(writer, f->row));
    close_cache(f, writer); /* or it would notice the failover, and clear the cache */
    server_kill(primary);
    topology_fail_over(topology, slot);

    if (on_cluster()) use_url(f, "%s", topology_primary(topology, slot)->url);
    f->config.failover = "keep"; /* which shows that the dead value is there */
    assert_int_equal(row_get(open_cache(f), f->row, NULL), 1);
    f->config.failover = "drop";
    assert_int_equal(row_get(open_cache(f), f->row, NULL), READ_MISS);
}

int main(int argc, char **argv) {
    bool cluster = argc > 1 && !strcmp(argv[1], "--cluster");
    const struct CMUnitTest tests[] = {
        SHARED(instances_move_on_from_a_primary_that_died),
        SHARED(instances_move_on_from_a_primary_that_hangs),
        SHARED(instances_move_on_from_a_deposed_primary_that_keeps_answering),
        SHARED(an_invalidation_that_a_deposed_primary_acknowledged_is_made_good),
        SHARED(a_load_that_spans_a_failover_stores_no_dead_value),
        SHARED(a_replica_that_missed_an_invalidation_brings_nothing_back),
        SHARED_IN(a_replica_that_missed_an_invalidation_brings_nothing_back, BY_TAG),
        /* The last is for a Cluster only. */
        SHARED(a_fill_whose_trip_went_through_a_deposed_primary_is_made_good),
    };
    return run_on_topology(cluster ? TOPOLOGY_CLUSTER : TOPOLOGY_SENTINEL, tests,
                           COUNT_OF(tests) - !cluster, argv + cluster);
}
