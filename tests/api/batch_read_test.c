/* Batches on one thread. batch_overlap_test.c has those that meet. */
#include "batch_rig.h"

static void one_loader_call_gets_exactly_the_misses(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_view(f, open_cache(f), tandem_str("users"));
    BATCH some = batch_of("id", 10, 19), all = batch_of("id", 0, 99);
    assert_batch_gets(cache, &all, NULL, TANDEM_MISS);
    assert_batch_reads(cache, &some, NULL);
    for (int pass = 0; pass < 2; pass++) {
        assert_batch_reads(cache, &all, NULL);
        assert_int_equal(all.calls, 1);
        assert_int_equal(all.loaded, 90);
    }
    assert_batch_gets(cache, &all, NULL, TANDEM_OK);
    assert_batch_gets(f->handles[0], &all, NULL, TANDEM_MISS);
}

static void each_key_says_where_it_came_from(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_cache(f);
    BATCH b = batch_of("id", 0, 3);
    read_bytes(cache, b.keys[0], b.keys[0], NULL);
    read_bytes(peer, b.keys[1], b.keys[1], NULL);
    flush(peer);
    b.keys[3] = b.keys[2];
    tandem_info info[4];
    assert_batch_reads(cache, &b, OPTIONS(.info = info));
    assert_int_equal(info[0].source, TANDEM_FROM_LOCAL);
    assert_int_equal(info[1].source, TANDEM_FROM_REDIS);
    assert_int_equal(info[2].source, TANDEM_FROM_LOADER);
    assert_int_equal(info[3].source, TANDEM_FROM_SHARED);
}

static void duplicates_are_loaded_once(void **state) {
    tandem_cache *cache = open_cache(*state);
    BATCH b = batch_of("id", 0, 299);
    for (size_t i = 3; i < b.count; i++) b.keys[i] = b.keys[i % 3];
    assert_batch_reads(cache, &b, NULL);
    assert_int_equal(b.calls, 1);
    assert_int_equal(b.loaded, 3);
    assert_ok(batch_invalidate(cache, &b));
    assert_batch_gets(cache, &b, NULL, TANDEM_MISS);
}

static void each_key_has_its_own_outcome_and_the_call_the_first_error(void **state) {
    tandem_cache *cache = open_cache(*state);
    BATCH b = batch_of("id", 0, 4);
    b.keys[1] = tandem_str("absent");
    b.keys[2] = tandem_str("broken");
    b.keys[3] = filler(TANDEM_MAX_KEY_SIZE + 1);
    for (int pass = 0; pass < 2; pass++) {
        batch_read(cache, &b, NULL);
        assert_int_equal(batch_count(&b, TANDEM_OK), 2);
        assert_int_equal(b.statuses[1], TANDEM_NOT_FOUND);
        assert_int_equal(b.statuses[2], TANDEM_LOAD_FAILED);
        assert_int_equal(b.statuses[3], TANDEM_LIMIT);
        assert_int_equal(b.loaded, 4 + pass);
    }
    assert_error(batch_read(cache, &b, NULL), TANDEM_LOAD_FAILED, ROW_FAILURE);
}

static void a_loaders_error_is_that_of_all_its_keys_and_is_not_cached(void **state) {
    tandem_cache *cache = open_cache(*state);
    BATCH b = batch_of("id", 0, 9);
    read_bytes(cache, b.keys[0], b.keys[0], NULL);
    b.ending = TANDEM_TIMEOUT;
    assert_status(batch_read(cache, &b, NULL), TANDEM_TIMEOUT);
    assert_int_equal(batch_count(&b, TANDEM_TIMEOUT), 9);
    b.ending = TANDEM_OK;
    assert_batch_reads(cache, &b, NULL);
    assert_int_equal(b.loaded, 18);
}

static void bad_arguments_are_refused_and_an_empty_batch_is_not(void **state) {
    tandem_cache *cache = open_cache(*state);
    BATCH b = batch_of("id", 0, 1);
    assert_ok(tandem_get_many_or_load(cache, NULL, 0, NULL, load_batch, &b, NULL, NULL));
    assert_ok(tandem_invalidate_many(cache, NULL, 0, NULL));
    assert_error(batch_get(NULL, &b, NULL), TANDEM_INVALID, "cache");
    assert_error(tandem_get_many(cache, b.keys, 2, NULL, NULL, b.statuses), TANDEM_INVALID,
                 "values");
    assert_error(tandem_get_many_or_load(cache, b.keys, 2, NULL, NULL, NULL, b.values, b.statuses),
                 TANDEM_INVALID, "loader");
    assert_error(batch_read(cache, &b, OPTIONS(.ttl_ms = -5)), TANDEM_INVALID, "ttl_ms");
    assert_int_equal(batch_count(&b, TANDEM_INVALID), 2);
    assert_int_equal(b.calls, 0);
}

static void the_largest_batch_works_and_one_more_key_is_refused(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH over = batch_of("id", 0, TANDEM_MAX_BATCH), all = batch_of("id", 1, TANDEM_MAX_BATCH);
    assert_error(batch_get(cache, &over, NULL), TANDEM_LIMIT, "100000");
    assert_error(batch_read(cache, &over, NULL), TANDEM_LIMIT, "100000");
    assert_error(batch_invalidate(cache, &over), TANDEM_LIMIT, "100000");

    /* Loading them all through Redis would take seconds. */
    BATCH loaded = batch_of("id", 1, f->redis ? SCALED(5000) : SCALED(SCALED(TANDEM_MAX_BATCH)));
    assert_batch_reads(cache, &loaded, NULL);
    assert_int_equal(loaded.calls, 1);
    flush(cache);
    if (UNDER_TSAN) return;
    assert_ok(batch_get(cache, &all, FRESH));
    assert_int_equal(batch_count(&all, TANDEM_OK), loaded.count);
    assert_ok(batch_invalidate(cache, f->redis ? &loaded : &all));
    assert_batch_gets(cache, &loaded, NULL, TANDEM_MISS);
}

static void hits_in_redis_take_one_command(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH b = batch_of("id", 1, 100);
    assert_batch_reads(cache, &b, NULL);
    flush(cache);
    server_run(f->redis, "CONFIG RESETSTAT");
    assert_batch_gets(cache, &b, FRESH, TANDEM_OK);
    redisReply *stats = server_command(f->redis, "INFO commandstats");
    assert_non_null(strstr(stats->str, "cmdstat_mget:calls=1,"));
    freeReplyObject(stats);
}

/* The one script is the fill's. */
static void misses_take_their_tokens_from_the_first_command(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH first = batch_of("first", 1, 1), b = batch_of("id", 1, 100);
    assert_batch_reads(cache, &first, TAGGED("tag"));
    flush(cache);
    server_run(f->redis, "CONFIG RESETSTAT");
    assert_batch_reads(cache, &b, TAGGED("tag"));
    flush(cache);
    redisReply *stats = server_command(f->redis, "INFO commandstats");
    const char *scripts = strstr(stats->str, "cmdstat_evalsha:calls=");
    assert_in_range(strtol(strchr(scripts, '=') + 1, NULL, 10), 100, 199); /* heartbeats too */
    freeReplyObject(stats);
    assert_batch_gets(cache, &b, FRESH, TANDEM_OK);
    assert_ok(tandem_invalidate_tag(cache, tandem_str("tag")));
    assert_batch_gets(cache, &b, FRESH, TANDEM_MISS);
}

static void a_large_batch_takes_longer_leases(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH b = batch_of("id", 1, 5000);
    server_run(f->redis, "CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 100000");
    assert_batch_reads(cache, &b, NULL);
    redisReply *log = server_command(f->redis, "SLOWLOG GET -1");
    size_t longer = 0;
    for (size_t i = 0; i < log->elements; i++) {
        const redisReply *words = log->element[i]->element[3];
        longer += words->elements == 6 && !strcmp(words->element[0]->str, "SET") &&
                  strtol(words->element[4]->str, NULL, 10) == LEASE_MS + 1000;
    }
    freeReplyObject(log);
    assert_int_equal(longer, b.count);
}

static void options_apply_to_every_key(void **state) {
    tandem_cache *cache = open_cache(*state);
    BATCH b = batch_of("id", 1, 10);
    assert_batch_reads(cache, &b, OPTIONS(.no_store = true));
    assert_batch_gets(cache, &b, NULL, TANDEM_MISS);
    assert_batch_reads(cache, &b, TAGGED("team"));
    assert_batch_gets(cache, &b, TAGGED("team"), TANDEM_OK);
    assert_batch_gets(cache, &b, TAGGED("other"), TANDEM_MISS);
    assert_batch_gets(cache, &b, OPTIONS(.schema = 2), TANDEM_MISS);
    assert_batch_gets(cache, &b, OPTIONS(.min_version = 1), TANDEM_MISS);
    assert_batch_reads(cache, &b, OPTIONS(.bypass = true));
    assert_int_equal(b.loaded, 30);
    assert_ok(tandem_invalidate_tag(cache, tandem_str("team")));
    assert_batch_gets(cache, &b, NULL, TANDEM_MISS);
}

typedef struct nesting {
    fixture *f;
    batch *outer, *inner;
    int row_version;
    tandem_status own_key, inner_batch;
} nesting;

static tandem_status load_from_the_cache(tandem_load *const *loads, size_t count, void *context) {
    nesting *n = context;
    tandem_cache *cache = n->f->handles[0];
    n->row_version = row_read(cache, n->f->row, NULL);
    n->inner_batch = batch_read(cache, n->inner, NULL);
    n->own_key = tandem_get(cache, tandem_load_key(loads[count - 1]), NULL, &n->f->value);
    return load_batch(loads, count, n->outer);
}

static void load_nested(tandem_cache *cache, nesting *n) {
    batch *b = n->outer;
    assert_batch(tandem_get_many_or_load(cache, b->keys, b->count, NULL, load_from_the_cache, n,
                                         b->values, b->statuses),
                 b, TANDEM_OK);
    assert_int_equal(n->row_version, n->f->row->version);
    assert_ok(n->inner_batch);
    assert_int_equal(n->own_key, TANDEM_CYCLE);
    flush(cache);
    assert_batch_gets(cache, b, FRESH, TANDEM_OK);
}

static void every_value_dies_with_anything_that_the_loader_read(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    BATCH outer = batch_of("page", 1, 5), inner = batch_of("part", 1, 5);
    nesting n = {.f = f, .outer = &outer, .inner = &inner};
    load_nested(cache, &n);
    assert_ok(tandem_invalidate(cache, inner.keys[3]));
    assert_batch_gets(cache, &outer, NULL, TANDEM_MISS);
    await_invalidations(f, cache, 1);
    load_nested(cache, &n);
    assert_ok(row_update(cache, f->row));
    assert_batch_gets(cache, &outer, NULL, TANDEM_MISS);
}

static void expired_keys_are_refreshed_together_and_survive_a_failure(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    BATCH failing = batch_of("failing", 1, 10), later = batch_of("later", 1, 10);
    assert_batch_reads(cache, &failing, OPTIONS(.ttl_ms = 20));
    assert_batch_reads(cache, &later, OPTIONS(.ttl_ms = 20));
    flush(cache);
    sleep_ms(50);
    failing.ending = TANDEM_LOAD_FAILED;
    assert_batch_reads(cache, &failing, NULL);
    assert_int_equal(failing.calls, 2);

    later.gate = f->gate;
    gate_close(f->gate, 1);
    tandem_info info[10];
    assert_batch_reads(cache, &later, OPTIONS(.retain = tandem_retain_static, .info = info));
    assert_true(info[0].expired && info[9].expired);
    assert_eventually(f->gate->stopped == 1);
    gate_open(f->gate);
    assert_eventually(!batch_get(cache, &later, OPTIONS(.info = info)) && !info[9].expired);
    assert_ok(close_cache(f, cache));
    assert_int_equal(later.calls, 2);
    assert_int_equal(later.loaded, 20);
}

static void with_redis_down_the_loader_answers_and_invalidations_are_queued(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f), *peer = open_cache(f);
    BATCH b = batch_of("id", 1, 50);
    assert_batch_reads(peer, &b, NULL);
    flush(peer);
    partition(f);
    assert_batch_gets(cache, &b, NULL, TANDEM_MISS);
    assert_batch_reads(cache, &b, NULL);
    assert_int_equal(b.calls, 2);
    assert_status(batch_invalidate(cache, &b), TANDEM_QUEUED);
    assert_batch_gets(cache, &b, NULL, TANDEM_MISS);
    heal(f);
    flush(cache);
    assert_batch_gets(peer, &b, FRESH, TANDEM_MISS);
}

static void targets_of_every_kind_are_invalidated_past_bad_ones(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *a = open_view(f, cache, tandem_str("a"));
    tandem_cache *inner = open_view(f, a, tandem_str("b")),
                 *c = open_view(f, cache, tandem_str("c"));
    tandem_cache *homes[] = {cache, a, inner, c};
    for (size_t i = 0; i < COUNT_OF(homes); i++) put_text(homes[i], "key", "value", NULL);
    put_text(cache, "tagged", "value", TAGGED("team"));
    put_text(a, "spared", "value", NULL);
    tandem_target targets[] = {
        {TANDEM_TARGET_KEY, filler(TANDEM_MAX_KEY_SIZE + 1), .within = NULL},
        {TANDEM_TARGET_KEY, tandem_str("spared"), .within = open_cache(f)},
        {TANDEM_TARGET_KEY, tandem_str("key"), .within = NULL},
        {TANDEM_TARGET_KEY, tandem_str("key"), .within = a},
        {TANDEM_TARGET_TAG, tandem_str("team"), .within = NULL},
        {TANDEM_TARGET_NAMESPACE, tandem_str("b"), .within = a},
        {TANDEM_TARGET_ALL, .within = c},
    };
    assert_error(tandem_invalidate_many(cache, targets, COUNT_OF(targets), NULL), TANDEM_LIMIT,
                 "key");
    assert_int_equal(targets[0].status, TANDEM_LIMIT);
    assert_int_equal(targets[1].status, TANDEM_INVALID);
    for (size_t i = 2; i < COUNT_OF(targets); i++) assert_ok(targets[i].status);
    for (size_t i = 0; i < COUNT_OF(homes); i++) assert_true(has_text(homes[i], "key", NULL, NULL));
    assert_true(has_text(cache, "tagged", NULL, NULL));
    assert_true(has_text(a, "spared", "value", NULL));
}

TEST_MAIN(TEST_BOTH(one_loader_call_gets_exactly_the_misses),
          TEST(each_key_says_where_it_came_from), TEST_BOTH(duplicates_are_loaded_once),
          TEST_BOTH(each_key_has_its_own_outcome_and_the_call_the_first_error),
          TEST_BOTH(a_loaders_error_is_that_of_all_its_keys_and_is_not_cached),
          TEST_ALONE(bad_arguments_are_refused_and_an_empty_batch_is_not),
          TEST(the_largest_batch_works_and_one_more_key_is_refused),
          TEST_ALONE(the_largest_batch_works_and_one_more_key_is_refused),
          TEST(misses_take_their_tokens_from_the_first_command),
          TEST(a_large_batch_takes_longer_leases), TEST(hits_in_redis_take_one_command),
          TEST_BOTH(options_apply_to_every_key),
          TEST_BOTH_IN(every_value_dies_with_anything_that_the_loader_read, BY_KEY),
          TEST_BOTH_IN(every_value_dies_with_anything_that_the_loader_read, BY_LATE_TAG),
          TEST_BOTH(expired_keys_are_refreshed_together_and_survive_a_failure),
          TEST(with_redis_down_the_loader_answers_and_invalidations_are_queued),
          TEST_BOTH(targets_of_every_kind_are_invalidated_past_bad_ones))
