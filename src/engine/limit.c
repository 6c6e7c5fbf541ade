#include "engine/limit.h"

#include "base/clock.h"
#include "base/memory.h"

/* A tenth of a second's loads may start at once. */
enum { NS_PER_MS = 1000000, BURST_NS = 100 * NS_PER_MS };

void tandem_limiter_init(tandem_limiter *limiter, tandem_limits limits) {
    *limiter = (tandem_limiter){.limits = limits, .forks = limiter->forks + 1};
    pthread_mutex_init(&limiter->lock, NULL);
}

void tandem_limiter_destroy(tandem_limiter *limiter) { pthread_mutex_destroy(&limiter->lock); }

/* When the rate allows another load; TANDEM_NEVER while too many are running. */
static uint64_t next_start_ms(const tandem_limiter *limiter) {
    if (limiter->limits.running && limiter->running >= limiter->limits.running) return TANDEM_NEVER;
    return limiter->paid_until_ns < BURST_NS ? 0
                                             : (limiter->paid_until_ns - BURST_NS) / NS_PER_MS + 1;
}

static void pay(tandem_limiter *limiter, uint64_t now_ms) {
    if (!limiter->limits.per_second) return;
    limiter->paid_until_ns = tandem_max(limiter->paid_until_ns, now_ms * NS_PER_MS) +
                             UINT64_C(1000) * NS_PER_MS / limiter->limits.per_second;
}

static void step_out(tandem_limiter *limiter, tandem_turn *turn) {
    if (turn->waits) {
        DL_DELETE(limiter->line, turn);
        limiter->waiting--;
    }
    turn->waits = false;
    if (limiter->line) limiter->line->op->wake(limiter->line->op);
}

static tandem_status decide(tandem_limiter *limiter, tandem_turn *turn, uint64_t deadline_ms,
                            uint64_t now_ms) {
    bool is_first = !limiter->line || limiter->line == turn;
    uint64_t start_ms = is_first ? next_start_ms(limiter) : TANDEM_NEVER;
    turn->forks = limiter->forks;
    if (start_ms <= now_ms) {
        pay(limiter, now_ms);
        limiter->running++;
        turn->runs = true;
        step_out(limiter, turn);
        return TANDEM_OK;
    }
    if (!turn->waits && limiter->waiting >= limiter->limits.waiting)
        return tandem_fail(TANDEM_OVERLOADED, "max_queued_loads are waiting for a turn already");
    if (now_ms >= deadline_ms) {
        step_out(limiter, turn);
        return tandem_fail(TANDEM_OVERLOADED, "no turn to load came within wait_timeout_ms");
    }
    if (!turn->waits) {
        DL_APPEND(limiter->line, turn);
        limiter->waiting++;
    }
    turn->waits = true;
    turn->op->wake_at_ms = tandem_min(start_ms, deadline_ms);
    return TANDEM_PENDING;
}

tandem_status tandem_limiter_ask(tandem_limiter *limiter, tandem_turn *turn, bool nested,
                                 uint64_t deadline_ms, uint64_t now_ms) {
    if (!limiter->limits.running && !limiter->limits.per_second) return TANDEM_OK;
    pthread_mutex_lock(&limiter->lock);
    if (nested) pay(limiter, now_ms);
    tandem_status status = nested ? TANDEM_OK : decide(limiter, turn, deadline_ms, now_ms);
    pthread_mutex_unlock(&limiter->lock);
    return status;
}

void tandem_limiter_leave(tandem_limiter *limiter, tandem_turn *turn) {
    if ((!turn->waits && !turn->runs) || turn->forks != limiter->forks) return;
    pthread_mutex_lock(&limiter->lock);
    limiter->running -= turn->runs;
    turn->runs = false;
    step_out(limiter, turn);
    pthread_mutex_unlock(&limiter->lock);
}
