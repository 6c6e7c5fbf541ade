/* Whatever else is found under one of the cache's Redis keys is a miss, and is replaced. */
#include "checks.h"

#define RECORD "shop:@k:user:1"

/* With no L1, so that every read looks at Redis. */
static tandem_cache *open_and_store(fixture *f) {
    f->config.local_ttl_ms = 0;
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    flush(cache);
    return cache;
}

static void assert_one_load_repairs_it(fixture *f, tandem_cache *cache) {
    int loads = f->row->loads;
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    flush(cache);
    assert_int_equal(row_get(cache, f->row, NULL), 1);
    assert_int_equal(f->row->loads, loads + 1);
    assert_int_equal(STAT(cache, breaker_opens), 0);
}

static void a_record_that_is_cut_short_anywhere_is_replaced(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_and_store(f);
    for (size_t size = (size_t)server_run(f->redis, "STRLEN " RECORD); size-- > 0;) {
        redisReply *record = server_command(f->redis, "GET " RECORD);
        server_run(f->redis, "SET " RECORD " %b KEEPTTL", record->str, size);
        freeReplyObject(record);
        assert_one_load_repairs_it(f, cache);
    }
}

static void a_record_with_any_byte_changed_is_replaced(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_and_store(f);
    for (int at = (int)server_run(f->redis, "STRLEN " RECORD); at >= 0; at--) {
        server_run(f->redis, "BITFIELD " RECORD " INCRBY u8 #%d 1", at);
        assert_one_load_repairs_it(f, cache);
    }
}

static void the_record_of_another_key_is_replaced(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_and_store(f);
    put_text(cache, "other", "value", NULL);
    assert_int_equal(server_run(f->redis, "COPY shop:@k:other " RECORD " REPLACE"), 1);
    assert_one_load_repairs_it(f, cache);
}

static const char *const foreign_writes[] = {
    "SET foreign hello",
    "SET foreign 42 EX 1000",
    "SET foreign TL0123456789abcdef0", /* a lease that never ends */
    "SET foreign TL0123456789abcdef0 EX 1000",
    "SETRANGE foreign 1000000 x",
    "HSET foreign field value",
    "RPUSH foreign item",
    "SADD foreign member",
    "XADD foreign * field value"};

static void overwrite(fixture *f, const char *key, const char *write) {
    server_run(f->redis, write);
    server_run(f->redis, "RENAME foreign %s", key);
}

static void foreign_data_in_place_of_a_record_or_a_stamp_is_replaced(void **state) {
    fixture *f = *state;
    static const char *const keys[] = {RECORD, "shop:@t:group:user:1"};
    tandem_cache *cache = open_and_store(f);
    for (size_t key = 0; key < COUNT_OF(keys); key++) {
        for (size_t i = 0; i < COUNT_OF(foreign_writes); i++) {
            overwrite(f, keys[key], foreign_writes[i]);
            assert_one_load_repairs_it(f, cache);
            assert_true(server_run(f->redis, "PTTL %s", keys[key]) > 0);
        }
    }
}

/* It may take more than one load: the heartbeat takes a changed root for a clear. */
static void foreign_data_in_place_of_the_root_stamp_is_replaced(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_and_store(f);
    for (size_t i = 0; i < COUNT_OF(foreign_writes); i++) {
        overwrite(f, "shop:@r", foreign_writes[i]);
        assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
        assert_eventually(row_read(cache, f->row, NULL) == 1 && version_in_redis(f, f->row) == 1);
    }
}

static void a_set_or_an_invalidation_removes_a_key_of_another_type(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    server_run(f->redis, "HSET " RECORD " field value");
    assert_ok(row_update(cache, f->row));
    assert_int_equal(server_run(f->redis, "EXISTS " RECORD), f->row->scope == BY_SET);
    assert_int_equal(version_in_redis(f, f->row), f->row->scope == BY_SET ? 2 : READ_MISS);
}

static void a_fill_does_not_overwrite_what_took_the_place_of_its_lease(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *slow = start_stalled_load(f, cache, f->row);
    server_run(f->redis, "DEL " RECORD);
    server_run(f->redis, "RPUSH " RECORD " item");
    assert_int_equal(finish_load(slow), 1);
    flush(cache);
    assert_int_equal(server_run(f->redis, "LLEN " RECORD), 1);
}

TEST_MAIN(TEST_IN(a_record_that_is_cut_short_anywhere_is_replaced, BY_TAG),
          TEST_IN(a_record_with_any_byte_changed_is_replaced, BY_TAG),
          TEST(the_record_of_another_key_is_replaced),
          TEST_IN(foreign_data_in_place_of_a_record_or_a_stamp_is_replaced, BY_TAG),
          TEST_IN(foreign_data_in_place_of_a_record_or_a_stamp_is_replaced, BY_LATE_TAG),
          TEST(foreign_data_in_place_of_the_root_stamp_is_replaced),
          TEST_IN(a_set_or_an_invalidation_removes_a_key_of_another_type, BY_KEY),
          TEST_IN(a_set_or_an_invalidation_removes_a_key_of_another_type, BY_SET),
          TEST(a_fill_does_not_overwrite_what_took_the_place_of_its_lease))
