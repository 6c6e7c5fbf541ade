/* How long values, and "not found", live in each tier. */
#include "checks.h"

enum { DAY_MS = 24 * 60 * 60 * 1000 };

static void a_value_dies_at_its_ttl_however_often_it_is_read(void **state) {
    fixture *f = *state;
    f->config.ttl_ms = SHORT_MS;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    put_text(cache, "motd", "hello", NULL);
    flush(cache);

    for (int64_t end_ms = now_ms() + SHORT_MS + 1; pause_before(end_ms);) {
        row_get(cache, f->row, NULL);
        row_get(peer, f->row, FRESH);
        (void)has_text(peer, "motd", "hello", NULL);
    }
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    assert_int_equal(row_get(peer, f->row, NULL), READ_MISS);
    assert_true(has_text(peer, "motd", NULL, NULL));
}

static void a_late_reader_keeps_a_value_only_for_the_rest_of_its_life(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_cache(f), *reader = open_cache(f);
    int64_t set_ms = 0, ttl_ms = SHORT_MS;
    /* With a longer life each time, if the machine stalled for so long that the read missed. */
    do {
        ttl_ms *= 2;
        assert_in_range(ttl_ms, 0, PATIENCE_MS);
        assert_ok(row_set(writer, f->row, OPTIONS(.ttl_ms = ttl_ms)));
        set_ms = now_ms();
        sleep_ms(ttl_ms / 2);
    } while (row_get(reader, f->row, OPTIONS(.ttl_ms = DAY_MS)) != 1);

    sleep_past(set_ms + ttl_ms);
    assert_int_equal(row_get(reader, f->row, NULL), READ_MISS);
}

static void l1_asks_redis_again_after_local_ttl(void **state) {
    fixture *f = *state;
    f->config.local_ttl_ms = SHORT_MS;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    uint64_t redis_hits = STAT(cache, redis_hits);
    for (int64_t end_ms = now_ms() + SHORT_MS + 1; pause_before(end_ms);)
        assert_int_equal(row_read(cache, f->row, NULL), 1);

    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_true(STAT(cache, redis_hits) > redis_hits);
    assert_int_equal(f->row->loads, 1);
}

static void with_a_local_ttl_of_zero_l1_keeps_nothing(void **state) {
    fixture *f = *state;
    f->config.local_ttl_ms = 0;
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    flush(cache);
    assert_int_equal(row_get(cache, f->row, NULL), f->redis ? 1 : READ_MISS);
    assert_int_equal(STAT(cache, local_hits), 0);
    assert_int_equal(STAT(cache, local_entries), 0);
}

/* Stores the key, and gives the life that Redis was told, or up to `slack_ms` less. */
static int64_t life_in_redis(fixture *f, tandem_cache *cache, int64_t ttl_ms, int64_t *slack_ms) {
    static int count;
    tandem_bytes key = numbered("key", count++);
    int64_t began_ms = now_ms();
    if (count % 2)
        assert_ok(tandem_set(cache, key, key, OPTIONS(.ttl_ms = ttl_ms)));
    else
        read_bytes(cache, key, key, OPTIONS(.ttl_ms = ttl_ms));
    flush(cache);
    int64_t life_ms = server_run(f->redis, "PTTL shop:@k:%b", key.data, key.size);
    *slack_ms = now_ms() - began_ms + 10;
    return life_ms;
}

static void without_jitter_redis_is_given_the_ttl_that_was_asked_for(void **state) {
    fixture *f = *state;
    f->config.ttl_jitter_percent = 0;
    tandem_cache *cache = open_cache(f);
    int64_t ttls_ms[] = {0, INT32_MAX + INT64_C(1), INT64_C(30) * DAY_MS, UINT32_MAX + INT64_C(2),
                         TANDEM_MAX_TIME_MS};
    for (size_t i = 0; i < 2 * COUNT_OF(ttls_ms); i++) {
        int64_t slack_ms, life_ms = life_in_redis(f, cache, ttls_ms[i / 2], &slack_ms);
        int64_t expected_ms = ttls_ms[i / 2] ? ttls_ms[i / 2] : f->config.ttl_ms;
        assert_in_range(life_ms, expected_ms - slack_ms, expected_ms);
    }
}

static void jitter_spreads_lives_over_the_last_tenth(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    int in_lower_half = 0;
    for (int i = 0; i < 200; i++) {
        int64_t slack_ms, life_ms = life_in_redis(f, cache, DAY_MS, &slack_ms);
        assert_in_range(life_ms, DAY_MS - DAY_MS / 10 - slack_ms, DAY_MS);
        in_lower_half += life_ms < DAY_MS - DAY_MS / 20;
    }
    assert_in_range(in_lower_half, 50, 150); /* seven standard deviations each way */
}

static void the_shortest_ttl_ends_and_the_longest_does_not(void **state) {
    fixture *f = *state;
    f->config.ttl_jitter_percent = 50;
    f->config.local_ttl_ms = TANDEM_MAX_TIME_MS;
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, OPTIONS(.ttl_ms = TANDEM_MAX_TIME_MS)), 1);
    for (int i = 0; i < 20; i++) {
        put_text(cache, "set", "value", OPTIONS(.ttl_ms = 1));
        read_bytes(cache, tandem_str("loaded"), tandem_str("value"), OPTIONS(.ttl_ms = 1));
        flush(cache);
        sleep_ms(2);
        assert_true(has_text(cache, "set", NULL, NULL));
        assert_true(has_text(cache, "loaded", NULL, NULL));
    }
    assert_true(l1_answers(cache, f->row));
    assert_int_equal(STAT(cache, redis_errors), 0);
}

static void not_found_is_cached_until_it_is_invalidated(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    f->row->version = 0;
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    assert_int_equal(row_read(cache, f->row, NULL), READ_NOT_FOUND);
    flush(cache);
    assert_int_equal(row_read(cache, f->row, NULL), READ_NOT_FOUND);
    assert_int_equal(STAT(cache, local_hits), 1);
    assert_int_equal(row_get(peer, f->row, NULL), READ_NOT_FOUND);
    assert_int_equal(f->row->loads, 1);

    assert_ok(row_update(peer, f->row));
    assert_int_equal(row_read(peer, f->row, NULL), 1);
    assert_eventually(row_read(cache, f->row, NULL) == 1);
}

static void not_found_lives_for_the_shorter_of_the_two_ttls(void **state) {
    fixture *f = *state;
    tandem_cache *by_call = open_cache(f);
    f->config.name = "other";
    f->config.not_found_ttl_ms = SHORT_MS;
    tandem_cache *by_config = open_cache(f);
    f->row->version = 0;
    assert_int_equal(row_read(by_call, f->row, OPTIONS(.ttl_ms = SHORT_MS)), READ_NOT_FOUND);
    assert_int_equal(row_read(by_config, f->row, OPTIONS(.ttl_ms = DAY_MS)), READ_NOT_FOUND);
    flush(by_call);
    flush(by_config);

    sleep_ms(SHORT_MS + 1);
    assert_int_equal(row_get(by_call, f->row, NULL), READ_MISS);
    assert_int_equal(row_get(by_config, f->row, NULL), READ_MISS);
}

static void with_a_not_found_ttl_of_zero_it_is_not_cached(void **state) {
    fixture *f = *state;
    f->config.not_found_ttl_ms = 0;
    tandem_cache *cache = open_cache(f);
    f->row->version = 0;
    assert_int_equal(row_read(cache, f->row, NULL), READ_NOT_FOUND);
    flush(cache);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    if (f->redis) assert_int_equal(server_run(f->redis, "KEYS shop:@k*"), 0);
}

static void every_redis_key_expires_and_no_stamp_before_its_record(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_row *brief = database_insert(f->db, "brief", f->row->scope);
    FORMAT(brief->group, "%s", f->row->group);
    assert_int_equal(row_read(cache, f->row, OPTIONS(.ttl_ms = DAY_MS)), 1);
    flush(cache);
    assert_int_equal(row_read(cache, brief, OPTIONS(.ttl_ms = NEVER_MS)), 1);
    flush(cache);

    redisReply *keys = server_command(f->redis, "KEYS *");
    assert_true(keys->elements >= 3);
    for (size_t i = 0; i < keys->elements; i++) {
        const char *key = keys->element[i]->str;
        assert_memory_equal(key, "shop:", 5);
        bool is_brief = strstr(key, "brief") || strstr(key, ":@i"); /* or the roster */
        assert_in_range(server_run(f->redis, "PTTL %s", key),
                        is_brief ? 1 : DAY_MS - DAY_MS / 10 - NEVER_MS, 7 * DAY_MS);
    }
    freeReplyObject(keys);
}

TEST_MAIN(TEST_BOTH(a_value_dies_at_its_ttl_however_often_it_is_read),
          TEST(a_late_reader_keeps_a_value_only_for_the_rest_of_its_life),
          TEST(l1_asks_redis_again_after_local_ttl),
          TEST_BOTH(with_a_local_ttl_of_zero_l1_keeps_nothing),
          TEST(without_jitter_redis_is_given_the_ttl_that_was_asked_for),
          TEST(jitter_spreads_lives_over_the_last_tenth),
          TEST_BOTH(the_shortest_ttl_ends_and_the_longest_does_not),
          TEST_BOTH_SCOPES(not_found_is_cached_until_it_is_invalidated),
          TEST_BOTH(not_found_lives_for_the_shorter_of_the_two_ttls),
          TEST_BOTH(with_a_not_found_ttl_of_zero_it_is_not_cached),
          TEST_IN(every_redis_key_expires_and_no_stamp_before_its_record, BY_TAG),
          TEST_IN(every_redis_key_expires_and_no_stamp_before_its_record, BY_LATE_TAG),
          TEST_IN(every_redis_key_expires_and_no_stamp_before_its_record, BY_NAMESPACE))
