/* What the output of redis-cli monitor is taken to mean. commands.sh reads the real thing. */
#include "rig.h"

/* Each ' of `words` stands for a ". */
#define AT(seconds, words) "17000000" seconds ".000000 [0 127.0.0.1:5000] " words "\n"

static tandem_status read_text(rig *r, const char *text) {
    char *copy = strdup(text);
    REQUIRE(copy);
    for (char *quote = copy; (quote = strchr(quote, '\''));) *quote = '"';
    write_file(r, "w", tandem_str(copy));
    free(copy);
    return read_back(r);
}

static void assert_means(rig *r, const char *const *lines, const char *requests) {
    char text[2048], *end = text;
    for (*end = '\0'; *lines; lines++) end = stpcpy(end, *lines);
    assert_ok(read_text(r, text));
    assert_string_equal(transcript(r), requests);
}

#define LINES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void a_store_after_a_miss_is_its_load_and_any_other_is_a_write(void **state) {
    rig *r = *state;
    assert_means(r,
                 LINES(AT("00", "'GET' 'a'"), AT("00", "'get' 'a'"),
                       AT("01", "'SETEX' 'a' '9' 'xy'"), AT("01", "'SETEX' 'a' '9' 'xy'"),
                       AT("02", "'GET' 'a'"), AT("02", "'SET' 'a' 'xyz' 'NX' 'PX' '2000'"),
                       AT("05", "'GET' 'a'"), AT("05", "'SET' 'a' 'wxyz'"),
                       AT("05", "'EXPIRE' 'a' '7'"), AT("06", "'GET' 'b'"),
                       AT("09", "'SET' 'b' 'x' 'EXAT' '1700000012'")),
                 "rA:2 rA:0 rA:2 sA:3 rA:4 rB:0 sB:1");
    const uint32_t ttls_ms[] = {9000, 0, 9000, 2000, 7000, 0, 3000};
    for (size_t i = 0; i < COUNT_OF(ttls_ms); i++)
        assert_int_equal(r->read.requests[i].ttl_ms, ttls_ms[i]);
}

static void each_key_of_a_command_counts(void **state) {
    assert_means(*state,
                 LINES(AT("00", "'MSET' 'a' '1' 'b' '22'"), AT("00", "'MGET' 'b' 'a'"),
                       AT("00", "'PING'"), AT("00", "'GET'"), AT("00", "'UNLINK' 'a' 'b'"),
                       AT("00", "'HGETALL' 'h'"), AT("00", "'HSET' 'h' 'f' '123'"),
                       AT("00", "'HGET' 'h' 'f'"), AT("00", "'HINCRBY' 'h' 'f' '1'"),
                       AT("00", "'FLUSHDB'")),
                 "sA:1 sB:2 rB:2 rA:1 iA iB rC:4 rC:4 iC c");
}

static void escapes_addresses_databases_and_chatter_are_understood(void **state) {
    rig *r = *state;
    assert_means(r,
                 LINES("\xEF\xBB\xBFWarning: Using a password\r\nOK\r\n\r\n",
                       AT("00", "'SET' 'a\\x22] \\n' '\\x00\\\\\\'\\t'"),
                       "1700000000.5 [0 [::1]:5000] 'GET' 'a\\'] \\x0a'  \r\n",
                       "1700000000.6 [0 lua] 'GET' ''\n",
                       "1700000000.7 [3 unix:/run/my redis.sock] 'GET' ''\n",
                       "Error: Server closed the connection"),
                 "sA:4 rA:4 rB:0 rC:0");
    const tandem_request *requests = r->read.requests;
    assert_int_not_equal(requests[0].client, requests[1].client);
    assert_int_equal(requests[1].client, requests[2].client);
    assert_int_equal(requests[1].time_ms - requests[0].time_ms, 500);
}

static void a_bad_line_is_reported_with_its_number(void **state) {
    const char *bad[] = {"GET a", AT("00", "'GET' 'a"), AT("00", "'GET' 'a\\q'"),
                         AT("00", "'GET' a"), "1700000000.0 [0 127.0.0.1:5000 'GET' 'a'"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        char text[256];
        FORMAT(text, "OK\n%s%s", AT("00", "'GET' 'a'"), bad[i]);
        assert_int_equal(read_text(*state, text), TANDEM_INVALID);
        assert_has(tandem_last_error(), "line 3: ");
    }
}

int test_monitor(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_store_after_a_miss_is_its_load_and_any_other_is_a_write),
        TEST(each_key_of_a_command_counts),
        TEST(escapes_addresses_databases_and_chatter_are_understood),
        TEST(a_bad_line_is_reported_with_its_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
