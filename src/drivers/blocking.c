#include "drivers/blocking.h"

enum { ASK_EVERY_MS = 50 };

static void wake(tandem_op *op) {
    tandem_sleeper *sleeper = op->driver.context;
    pthread_mutex_lock(&sleeper->lock);
    sleeper->is_woken = true;
    bool signals = sleeper->has_slept;
    pthread_mutex_unlock(&sleeper->lock);
    if (signals) pthread_cond_signal(&sleeper->woken);
}

void tandem_sleeper_adopt(tandem_sleeper *sleeper, tandem_op *op) {
    op->driver.context = sleeper;
    op->wake = wake;
}

void tandem_sleeper_destroy(tandem_sleeper *sleeper) {
    if (sleeper->has_slept) pthread_cond_destroy(&sleeper->woken);
    pthread_mutex_destroy(&sleeper->lock);
}

/* False if the time came first. */
static bool is_woken_by(tandem_sleeper *sleeper, uint64_t until_ms) {
    pthread_mutex_lock(&sleeper->lock);
    if (!sleeper->has_slept) tandem_cond_init(&sleeper->woken);
    sleeper->has_slept = true;
    while (!sleeper->is_woken)
        if (!tandem_cond_wait(&sleeper->woken, &sleeper->lock, until_ms)) break;
    bool is_woken = sleeper->is_woken;
    sleeper->is_woken = false;
    pthread_mutex_unlock(&sleeper->lock);
    return is_woken;
}

/* False if it was interrupted. */
static bool sleep_until(tandem_sleeper *sleeper, uint64_t until_ms) {
    for (;;) {
        uint64_t ask_at_ms = sleeper->interrupted ? tandem_now_ms() + ASK_EVERY_MS : TANDEM_NEVER;
        if (is_woken_by(sleeper, tandem_min(until_ms, ask_at_ms))) return true;
        if (sleeper->interrupted && sleeper->interrupted(sleeper->context)) return false;
        if (until_ms <= ask_at_ms) return true;
    }
}

tandem_need tandem_run_blocking(tandem_client *client, tandem_op *op, tandem_role role) {
    for (;;) {
        tandem_need need = op->step(op, tandem_now_ms());
        if (need == TANDEM_NEED_REDIS)
            tandem_client_run(client, &op->batch, role);
        else if (need != TANDEM_NEED_WAIT || !sleep_until(op->driver.context, op->wake_at_ms))
            return need;
    }
}
