/* Wall clocks that are wrong or that jump, and a machine that is suspended.
 *
 * This program defines clock_gettime(), so the library's calls arrive here. Redis is not fooled. */
#include "checks.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SKEW_S = 15 * 60, MINUTE_MS = 60000 };

static atomic_long skew_s, suspended_s;

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        time->tv_sec += skew_s + suspended_s;
    if (clock == CLOCK_BOOTTIME) time->tv_sec += suspended_s;
    return result;
}

/* The parent has a true clock. Each side stores, reads what the other stored, and invalidates. */
static void act_with_a_wrong_clock(fixture *f) {
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    put_text(cache, "from child", "value", OPTIONS(.ttl_ms = MINUTE_MS));
    gate_pass(f->gate);

    assert_eventually(row_read(cache, f->row, NULL) == 2);
    assert_true(has_text(cache, "from parent", "value", NULL));
    (void)has_text(cache, "brief", "value", NULL);
    sleep_ms(SHORT_MS + 1);
    assert_true(has_text(cache, "brief", NULL, NULL));
    assert_ok(row_update(cache, f->row));
}

static void share_redis_with_a_wrong_clock(fixture *f, long wrong_by_s) {
    gate_close(f->gate, 1);
    skew_s = wrong_by_s;
    pid_t child = start_child(f, act_with_a_wrong_clock);
    skew_s = 0;
    assert_eventually(f->gate->stopped);

    tandem_cache *cache = open_cache(f);
    assert_true(has_text(cache, "from child", "value", NULL));
    assert_in_range(server_run(f->redis, "PTTL %s", "shop:@k:from child"), 1, MINUTE_MS);
    put_text(cache, "from parent", "value", OPTIONS(.ttl_ms = MINUTE_MS));
    assert_ok(row_update(cache, f->row));
    warm(cache, f->row);
    put_text(cache, "brief", "value", OPTIONS(.ttl_ms = SHORT_MS));
    gate_open(f->gate);

    assert_int_equal(status_of_child(f, child), 0);
    assert_eventually(row_read(cache, f->row, NULL) == 3);
}

static void an_instance_whose_clock_is_ahead_agrees_with_the_others(void **state) {
    share_redis_with_a_wrong_clock(*state, SKEW_S);
}

static void an_instance_whose_clock_is_behind_agrees_with_the_others(void **state) {
    share_redis_with_a_wrong_clock(*state, -SKEW_S);
}

static void a_jump_of_the_wall_clock_neither_ends_nor_extends_a_life(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    put_text(cache, "brief", "value", OPTIONS(.ttl_ms = SHORT_MS));
    (void)has_text(cache, "brief", "value", NULL);

    skew_s = SKEW_S;
    assert_true(l1_answers(cache, f->row));
    skew_s = -SKEW_S;
    sleep_ms(SHORT_MS + 1);
    assert_true(has_text(cache, "brief", NULL, NULL));
    assert_true(l1_answers(cache, f->row));
    skew_s = 0;
}

static void time_spent_suspended_counts_towards_max_staleness(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = MINUTE_MS;
    tandem_cache *cache = open_behind_proxy(f);
    warm(cache, f->row);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_HOLD);
    update_elsewhere(f, f->row);

    suspended_s += MINUTE_MS / 1000;
    assert_int_equal(row_read(cache, f->row, NULL), 2);
}

static void by_default_l1_keeps_a_value_for_30_s_or_without_redis_for_its_life(void **state) {
    fixture *f = *state;
    f->config.local_ttl_ms = TANDEM_AUTO;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    suspended_s += 30;
    assert_int_equal(l1_answers(cache, f->row), !f->redis);
    suspended_s += f->config.ttl_ms / 1000;
    assert_false(l1_answers(cache, f->row));
}

TEST_MAIN(TEST(an_instance_whose_clock_is_ahead_agrees_with_the_others),
          TEST(an_instance_whose_clock_is_behind_agrees_with_the_others),
          TEST_BOTH(a_jump_of_the_wall_clock_neither_ends_nor_extends_a_life),
          TEST(time_spent_suspended_counts_towards_max_staleness),
          TEST_BOTH(by_default_l1_keeps_a_value_for_30_s_or_without_redis_for_its_life))
