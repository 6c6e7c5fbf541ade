/* Announcements and their attributes. */
#include "base/unit.h"
#include "wire/message.h"

static tandem_message parse(tandem_bytes bytes) {
    tandem_message message;
    assert_true(tandem_wire_parse_message(bytes, &message));
    return message;
}

static void attributes_are_read_back_whatever_they_hold(void **state) {
    (void)state;
    char position[TANDEM_MAX_POSITION_SIZE + 1];
    for (size_t i = 0; i < sizeof position; i++) position[i] = "+r0:k:\0"[i % 7];
    for (size_t size = 0; size <= sizeof position; size++) {
        tandem_builder out = {0};
        tandem_builder_add_char(&out, TANDEM_MESSAGE_VERSION);
        tandem_wire_attributes(
            &out, (tandem_attributes){.position = {position, size}, .repeats = size % 2});
        tandem_builder_add(&out, BYTES("t:+p1:a"));
        tandem_message message = parse(tandem_builder_bytes(&out));
        assert_int_equal(message.kind, TANDEM_KIND_TAG);
        assert_bytes_equal(message.name, BYTES("t:+p1:a"));
        assert_int_equal(message.attributes.repeats, size % 2);
        /* One that is too long is dropped, not cut short. */
        assert_true(tandem_bytes_equal(message.attributes.position,
                                       (tandem_bytes){position, size % sizeof position}));
        tandem_builder_free(&out);
    }
}

static void unknown_attributes_are_skipped(void **state) {
    (void)state;
    tandem_message message = parse(BYTES("1+x4:+r0:+p1:7+y0:r"));
    assert_int_equal(message.kind, TANDEM_KIND_ROOT);
    assert_bytes_equal(message.attributes.position, BYTES("7"));
    assert_false(message.attributes.repeats);
}

static void a_sender_is_plain_text_of_a_bounded_size(void **state) {
    (void)state;
    char host[300], signature[TANDEM_SIGNATURE_SIZE], text[200];
    tandem_process_name sender = tandem_wire_process("web-3.x\n\x1b:\xff", 7);
    assert_string_equal(sender.text, "web-3.x____:7");
    sender = tandem_wire_process(memset(host, 'h', sizeof host), UINT32_MAX);
    tandem_wire_signature(signature, &sender);
    tandem_message message = parse(tandem_str(FORMAT(text, "1%sr", signature)));
    assert_bytes_equal(tandem_bytes_after(message.attributes.sender, 63), BYTES("h:4294967295"));
}

static void malformed_messages_are_refused(void **state) {
    (void)state;
    const char *const messages[] = {
        "",      "1",     "k:a",   "0k:a",   "2k:a",   "11k:a",  "1+",      "1+p",        "1+p1",
        "1+p:r", "1+p1:", "1+r0:", "1+p1:r", "1+p2:r", "1+p0;r", "1+p-1:r", "1+p00000:r", "1d:a"};
    tandem_message message;
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (tandem_wire_parse_message(tandem_str(messages[i]), &message))
            fail_msg("took %s", messages[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attributes_are_read_back_whatever_they_hold),
        cmocka_unit_test(unknown_attributes_are_skipped),
        cmocka_unit_test(a_sender_is_plain_text_of_a_bounded_size),
        cmocka_unit_test(malformed_messages_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
