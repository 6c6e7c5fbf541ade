/* What a binding for another language needs: formats, peeks and waits that can be interrupted. */
#include "async_rig.h"
#include "batch_rig.h"

#define KEY tandem_str("key")

static void a_format_stays_with_its_value_in_every_tier_and_call(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    BATCH b = batch_of("id", TANDEM_FORMAT_OTHER, TANDEM_FORMAT_BYTES);
    for (size_t i = 0; i < b.count; i++)
        assert_ok(tandem_set(cache, b.keys[i], b.keys[i],
                             OPTIONS(.format = (tandem_format)(TANDEM_FORMAT_OTHER - i))));
    await_invalidations(f, peer, b.count);
    for (int pass = 0; pass < 2; pass++) {
        assert_batch_gets(peer, &b, NULL, TANDEM_OK);
        for (size_t i = 0; i < b.count; i++) {
            assert_int_equal(b.values[i].format, TANDEM_FORMAT_OTHER - i);
            assert_ok(tandem_get(peer, b.keys[i], NULL, &f->value));
            assert_int_equal(f->value.format, TANDEM_FORMAT_OTHER - i);
        }
    }
}

static void a_loaders_format_reaches_those_who_share_its_load(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    ASYNC *async = open_async(cache);
    start_call(async, cache, KEY, NULL, NULL);
    tandem_load *load = next_load(async);
    start_call(async, cache, KEY, NULL, NULL);
    assert_ok(tandem_load_set_format(load, TANDEM_FORMAT_JSON));
    give_value(load);
    for (int i = 0; i < 2; i++) assert_int_equal(next_value(async).format, TANDEM_FORMAT_JSON);
    flush(cache);
    for (int fresh = 0; fresh < 2; fresh++) {
        f->value.format = TANDEM_FORMAT_BYTES;
        assert_ok(tandem_get(cache, KEY, OPTIONS(.fresh = fresh), &f->value));
        assert_int_equal(f->value.format, TANDEM_FORMAT_JSON);
    }
}

static void a_peek_sees_only_l1_and_counts_no_miss(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    put_text(open_cache(f), "elsewhere", "value", NULL);
    read_bytes(cache, KEY, KEY, NULL);
    server_freeze(f->redis);
    tandem_info info;
    assert_ok(tandem_peek(cache, KEY, OPTIONS(.info = &info), &f->value));
    assert_string_equal(f->value.data, "key");
    assert_int_equal(info.source, TANDEM_FROM_LOCAL);
    assert_status(tandem_peek(cache, tandem_str("elsewhere"), NULL, &f->value), TANDEM_MISS);
    assert_int_equal(f->value.size, 0);
    assert_status(tandem_peek(cache, KEY, FRESH, &f->value), TANDEM_MISS);
    assert_status(tandem_peek(cache, KEY, TAGGED("team"), &f->value), TANDEM_MISS);
    assert_error(tandem_peek(cache, KEY, NULL, NULL), TANDEM_INVALID, "value");
    assert_int_equal(STAT(cache, misses), 1);
    server_thaw(f->redis);
}

static tandem_status load_by_peeking(tandem_load *load, void *context) {
    fixture *f = context;
    assert_status(tandem_peek(f->handles[0], KEY, NULL, &f->value), TANDEM_MISS);
    return tandem_load_set_value(load, KEY);
}

static void a_peek_leaves_dependencies_and_refreshes_to_a_real_read(void **state) {
    fixture *f = *state;
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f);
    read_bytes(cache, KEY, KEY, NULL);
    assert_ok(tandem_get_or_load(cache, tandem_str("page"), NULL, load_by_peeking, f, &f->value));

    load_and_expire(cache, f->row);
    assert_status(tandem_peek(cache, tandem_str(f->row->key), NULL, &f->value), TANDEM_MISS);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_int_equal(STAT(cache, refreshes), 1);
}

static bool is_asked_again(void *asked) { return ++*(int *)asked > 1; }

static tandem_status load_nothing(tandem_load *load, void *context) {
    (void)load, (void)context;
    return TANDEM_NOT_FOUND;
}

static void a_wait_for_a_load_or_a_turn_can_be_interrupted(void **state) {
    fixture *f = *state;
    f->config.max_concurrent_loads = 1;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    test_call *leader = start_stalled_load(f, cache, f->row);
    tandem_bytes held = tandem_str(f->row->key);
    const struct {
        tandem_cache *cache;
        tandem_bytes key;
    } waits[] = {{cache, held}, {peer, held}, {cache, KEY}};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        int asked = 0;
        assert_status(tandem_get_or_load(waits[i].cache, waits[i].key,
                                         OPTIONS(.interrupted = is_asked_again), load_nothing,
                                         &asked, &f->value),
                      TANDEM_CANCELLED);
        assert_int_equal(asked, 2);
    }
    assert_int_equal(finish_load(leader), 1);
    read_bytes(cache, KEY, KEY, NULL);
}

TEST_MAIN(TEST_BOTH(a_format_stays_with_its_value_in_every_tier_and_call),
          TEST_BOTH(a_loaders_format_reaches_those_who_share_its_load),
          TEST(a_peek_sees_only_l1_and_counts_no_miss),
          TEST_BOTH(a_peek_leaves_dependencies_and_refreshes_to_a_real_read),
          TEST_BOTH(a_wait_for_a_load_or_a_turn_can_be_interrupted))
