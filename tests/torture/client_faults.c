#include "support/child.h"
#include "support/require.h"
#include "support/wait.h"
#include "torture/faults.h"

/* ---- The network ---- */

static void set_mode(const strike *blow, proxy_mode mode) {
    for (size_t i = 0; i < blow->run->server_count; i++)
        proxy_set(blow->run->proxies[blow->worker][i], blow->kind->target, mode);
}

static void obstruct(strike *blow) { set_mode(blow, blow->kind->mode); }

static void let_pass(strike *blow) { set_mode(blow, PROXY_PASS); }

static void cut(strike *blow) {
    for (size_t i = 0; i < blow->run->server_count; i++)
        proxy_cut(blow->run->proxies[blow->worker][i], blow->kind->target);
}

/* What was held is lost, so the next session has missed announcements. */
static void cut_and_let_pass(strike *blow) {
    cut(blow);
    let_pass(blow);
}

static void set_throttle(const strike *blow, size_t bytes_per_second) {
    for (size_t i = 0; i < blow->run->server_count; i++)
        proxy_throttle(blow->run->proxies[blow->worker][i], bytes_per_second);
}

static void throttle(strike *blow) { set_throttle(blow, 20000); }

static void unthrottle(strike *blow) { set_throttle(blow, 0); }

/* ---- The process ---- */

static worker_post *post_of(const strike *blow) { return &blow->run->shared->posts[blow->worker]; }

/* A loader holds a lease if Redis is up. Some rounds, and one worker, take no guards. */
static void catch_a_thread(const strike *blow) {
    int64_t deadline_ms = now_ms() + (int64_t)blow->run->options.staleness_ms;
    post_of(blow)->trap = blow->kind->prey;
    while (post_of(blow)->trap != TRAP_SPRUNG && pause_before(deadline_ms)) continue;
}

static void pause_worker(strike *blow) {
    catch_a_thread(blow);
    child_freeze(blow->run->workers[blow->worker]);
    post_of(blow)->trap = TRAP_UNSET;
}

static void resume_worker(strike *blow) { child_thaw(blow->run->workers[blow->worker]); }

static void kill_worker(strike *blow) {
    catch_a_thread(blow);
    child_kill(blow->run->workers[blow->worker]);
    post_of(blow)->trap = TRAP_UNSET;
}

static void replace_worker(strike *blow) { rig_start_worker(blow->run, blow->worker); }

/* A sanitizer's own locks may be held at the fork, and then the child hangs. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define CAN_FORK
static void fork_worker(strike *blow) {
    post_of(blow)->forks = true;
    WAIT_UNTIL(post_of(blow)->has_child, rig_give_up(blow->run, "a worker does not fork"));
}

static void end_child(strike *blow) {
    post_of(blow)->forks = false;
    WAIT_UNTIL(!post_of(blow)->has_child, rig_give_up(blow->run, "a forked child hangs"));
}
#endif

const fault client_faults[] = {
    {"subscription killed", cut, NULL, .target = PROXY_SUBSCRIBERS},
    {"subscription black-holed", obstruct, let_pass, .target = PROXY_SUBSCRIBERS,
     .mode = PROXY_BLACK_HOLE},
    {"subscriber slow", obstruct, let_pass, .target = PROXY_SUBSCRIBERS,
     .mode = PROXY_HOLD_REPLIES},
    {"subscriber slow, then dropped", obstruct, cut_and_let_pass, .target = PROXY_SUBSCRIBERS,
     .mode = PROXY_HOLD_REPLIES},
    {"commands delayed", obstruct, let_pass, .target = PROXY_COMMANDS, .mode = PROXY_HOLD},
    {"replies lost", obstruct, cut_and_let_pass, .target = PROXY_COMMANDS,
     .mode = PROXY_HOLD_REPLIES},
    {"connections killed", cut, NULL, .target = PROXY_ALL},
    {"client partitioned", obstruct, let_pass, .target = PROXY_ALL, .mode = PROXY_BLACK_HOLE},
    {"client on a slow link", throttle, .heal = unthrottle},
    {"client paused in a loader", pause_worker, resume_worker, .prey = LOADER_WANTED},
    {"client killed in a loader", kill_worker, replace_worker, .starts_an_instance = true,
     .prey = LOADER_WANTED},
    {"client killed in a write guard", kill_worker, replace_worker, .starts_an_instance = true,
     .prey = GUARD_WANTED},
#ifdef CAN_FORK
    {"client forked", fork_worker, end_child, .starts_an_instance = true},
#endif
};
const size_t client_fault_count = COUNT_OF(client_faults);
