/* Manners towards the host program: its signals, its output, and its end. */
#include "checks.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

static _Noreturn void exit_normally(void) {
    exit(0); /* NOLINT(concurrency-mt-unsafe): as programs do, with the library's threads running */
}

static void load_and_exit(fixture *f) {
    assert_int_equal(row_read(open_cache(f), f->row, NULL), 1);
    exit_normally();
}

static void load_and_close(fixture *f) {
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_ok(close_cache(f, cache));
}

static void the_fill_of_a_program_that_ends_at_once_reaches_redis(void **state) {
    fixture *f = *state;
    for (int run = 0; run < SCALED(8); run++) {
        server_run(f->redis, "FLUSHALL");
        pid_t program = start_child(f, run % 2 ? load_and_exit : load_and_close);
        assert_int_equal(status_of_child(f, program), 0);
        assert_true(server_run(f->redis, "PTTL shop:@k:user:1") > LEASE_MS);
    }
    assert_int_equal(version_in_redis(f, f->row), 1);
}

static void exit_with_work_pending(fixture *f) {
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, NULL), 1); /* Redis stops while the loader runs */
    assert_status(row_update(cache, f->row), TANDEM_QUEUED);
    exit_normally();
}

static void a_program_can_exit_while_redis_is_stalled(void **state) {
    fixture *f = *state;
    f->config.redis_timeout_ms = SHORT_MS;
    gate_close(&f->row->gate, 1);
    pid_t program = start_child(f, exit_with_work_pending);
    assert_eventually(f->row->gate.stopped);
    server_freeze(f->redis);
    gate_open(&f->row->gate);
    assert_int_equal(status_of_child(f, program), 0);
}

static void exit_during_a_load(fixture *f) {
    start_stalled_load(f, open_cache(f), f->row);
    exit_normally();
}

static void a_program_can_exit_while_a_loader_runs(void **state) {
    assert_int_equal(status_of_child(*state, start_child(*state, exit_during_a_load)), 0);
}

static void write_while_redis_hangs_up(fixture *f) {
    REQUIRE(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    tandem_cache *cache = open_cache(f);
    tandem_bytes value = filler((size_t)8 * MIB); /* more than the sockets' buffers take */
    assert_in_range(tandem_set(cache, tandem_str("set"), value, NULL), TANDEM_OK, TANDEM_QUEUED);
    read_bytes(cache, tandem_str("loaded"), value, NULL);
    flush(cache);
    assert_true(STAT(cache, redis_errors) > 0);
}

static void a_connection_that_closes_during_a_large_write_raises_no_sigpipe(void **state) {
    fixture *f = *state;
    server_run(f->redis, "CONFIG SET proto-max-bulk-len 1mb"); /* it hangs up on anything larger */
    assert_int_equal(status_of_child(f, start_child(f, write_while_redis_hangs_up)), 0);
}

/* Only a second write after the hang-up raises the signal, so the request must need several. */
static void send_a_long_request_on_a_closed_connection(fixture *f) {
    REQUIRE(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    tandem_cache *cache = open_cache(f);
    tandem_bytes tags[2000];
    for (size_t i = 0; i < COUNT_OF(tags); i++) tags[i] = filler(TANDEM_MAX_KEY_SIZE - i);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    server_run(f->redis, "CLIENT KILL TYPE normal");
    assert_int_equal(row_get(cache, f->row, OPTIONS(.tags = tags, .tag_count = COUNT_OF(tags))),
                     READ_MISS);
}

static void a_connection_that_closed_before_a_large_write_raises_no_sigpipe(void **state) {
    pid_t program = start_child(*state, send_a_long_request_on_a_closed_connection);
    assert_int_equal(status_of_child(*state, program), 0);
}

typedef struct signal_settings {
    void (*handlers[NSIG])(int);
    int blocked[NSIG];
} signal_settings;

static void read_signal_settings(signal_settings *settings) {
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    memset(settings, 0, sizeof *settings);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) != 0) continue;
        settings->handlers[number] = action.sa_handler;
        settings->blocked[number] = sigismember(&mask, number);
    }
}

static void signal_settings_are_left_alone(void **state) {
    fixture *f = *state;
    signal_settings before, after;
    read_signal_settings(&before);
    warm(open_cache(f), f->row);
    read_signal_settings(&after);
    assert_memory_equal(&before, &after, sizeof before);
}

static void block_and_await_a_signal(fixture *f) {
    warm(open_cache(f), f->row);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGTERM); /* fatal, if any other thread will take it */
    int number;
    assert_int_equal(sigwait(&set, &number), 0);
}

static void background_threads_take_none_of_the_programs_signals(void **state) {
    assert_int_equal(status_of_child(*state, start_child(*state, block_and_await_a_signal)), 0);
}

static void do_nothing(int number) { (void)number; }

static void work_under_a_hail_of_signals(fixture *f) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL); /* no SA_RESTART */
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    tandem_cache *cache = open_cache(f);
    for (int version = 2; version < 300; version++) {
        assert_ok(row_update(cache, f->row));
        assert_int_equal(row_read(cache, f->row, NULL), version);
        flush(cache);
    }
    assert_int_equal(STAT(cache, redis_errors), 0);
}

static void an_interrupted_system_call_is_not_a_failure(void **state) {
    assert_int_equal(status_of_child(*state, start_child(*state, work_under_a_hail_of_signals)), 0);
}

static void meet_trouble_with_no_log(fixture *f) {
    FILE *output = tmpfile();
    REQUIRE(output && dup2(fileno(output), STDOUT_FILENO) >= 0);
    REQUIRE(dup2(fileno(output), STDERR_FILENO) >= 0);
    f->config.log = NULL;
    f->config.redis_timeout_ms = SHORT_MS;
    tandem_cache *cache = open_cache(f);
    f->row->ending = LOAD_FAILS;
    assert_int_equal(row_read(cache, f->row, NULL), READ_FAILED);
    assert_status(row_update(cache, f->row), TANDEM_QUEUED);
    assert_status(close_cache(f, cache), TANDEM_UNAVAILABLE);

    struct stat status;
    REQUIRE(fflush(NULL) == 0 && fstat(fileno(output), &status) == 0 && fclose(output) == 0);
    assert_int_equal(status.st_size, 0);
}

static void nothing_is_printed(void **state) {
    fixture *f = *state;
    server_kill(f->redis);
    assert_int_equal(status_of_child(f, start_child(f, meet_trouble_with_no_log)), 0);
}

TEST_MAIN(TEST_IN(the_fill_of_a_program_that_ends_at_once_reaches_redis, BY_KEY),
          TEST_IN(the_fill_of_a_program_that_ends_at_once_reaches_redis, BY_LATE_TAG),
          TEST(a_program_can_exit_while_redis_is_stalled),
          TEST(a_program_can_exit_while_a_loader_runs),
          TEST(a_connection_that_closes_during_a_large_write_raises_no_sigpipe),
          TEST(a_connection_that_closed_before_a_large_write_raises_no_sigpipe),
          TEST(signal_settings_are_left_alone),
          TEST(background_threads_take_none_of_the_programs_signals),
          TEST(an_interrupted_system_call_is_not_a_failure), TEST(nothing_is_printed))
