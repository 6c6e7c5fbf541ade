/* A capture whose file is full, stuck or missing. */
#include "rig.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static void a_full_disk_fails_no_call_and_is_logged_once(void **state) {
    rig *r = *state;
    r->config.capture_path = "/dev/full";
    tandem_cache *cache = open_cache(r);
    for (int i = 0; i < 3; i++) {
        read_keys(cache, 0, 10);
        assert_ok(tandem_flush(cache, PATIENCE_MS));
    }
    assert_ok(tandem_close(cache));
    assert_int_equal(r->warnings, 1);
    assert_has(r->warning, "No space left");
}

static void a_file_stops_at_its_limit_and_counts_what_it_lost(void **state) {
    rig *r = *state;
    r->config.capture_max_bytes = 1000;
    tandem_cache *cache = open_cache(r);
    tandem_options options = TANDEM_OPTIONS_INIT;
    tandem_bytes tags[200];
    char texts[200][8];
    for (int i = 0; i < 200; i++) tags[i] = tandem_str(FORMAT(texts[i], "%d", i));
    options.tags = tags;
    options.tag_count = 200;
    assert_ok(tandem_set(cache, tandem_str("large"), tandem_str(""), &options));
    assert_ok(tandem_flush(cache, PATIENCE_MS));
    read_keys(cache, 0, 2);
    assert_ok(tandem_close(cache));

    assert_has(r->warning, "capture_max_bytes");
    assert_ok(read_back(r));
    assert_string_equal(transcript(r), "rA:7 rB:7");
    assert_has(r->read.facts.caveat, " 1 events were dropped");
}

/* If a call waited for the pipe, the test would never end. */
static void a_stuck_file_holds_up_neither_reads_nor_closing(void **state) {
    rig *r = *state;
    assert_int_equal(mkfifo(r->path, 0600), 0);
    int reader = open(r->path, O_RDONLY | O_NONBLOCK);
    tandem_cache *cache = open_cache(r);
    for (int i = 0; i < 500; i++) read_keys(cache, 0, 100); /* more than all of its buffers hold */
    assert_ok(tandem_flush(cache, 10));
    assert_ok(tandem_close(cache));

    /* The thread that was left behind closes the file once it is let go. */
    static char drained[1 << 16];
    WAIT_UNTIL(read(reader, drained, sizeof drained) == 0, fail());
    close(reader);
}

static void assert_refused(rig *r, tandem_config config, tandem_status status, const char *text) {
    tandem_cache *cache;
    assert_int_equal(tandem_open(&config, &cache), status);
    assert_has(tandem_last_error(), text);
    assert_int_equal(access(r->path, F_OK), -1);
}

static void bad_options_are_named(void **state) {
    rig *r = *state;
    tandem_config config = r->config;
    config.capture_secret = NULL;
    assert_refused(r, config, TANDEM_INVALID, "capture_secret");
    config.capture_secret = "fifteen letters";
    assert_refused(r, config, TANDEM_INVALID, "capture_secret");
    config = r->config;
    config.capture_one_in = 0;
    assert_refused(r, config, TANDEM_INVALID, "capture_one_in");
    config = r->config;
    config.capture_path = r->directory;
    assert_refused(r, config, TANDEM_SYSTEM, "capture_path");
}

int test_trouble(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_full_disk_fails_no_call_and_is_logged_once),
        TEST(a_file_stops_at_its_limit_and_counts_what_it_lost),
        TEST(a_stuck_file_holds_up_neither_reads_nor_closing),
        TEST(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
