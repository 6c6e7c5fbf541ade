/* Batches, asynchronous calls and filters on a Cluster, with braces in their names. */
#include "async_rig.h"
#include "batch_rig.h"
#include "filter_rig.h"

static const char *const braces[] = {"plain", "{", "}", "{}", "{a}", "}{a", "{{a}}"};

static tandem_cache *open_in(fixture *f, const char *name) {
    tandem_cache *cache = open_cache(f);
    assert_eventually(STAT(cache, subscribed));
    return open_view(f, cache, tandem_str(name));
}

static void batches_span_slots(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_in(f, "users"), *peer = open_in(f, "users");
    for (size_t i = 0; i < COUNT_OF(braces); i++) {
        BATCH b = batch_of(braces[i], 1, 100);
        for (int by_tag = 0; by_tag < 2; by_tag++) {
            assert_batch_reads(cache, &b, TAGGED(braces[i]));
            assert_int_equal(b.calls, 1 + by_tag);
            flush(cache);
            assert_batch_gets(peer, &b, FRESH, TANDEM_OK);
            assert_ok(by_tag ? tandem_invalidate_tag(cache, tandem_str(braces[i]))
                             : batch_invalidate(cache, &b));
            assert_batch_gets(peer, &b, FRESH, TANDEM_MISS);
        }
    }
    assert_int_equal(STAT(cache, redis_errors) + STAT(peer, redis_errors), 0);
}

static void asynchronous_calls_and_reservations_span_slots(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_in(f, "users"), *peer = open_in(f, "users");
    ASYNC *async = open_async(peer);
    tandem_target targets[COUNT_OF(braces)];
    for (size_t i = 0; i < COUNT_OF(braces); i++) {
        tandem_load *load;
        targets[i] = (tandem_target){.name = tandem_str(braces[i])};
        assert_status(tandem_reserve(cache, targets[i].name, NULL, &f->value, &load), TANDEM_MISS);
        start_call(async, peer, targets[i].name, NULL, NULL);
        give_value(load);
    }
    for (size_t i = 0; i < COUNT_OF(braces); i++) next_value(async);
    assert_status(tandem_async_invalidate(async, peer, targets, COUNT_OF(targets), NULL, NULL),
                  TANDEM_PENDING);
    next_result(async, TANDEM_OK);
    for (size_t i = 0; i < COUNT_OF(braces); i++) load_key(async, peer, targets[i].name);
}

static void filters_are_shared(void **state) {
    fixture *f = *state;
    f->config.name = "{shop}";
    for (size_t i = 0; i < COUNT_OF(braces); i += 2) {
        SHIELD s = open_shield(open_in(f, braces[i])), peer = open_shield(open_in(f, braces[i]));
        tandem_build *build = begin_build(s);
        assert_ok(add_row(peer.cache, numbered("{new}", 0)));
        assert_ok(tandem_build_publish(build, NEVER_MS));
        await_shielding(peer);
        assert_ok(add_row(s.cache, numbered("{new}", 1)));
        assert_int_equal(count_denied(s, "{new}", 2), 0);
        assert_eventually(count_denied(peer, "{new}", 2) == 0);
    }
}

static void refuse_scripts_on_the_first(test_server *server) {
    static bool is_done;
    if (!is_done) server_run(server, "ACL SETUSER default -eval -evalsha");
    is_done = true;
}

static void allow_everything(test_server *server) {
    server_run(server, "ACL SETUSER default +@all");
}

static void only_the_targets_on_a_refusing_shard_are_queued(void **state) {
    enum { COUNT = 30 };
    fixture *f = *state;
    tandem_cache *cache = open_in(f, "users"), *peer = open_in(f, "users");
    BATCH b = batch_of("id", 1, COUNT);
    assert_batch_reads(cache, &b, NULL);
    flush(cache);
    tandem_target targets[COUNT];
    for (size_t i = 0; i < COUNT; i++) targets[i] = (tandem_target){.name = b.keys[i]};
    cluster_for_each_server(refuse_scripts_on_the_first);
    tandem_status status = tandem_invalidate_many(cache, targets, COUNT, NULL);
    batch_get(peer, &b, FRESH);
    cluster_for_each_server(allow_everything);

    assert_status(status, TANDEM_QUEUED);
    assert_in_range(batch_count(&b, TANDEM_OK), 1, COUNT - 1);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(targets[i].status, b.statuses[i] == TANDEM_OK ? TANDEM_QUEUED : TANDEM_OK);
    flush(cache);
    assert_batch_gets(peer, &b, FRESH, TANDEM_MISS);
}

TEST_MAIN(TEST_CLUSTER(batches_span_slots),
          TEST_CLUSTER(asynchronous_calls_and_reservations_span_slots),
          TEST_CLUSTER(filters_are_shared),
          TEST_CLUSTER(only_the_targets_on_a_refusing_shard_are_queued))
