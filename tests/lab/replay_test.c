/* The lab's shortcuts, against the long way round. */
#include "lab/fleet.h"
#include "local/lookup.h"

#include <setjmp.h>

#include <cmocka.h>

static tandem_generator traffic(uint64_t keys, double write_share) {
    tandem_workload workload = TANDEM_WORKLOAD_INIT;
    workload.name = "zipf";
    workload.keys = keys;
    workload.write_share = write_share;
    tandem_generator generator;
    assert_int_equal(tandem_generator_init(&generator, &workload), TANDEM_OK);
    return generator;
}

/* Reads as the library does, and on a miss stores a real value. */
static bool real_read(tandem_local *local, const tandem_request *request) {
    static const char zeros[1000];
    tandem_item item = {
        .place = tandem_place_of(&local->commons, NULL, (tandem_bytes){&request->key, 8}),
        .value = {zeros, request->value_size},
        .expires_ms = 1000};
    tandem_buffer value = {0};
    tandem_status status =
        tandem_local_get(local, &(tandem_query){.place = item.place}, 0, &value, NULL, NULL);
    tandem_buffer_free(&value);
    if (status == TANDEM_OK) return true;
    tandem_entry *entry;
    assert_int_equal(tandem_local_prepare(local, &item, &entry), TANDEM_OK);
    assert_true(tandem_local_put(local, &item, entry, NULL, NULL));
    return false;
}

static void hollow_entries_hit_exactly_when_real_ones_do(void **state) {
    const char *policy = *state;
    tandem_local local = {0};
    tandem_local_settings settings = {.max_bytes = 200000,
                                      .shard_count = 2,
                                      .one_thread = true,
                                      .policy = tandem_policy_named(policy),
                                      .seed = tandem_mix(1)};
    assert_int_equal(tandem_local_init(&local, &settings), TANDEM_OK);
    tandem_local_vouch(&local, TANDEM_NEVER);
    tandem_tier *tier = tandem_tier_create(policy, (tandem_capacity){settings.max_bytes, true}, 2);
    tandem_generator generator = traffic(5000, 0);
    for (uint64_t i = 0, tag; i < 30000; i++) {
        tandem_request request = tandem_generator_next(&generator, &tag);
        request.hash = tandem_tier_hash(request.key);
        request.key_size = 8;
        request.value_size = (uint32_t)(tandem_mix(request.key) % 1000);
        bool hit = tandem_tier_read(tier, &request);
        assert_int_equal(hit, real_read(&local, &request));
        assert_true(hit || tandem_tier_fill(tier, &request, NULL, TANDEM_UNSET));
    }
    tandem_tier_destroy(tier);
    tandem_local_destroy(&local);
}

/* The position of the next read of `key`, or the end if a write comes first. */
static size_t next_use(const tandem_batch *batch, size_t at, uint64_t key) {
    for (at++; at < batch->count && batch->requests[at].key != key;) at++;
    return at < batch->count && batch->requests[at].verb == TANDEM_VERB_READ ? at : batch->count;
}

static void opt_hits_exactly_when_a_plain_belady_does(void **state) {
    (void)state;
    enum { CAPACITY = 7 };
    static tandem_batch batch = {0};
    tandem_generator generator = traffic(60, 0.1);
    for (uint64_t tag; batch.count < 6000; batch.count++)
        batch.requests[batch.count] = tandem_generator_next(&generator, &tag);
    tandem_future future = {0};
    assert_true(tandem_future_extend(&future, 1, &batch));
    tandem_opt *opt = tandem_opt_create(&future, (tandem_capacity){CAPACITY, false}, 1);

    size_t due[CAPACITY];
    for (size_t slot = 0; slot < CAPACITY; slot++) due[slot] = SIZE_MAX;
    for (size_t i = 0; i < batch.count; i++) {
        if (batch.requests[i].verb != TANDEM_VERB_READ) continue;
        size_t chosen = 0;
        for (size_t slot = 1; slot < CAPACITY && due[chosen] != i; slot++)
            if (due[slot] == i || due[slot] > due[chosen]) chosen = slot;
        assert_int_equal(tandem_opt_read(opt, &batch.requests[i]), due[chosen] == i);
        if (due[chosen] != i) tandem_opt_fill(opt, &batch.requests[i], TANDEM_UNSET);
        due[chosen] = next_use(&batch, i, batch.requests[i].key);
    }
    tandem_opt_destroy(opt);
    tandem_ledger_free(&future.ledger);
    free(future.links);
}

static void the_census_stops_growing_and_still_counts_keys(void **state) {
    (void)state;
    enum { KEYS = 60 * TANDEM_BATCH_REQUESTS };
    static tandem_parcel parcel;
    tandem_census census = {0};
    parcel.batch.count = TANDEM_BATCH_REQUESTS;
    for (size_t i = 0; i < KEYS + KEYS / 4; i++) {
        size_t at = i % TANDEM_BATCH_REQUESTS;
        parcel.batch.requests[at].key = i % KEYS;
        parcel.supplies[at].ends_ms = TANDEM_UNSET;
        if (at == TANDEM_BATCH_REQUESTS - 1)
            assert_true(tandem_census_take(&census, &(tandem_plan){0}, 1, &parcel));
    }
    assert_in_range(census.ledger.keys.count, 1, KEYS / 2 + KEYS / 100);
    assert_in_range(census.misses[TANDEM_CAUSE_COLD], KEYS - KEYS / 200, KEYS + KEYS / 200);
    tandem_ledger_free(&census.ledger);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(hollow_entries_hit_exactly_when_real_ones_do, "default"),
        cmocka_unit_test_prestate(hollow_entries_hit_exactly_when_real_ones_do, "lru"),
        cmocka_unit_test(opt_hits_exactly_when_a_plain_belady_does),
        cmocka_unit_test(the_census_stops_growing_and_still_counts_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
