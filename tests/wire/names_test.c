/* The names of Redis keys and announcements. Other clients rely on these exact bytes. */
#include "base/unit.h"
#include "wire/names.h"

static void assert_built(tandem_builder *built, tandem_bytes expected) {
    assert_bytes_equal(tandem_builder_bytes(built), expected);
    tandem_builder_free(built);
}

static void a_prefix_escapes_what_could_end_it_or_choose_a_slot(void **state) {
    (void)state;
    tandem_builder out = {0};
    tandem_wire_prefix(&out, "shop:eu-\xc3\xa9");
    assert_built(&out, BYTES("shop:eu-\xc3\xa9:@"));
    tandem_wire_prefix(&out, "a:@{b} %\n\x7f");
    assert_built(&out, BYTES("a:%40%7Bb%7D%20%25%0A%7F:@"));
}

static void the_channel_names_the_database(void **state) {
    (void)state;
    tandem_builder out = {0};
    tandem_wire_channel(&out, BYTES("shop:@"), 12);
    assert_built(&out, BYTES("shop:@bus:12"));
}

static void each_kind_of_name_is_written_and_read_back(void **state) {
    (void)state;
    const struct {
        tandem_bytes name;
        tandem_name_parts parts;
    } cases[] = {
        {BYTES("k:user:1"), {TANDEM_KIND_KEY, BYTES(""), BYTES("user:1")}},
        {BYTES("k:"), {TANDEM_KIND_KEY, BYTES(""), BYTES("")}},
        {BYTES("k:/1/a:\0"), {TANDEM_KIND_KEY, BYTES(""), BYTES("/1/a:\0")}},
        {BYTES("k/5/lists/0/:p"), {TANDEM_KIND_KEY, BYTES("/5/lists/0/"), BYTES("p")}},
        {BYTES("w/2/a::b"), {TANDEM_KIND_WAKE, BYTES("/2/a:"), BYTES("b")}},
        {BYTES("a/1/a:b"), {TANDEM_KIND_MEMBER, BYTES("/1/a"), BYTES("b")}},
        {BYTES("b"), {TANDEM_KIND_BUILT, BYTES(""), BYTES("")}},
        {BYTES("b/1/a"), {TANDEM_KIND_BUILT, BYTES("/1/a"), BYTES("")}},
        {BYTES("t:team:8"), {TANDEM_KIND_TAG, BYTES(""), BYTES("team:8")}},
        {BYTES("n/5/lists"), {TANDEM_KIND_NAMESPACE, BYTES("/5/lists"), BYTES("")}},
        {BYTES("r"), {TANDEM_KIND_ROOT, BYTES(""), BYTES("")}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tandem_builder out = {0};
        tandem_wire_name(&out, cases[i].parts);
        assert_built(&out, cases[i].name);
        tandem_name_parts parts;
        assert_true(tandem_wire_parse_name(cases[i].name, &parts));
        assert_int_equal(parts.kind, cases[i].parts.kind);
        assert_bytes_equal(parts.path, cases[i].parts.path);
        assert_bytes_equal(parts.text, cases[i].parts.text);
    }
}

static void a_namespace_of_any_size_is_one_step_whatever_it_holds(void **state) {
    (void)state;
    char name[TANDEM_MAX_KEY_SIZE];
    for (size_t i = 0; i < sizeof name; i++) name[i] = "/1/:"[i % 4];
    const size_t sizes[] = {0, 1, 9, 10, 999, 1000, TANDEM_MAX_KEY_SIZE};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        tandem_builder path = {0};
        tandem_wire_path_step(&path, (tandem_bytes){name, sizes[i]});
        size_t size = path.buffer.size;
        assert_int_equal(tandem_wire_step_size((tandem_bytes){path.buffer.data, size - 1}), 0);
        tandem_wire_path_step(&path, BYTES("next"));
        assert_int_equal(tandem_wire_step_size(tandem_builder_bytes(&path)), size);
        tandem_builder_free(&path);
    }
}

static void malformed_names_are_refused(void **state) {
    (void)state;
    const char *const names[] = {
        "",          "x:a", "k",      "ka",  "k/1/a", "k/2/a:", "k//:a", "k/01/a:", "k/-1/a:",
        "k/1a:",     "t",   "t/0/:a", "n",   "n:a",   "n/1/a:", "n/1",   "r:",      "r/1/a",
        "n/99999/a", "a",   "b:",     "d:a", "v:a",   "B",      "later"};
    tandem_name_parts parts;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (tandem_wire_parse_name(tandem_str(names[i]), &parts)) fail_msg("took %s", names[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prefix_escapes_what_could_end_it_or_choose_a_slot),
        cmocka_unit_test(the_channel_names_the_database),
        cmocka_unit_test(each_kind_of_name_is_written_and_read_back),
        cmocka_unit_test(a_namespace_of_any_size_is_one_step_whatever_it_holds),
        cmocka_unit_test(malformed_names_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
