/* The library writes and reads the page's vectors. */
#include "base/unit.h"
#include "engine/scope.h"
#include "engine/sieve.h"
#include "page.h"
#include "wire/message.h"

static void assert_built(tandem_builder *built, const char *expected) {
    assert_bytes_equal(tandem_builder_bytes(built), tandem_str(expected));
    tandem_builder_free(built);
}

static void check_names(const page_row *row) {
    static tandem_engine engine;
    tandem_builder path = {0}, name = {0}, out = {0};
    tandem_wire_prefix(&engine.prefix, *row->cells[0]);
    for (const char *const *step = row->cells[1]; *step; step++)
        tandem_wire_path_step(&path, tandem_str(*step));
    tandem_wire_name(&name, (tandem_name_parts){TANDEM_KIND_KEY, tandem_builder_bytes(&path),
                                                tandem_str(*row->cells[2])});
    tandem_builder_add(&out, tandem_builder_bytes(&engine.prefix));
    tandem_builder_add(&out, tandem_builder_bytes(&name));
    assert_built(&out, *row->cells[3]);

    tandem_stamps root = {0};
    assert_int_equal(tandem_declare_root(&engine, &root, tandem_builder_bytes(&name), true), 0);
    assert_bytes_equal(tandem_stamps_name(&root, 0), tandem_str(*row->cells[4]));
    tandem_sieve_name(&out, TANDEM_KIND_FILTER, tandem_builder_bytes(&path));
    assert_built(&out, *row->cells[5]);
    tandem_stamps_free(&root);
    tandem_builder_free(&name);
    tandem_builder_free(&path);
    tandem_builder_free(&engine.prefix);
}

static void names(void **state) {
    (void)state;
    size_t count;
    const page_row *rows = page_table("Name vectors", &count);
    for (size_t i = 0; i < count; i++) check_names(&rows[i]);
}

static void the_record(void **state) {
    (void)state;
    char expected[256], written[256], *end;
    size_t size = 0;
    for (const char *hex = page_block("Record vector"); hex[0] && hex[1]; hex = end) {
        REQUIRE(size < sizeof expected);
        expected[size++] = (char)strtol(hex, &end, 16);
    }
    tandem_builder stamps = {0};
    tandem_token token;
    tandem_record_add_stamp(&stamps, BYTES("t:team:8"), memset(&token, 'A', sizeof token));
    tandem_record_add_stamp(&stamps, BYTES("r"), memset(&token, 'B', sizeof token));
    tandem_record record = {.schema = 7,
                            .made_ms = 1700000000000,
                            .ttl_ms = 300000,
                            .version = 13 + 1,
                            .stamp_count = 2,
                            .stamps = tandem_builder_bytes(&stamps),
                            .value = BYTES("Ada")};
    tandem_record_write(&record, BYTES("k:user:1"), written);
    assert_bytes_equal((tandem_bytes){written, tandem_record_size(&record)},
                       (tandem_bytes){expected, size});
    assert_true(tandem_record_parse((tandem_bytes){expected, size}, BYTES("k:user:1"), &record));
    tandem_builder_free(&stamps);
}

static void the_filter(void **state) {
    (void)state;
    const page_row *row = page_table("Filter vector", &(size_t){0});
    uint64_t hash = tandem_bloom_hash(tandem_str(*row->cells[0]));
    assert_int_equal(hash, strtoull(*row->cells[1], NULL, 16));

    enum { HEADER_SIZE = 55 };
    unsigned char expected[HEADER_SIZE + 1024 / 8] = "TF1030000001024";
    for (const char *const *bit = row->cells[2]; *bit; bit++) {
        long number = strtol(*bit, NULL, 10);
        expected[HEADER_SIZE + number / 8] |= (unsigned char)(0x80 >> number % 8);
    }
    tandem_bloom bloom;
    assert_int_equal(tandem_bloom_create(&bloom, 1, 1.0 / 8), TANDEM_OK);
    tandem_bloom_put(&bloom, hash);
    assert_bytes_equal((tandem_bytes){bloom.bytes.data, bloom.bytes.size},
                       (tandem_bytes){expected, sizeof expected});
    tandem_buffer_free(&bloom.bytes);
}

static void messages(void **state) {
    (void)state;
    size_t count;
    const page_row *rows = page_table("Message vectors", &count);
    for (const page_row *row = rows; row < rows + count; row++) {
        tandem_message message;
        bool readable = tandem_wire_parse_message(tandem_str(*row->cells[0]), &message);
        assert_int_equal(readable, *row->cells[1] != NULL);
        if (!readable) continue;
        assert_bytes_equal(message.name, tandem_str(*row->cells[1]));
        assert_true(tandem_bytes_equal(message.attributes.position, tandem_str(*row->cells[2])));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(names), cmocka_unit_test(the_record),
                                       cmocka_unit_test(the_filter), cmocka_unit_test(messages)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
