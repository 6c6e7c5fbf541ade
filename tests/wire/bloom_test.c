/* Bloom filters: their size, their errors, and their form in Redis. */
#include "base/unit.h"
#include "wire/bloom.h"

static uint64_t hash_of(size_t number) {
    return tandem_bloom_hash((tandem_bytes){&number, sizeof number});
}

static tandem_bloom filled(size_t count, double error_rate) {
    tandem_bloom bloom;
    assert_int_equal(tandem_bloom_create(&bloom, count, error_rate), TANDEM_OK);
    for (size_t i = 0; i < count; i++) tandem_bloom_put(&bloom, hash_of(i));
    return bloom;
}

static bool parses(const void *data, size_t size) {
    tandem_bloom bloom = {0};
    bool parsed = tandem_bloom_parse(&bloom, (tandem_bytes){data, size});
    tandem_buffer_free(&bloom.bytes);
    return parsed;
}

static void it_holds_every_key_and_errs_at_about_the_rate_asked_for(void **state) {
    (void)state;
    enum { KEYS = 5000, STRANGERS = 100000 };
    const double rates[] = {0.7, 0.1, 0.01, 0.001};
    for (size_t r = 0; r < COUNT_OF(rates); r++) {
        tandem_bloom bloom = filled(KEYS, rates[r]);
        size_t passed = 0;
        for (size_t i = 0; i < KEYS; i++) assert_true(tandem_bloom_may_hold(&bloom, hash_of(i)));
        for (size_t i = 0; i < STRANGERS; i++)
            passed += tandem_bloom_may_hold(&bloom, hash_of(KEYS + i));
        double expected = rates[r] * (double)STRANGERS;
        assert_in_range(passed, expected * 0.7, expected * 1.3);
        tandem_buffer_free(&bloom.bytes);
    }
}

static void extreme_requests_give_a_readable_filter_or_the_limit(void **state) {
    (void)state;
    const double rates[] = {1e-300, 1e-12, 0.5, 1 - 1e-16};
    for (size_t r = 0; r < COUNT_OF(rates); r++) {
        tandem_bloom bloom = filled(0, rates[r]);
        assert_true(parses(bloom.bytes.data, bloom.bytes.size));
        assert_false(tandem_bloom_may_hold(&bloom, hash_of(0)));
        tandem_buffer_free(&bloom.bytes);
        assert_int_equal(tandem_bloom_create(&bloom, INT64_MAX, rates[r]), TANDEM_LIMIT);
    }
}

static void a_copy_has_the_seal_and_the_keys(void **state) {
    (void)state;
    const char stamp[] = "an incarnation and then a token.";
    tandem_bloom bloom = filled(100, 0.01), copy;
    tandem_bloom_seal(&bloom, stamp, UINT64_C(1) << 41);
    assert_true(tandem_bloom_parse(&copy, (tandem_bytes){bloom.bytes.data, bloom.bytes.size}));
    tandem_buffer_free(&bloom.bytes);
    assert_memory_equal(tandem_bloom_stamp(&copy), stamp, TANDEM_BLOOM_STAMP_SIZE);
    assert_int_equal(tandem_bloom_end_ms(&copy), UINT64_C(1) << 41);
    for (size_t i = 0; i < 100; i++) assert_true(tandem_bloom_may_hold(&copy, hash_of(i)));
    tandem_buffer_free(&copy.bytes);
}

/* With another size, every key would be sought in the wrong bits. */
static void another_length_or_format_is_refused(void **state) {
    (void)state;
    tandem_bloom bloom = filled(1, 0.01);
    for (size_t size = 0; size <= bloom.bytes.capacity; size++)
        assert_int_equal(parses(bloom.bytes.data, size), size == bloom.bytes.size);
    const char *const starts[] = {"TF207", "TF131", "TF10G", "TF1 7"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        assert_false(parses(memcpy(bloom.bytes.data, starts[i], 5), bloom.bytes.size));
    tandem_buffer_free(&bloom.bytes);
}

static void a_hash_is_spelled_low_half_first(void **state) {
    (void)state;
    char text[TANDEM_BLOOM_HASH_TEXT_SIZE + 1];
    tandem_bloom_hash_text(UINT64_C(0xffffffff00000007), text);
    assert_string_equal(text, "00000000074294967295");
    uint64_t hash;
    assert_true(tandem_bloom_parse_hash(tandem_str(text), &hash));
    assert_int_equal(hash, UINT64_C(0xffffffff00000007));
    assert_false(tandem_bloom_parse_hash(tandem_str(text + 1), &hash));
    assert_false(tandem_bloom_parse_hash(BYTES("0000000007-294967295"), &hash));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_holds_every_key_and_errs_at_about_the_rate_asked_for),
        cmocka_unit_test(extreme_requests_give_a_readable_filter_or_the_limit),
        cmocka_unit_test(a_copy_has_the_seal_and_the_keys),
        cmocka_unit_test(another_length_or_format_is_refused),
        cmocka_unit_test(a_hash_is_spelled_low_half_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
