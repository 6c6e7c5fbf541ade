/* Slots and resharding. failover_test.c has the Cluster's failovers. */
#include "deployment.h"

static void any_node_leads_to_the_whole_cluster(void **state) {
    fixture *f = *state;
    await_caching(open_cache(f), f->row);
    for (size_t i = 0; i < topology->server_count; i++) {
        use_url(f, "%s", topology->servers[i]->url);
        assert_int_equal(version_in_redis(f, f->row), 1);
    }
    use_url(f, "unix://%s", topology->servers[0]->socket_path);
    assert_int_equal(version_in_redis(f, f->row), 1);
    use_url(f, "%s/1", topology->url);
    assert_refused(f, "SELECT");
}

static void a_cluster_that_is_out_of_reach_at_open_gets_the_invalidations_later(void **state) {
    fixture *f = *state;
    await_caching(open_cache(f), f->row);
    f->spare = server_create(); /* a port where nothing listens */
    f->proxy = proxy_create(f->spare->port);
    tandem_cache *late = open_behind_proxy(f);
    assert_status(row_update(late, f->row), TANDEM_QUEUED);
    proxy_redirect(f->proxy, topology->servers[0]->port);
    flush(late);
    assert_redis_has_no_dead_value(f, f->row);
    await_caching(late, f->row);
}

static void the_manuals_acl_is_the_smallest_that_works(void **state) {
    fixture *f = *state;
    use_url(f, "redis://tandem:" SECRET "@127.0.0.1:%d", topology->servers[0]->port);
    assert_smallest_acl(f, "Cluster", topology->servers, topology->server_count);
}

static void assert_invalidation_works(tandem_cache *reader, tandem_cache *writer, test_row *row) {
    await_caching(reader, row);
    assert_true(redis_answers(writer, row));
    assert_ok(row_update(writer, row));
    assert_eventually(l1_answers(reader, row));
    assert_int_equal(row_read(writer, row, FRESH), row->version);
}

/* A row's tag and namespace hold its key, and so its braces. */
static void every_invalidation_works_across_slots_whatever_braces_the_names_hold(void **state) {
    fixture *f = *state;
    f->config.name = "{shop}";
    tandem_cache *reader = open_cache(f), *writer = open_cache(f);
    static const char *const keys[] = {"plain", "{", "}", "{}", "{a}", "}{a", "{}{a}", "{{a}}"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        test_row *row = database_insert(f->db, keys[i], BY_KEY);
        for (row->scope = BY_KEY; row->scope <= BY_SET; row->scope++) {
            if (row->scope == BY_CLEAR && i % 4) continue; /* it is the slow one */
            assert_invalidation_works(reader, writer, row);
            assert_ok(row_invalidate(writer, row));
        }
    }
    assert_int_equal(STAT(reader, redis_errors) + STAT(writer, redis_errors), 0);
}

static void a_value_dies_with_any_of_its_tags_on_any_shard(void **state) {
    fixture *f = *state;
    enum { TAG_COUNT = 12 };
    tandem_cache *cache = open_cache(f);
    tandem_options *options = with_tags("tag", TAG_COUNT);
    for (int i = 0; i < TAG_COUNT; i++) {
        put_text(cache, "page", "html", options);
        flush(cache);
        assert_true(has_text(cache, "page", "html", FRESH));
        assert_ok(tandem_invalidate_tag(cache, options->tags[i]));
        assert_true(has_text(cache, "page", NULL, FRESH));
    }
}

static void no_shard_is_on_the_path_of_other_shards_keys(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_row *rows[12];
    const test_server *owners[COUNT_OF(rows)];
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i] = database_insert(f->db, numbered("row", (int)i).data, BY_KEY);
        owners[i] = topology_primary(topology, slot_of("shop:@k:%s", rows[i]->key));
        await_caching(cache, rows[i]);
    }
    for (int shard = 0; shard < SHARD_COUNT; shard++) {
        test_server *frozen = topology_primary(topology, shard * (SLOT_COUNT - 1) / 2);
        uint64_t hits = STAT(cache, redis_hits), reads = 0;
        server_freeze(frozen);
        for (size_t i = 0; i < COUNT_OF(rows); i++) {
            if (owners[i] == frozen) continue;
            assert_int_equal(result_of(start_read(f, cache, rows[i], FRESH)), 1);
            reads++;
        }
        server_thaw(frozen);
        assert_in_range(reads, 1, COUNT_OF(rows) - 1);
        assert_int_equal(STAT(cache, redis_hits) - hits, reads);
    }
}

/* The slots that a tagged row depends on: its record's, its tag's and the channel's. */
static int busy_slot(const test_row *row, int index) {
    if (index % 3 == 0) return slot_of("shop:@k:%s", row->key);
    return index % 3 == 1 ? slot_of("shop:@t:%s", row->group) : slot_of(CHANNEL);
}

static void invalidations_work_at_each_step_of_moving_a_slot(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    tandem_cache *reader = open_cache(f), *writer = open_cache(f);
    for (int i = 0; i < 3; i++) {
        int slot = busy_slot(f->row, i);
        test_server *from = topology_primary(topology, slot), *to = another_primary(slot);
        await_caching(reader, f->row);
        server_run(from, "CONFIG RESETSTAT");
        cluster_begin_move(topology, slot, to);
        do {
            assert_ok(row_update(writer, f->row));
            assert_int_equal(row_read(reader, f->row, FRESH), f->row->version);
            flush(reader);
        } while (cluster_move_keys(topology, slot, to, 1));
        assert_invalidation_works(reader, writer, f->row);
        assert_eventually(server_info_has(from, "errorstat_ASK"));
        cluster_finish_move(topology, slot, to);
        await_subscribers(2);
        assert_invalidation_works(reader, writer, f->row);
    }
}

typedef struct load {
    tandem_cache *reader, *writer;
    test_row *row;
    atomic_bool stop;
    atomic_int acknowledged, settled; /* versions: the latest, and that of max_staleness ago */
    atomic_int violations, queued, reads;
} load;

static void *keep_writing(void *argument) {
    load *work = argument;
    int pending = 1;
    for (int64_t due_ms = 0; !work->stop; sleep_ms(2)) {
        if (row_update(work->writer, work->row) == TANDEM_OK)
            work->acknowledged = work->row->version;
        else
            work->queued++;
        work->violations += row_read(work->writer, work->row, NULL) != work->row->version;
        if (now_ms() <= due_ms) continue;
        work->settled = pending;
        pending = work->acknowledged;
        due_ms = now_ms() + SHORT_MS;
    }
    return NULL;
}

static void *keep_reading(void *argument) {
    load *work = argument;
    for (; !work->stop; sleep_ms(0)) {
        bool fresh = work->reads++ % 2;
        int oldest = fresh ? work->acknowledged : work->settled;
        work->violations += row_read(work->reader, work->row, OPTIONS(.fresh = fresh)) < oldest;
    }
    return NULL;
}

static void move_under_load(const test_row *row, int slot) {
    test_server *to = another_primary(slot);
    cluster_begin_move(topology, slot, to);
    int until = row->version + 20;
    WAIT_UNTIL(row->version > until, give_up("the writer is stuck"));
    cluster_finish_move(topology, slot, to);
}

static void resharding_under_load_gives_no_dead_value(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    load work = {.reader = open_cache(f), .writer = open_cache(f), .row = f->row};
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, i ? keep_reading : keep_writing, &work) == 0);
    for (int i = 0; i < 6; i++) move_under_load(f->row, busy_slot(f->row, i % 2));
    /* The channel's move ends each session, and an invalidation under way is then queued. */
    int queued = work.queued;
    for (int i = 0; i < 3; i++) move_under_load(f->row, slot_of(CHANNEL));
    work.stop = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++) REQUIRE(pthread_join(threads[i], NULL) == 0);
    assert_int_equal(work.violations, 0);
    assert_int_equal(queued, 0);
    flush(work.writer);
    await_subscribers(2);
    assert_invalidation_works(work.reader, work.writer, f->row);
}

int main(int argc, char **argv) {
    (void)argc;
    const struct CMUnitTest tests[] = {
        SHARED(any_node_leads_to_the_whole_cluster),
        SHARED(a_cluster_that_is_out_of_reach_at_open_gets_the_invalidations_later),
        SHARED(the_manuals_acl_is_the_smallest_that_works),
        SHARED(every_invalidation_works_across_slots_whatever_braces_the_names_hold),
        SHARED(a_value_dies_with_any_of_its_tags_on_any_shard),
        SHARED(no_shard_is_on_the_path_of_other_shards_keys),
        SHARED_IN(invalidations_work_at_each_step_of_moving_a_slot, BY_TAG),
        SHARED_IN(resharding_under_load_gives_no_dead_value, BY_KEY),
        SHARED_IN(resharding_under_load_gives_no_dead_value, BY_LATE_TAG),
    };
    return run_on_topology(TOPOLOGY_CLUSTER, tests, COUNT_OF(tests), argv);
}
