/* Threads' records, hazards, counters, clocks and waiting. */
#include "base/error.h"
#include "base/report.h"
#include "base/sync.h"
#include "base/unit.h"

#include <poll.h>
#include <signal.h>

/* More threads than there are hit stripes, or room for in a snapshot of hazards. */
enum { CROWD = TANDEM_HIT_STRIPES + 8, HITS = 100 };

static struct {
    tandem_report report;
    pthread_barrier_t barrier;
    tandem_thread *records[CROWD];
} crowd;

static void *hold_and_count(void *record) {
    tandem_thread *thread = *(tandem_thread **)record = tandem_thread_get();
    REQUIRE(thread);
    tandem_hazard_set(thread, TANDEM_HAZARD_ENTRY, record);
    pthread_barrier_wait(&crowd.barrier);
    for (int i = 0; i < HITS; i++) tandem_count_hit(&crowd.report, thread);
    pthread_barrier_wait(&crowd.barrier);
    return NULL;
}

static size_t count_held(void) {
    tandem_hazards hazards;
    tandem_hazards_take(&hazards);
    assert_false(tandem_hazards_hold(&hazards, &hazards));
    size_t held = 0;
    for (size_t i = 0; i < CROWD; i++)
        held += tandem_hazards_hold(&hazards, (const void *)&crowd.records[i]);
    return held;
}

static void gather(unsigned count) {
    pthread_t threads[CROWD];
    pthread_barrier_init(&crowd.barrier, NULL, count + 1);
    for (size_t i = 0; i < count; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, hold_and_count, (void *)&crowd.records[i]));
    pthread_barrier_wait(&crowd.barrier);
    size_t held = count_held();
    pthread_barrier_wait(&crowd.barrier);
    for (size_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&crowd.barrier);
    assert_int_equal(held, count);
    assert_int_equal(count_held(), 0);
}

static void any_number_of_threads_hold_hazards_count_hits_and_leave_their_records(void **state) {
    (void)state;
    gather(CROWD);
    gather(1);
    assert_int_equal(crowd.records[0]->index, 0);
    tandem_stats stats = {0};
    tandem_report_read(&crowd.report, &stats);
    assert_int_equal(stats.local_hits, (CROWD + 1) * HITS);
}

static void *fail_elsewhere(void *was_empty) {
    *(bool *)was_empty = !*tandem_last_error();
    tandem_explain("theirs");
    return NULL;
}

static void each_thread_has_its_own_last_error(void **state) {
    (void)state;
    tandem_explain("ours");
    pthread_t thread;
    bool was_empty = false;
    REQUIRE(!pthread_create(&thread, NULL, fail_elsewhere, &was_empty));
    pthread_join(thread, NULL);
    assert_true(was_empty);
    assert_string_equal(tandem_last_error(), "ours");
}

static void count_line(void *lines, tandem_log_level level, const char *message) {
    assert_int_equal(level, TANDEM_LOG_WARNING);
    assert_string_equal(message, "100%s down");
    ++*(int *)lines;
}

static void redis_errors_are_all_counted_and_logged_once_a_second(void **state) {
    (void)state;
    int lines = 0;
    tandem_report report = {.log = count_line, .log_context = &lines};
    tandem_report_redis_error(&report, "100%s down", 5000);
    tandem_report_redis_error(&report, "100%s down", 5999);
    assert_int_equal(lines, 1);
    tandem_report_redis_error(&report, "100%s down", 6000);
    assert_int_equal(lines, 2);
    assert_int_equal(report.redis_errors, 3);
}

static void the_cheap_clock_is_never_early_even_after_a_suspend(void **state) {
    (void)state;
    tandem_cheap_clock clock = {0};
    for (int i = 0; i < 10000; i++) {
        if (i % 100 == 99) { /* how an hour's suspend leaves it */
            clock.wall.tv_sec -= 3600;
            clock.latest_ms -= 3600000;
        }
        uint64_t before_ms = tandem_now_ms(), latest_ms = tandem_latest_now_ms(&clock);
        assert_true(latest_ms >= before_ms);
    }
}

static void a_wait_ends_at_its_deadline(void **state) {
    (void)state;
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t cond;
    tandem_cond_init(&cond);
    uint64_t deadline_ms = tandem_now_ms() + 20;
    int waits = 0;
    pthread_mutex_lock(&mutex);
    while (tandem_cond_wait(&cond, &mutex, deadline_ms)) waits++;
    pthread_mutex_unlock(&mutex);
    pthread_cond_destroy(&cond);
    assert_true(tandem_now_ms() >= deadline_ms);
    assert_in_range(waits, 0, 20);
    assert_int_equal(tandem_poll_timeout(TANDEM_NEVER, 1), INT32_MAX);
}

static void a_bell_rings_until_it_is_silenced(void **state) {
    (void)state;
    tandem_bell bell;
    assert_int_equal(tandem_bell_open(&bell), TANDEM_OK);
    struct pollfd watched = {.fd = bell.fd, .events = POLLIN};
    tandem_bell_ring(&bell);
    tandem_bell_ring(&bell);
    assert_int_equal(poll(&watched, 1, 0), 1);
    tandem_bell_silence(&bell);
    assert_int_equal(poll(&watched, 1, 0), 0);
    tandem_bell_close(&bell);
}

static void *read_signal_mask(void *mask) {
    pthread_sigmask(SIG_SETMASK, NULL, mask);
    return NULL;
}

static void a_spawned_thread_takes_no_signals_and_its_parent_still_does(void **state) {
    (void)state;
    sigset_t before, its, after;
    pthread_t thread;
    read_signal_mask(&before);
    assert_int_equal(tandem_spawn(&thread, "test", read_signal_mask, &its), TANDEM_OK);
    pthread_join(thread, NULL);
    read_signal_mask(&after);
    assert_true(sigismember(&its, SIGTERM));
    assert_int_equal(sigismember(&after, SIGTERM), sigismember(&before, SIGTERM));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_threads_hold_hazards_count_hits_and_leave_their_records),
        cmocka_unit_test(each_thread_has_its_own_last_error),
        cmocka_unit_test(redis_errors_are_all_counted_and_logged_once_a_second),
        cmocka_unit_test(the_cheap_clock_is_never_early_even_after_a_suspend),
        cmocka_unit_test(a_wait_ends_at_its_deadline),
        cmocka_unit_test(a_bell_rings_until_it_is_silenced),
        cmocka_unit_test(a_spawned_thread_takes_no_signals_and_its_parent_still_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
