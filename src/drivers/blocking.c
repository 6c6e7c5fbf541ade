#include "drivers/blocking.h"

static void wake(tandem_op *op) {
    tandem_sleeper *sleeper = op->driver.context;
    op->driver.woken = true;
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

void tandem_sleeper_sleep(tandem_sleeper *sleeper, uint64_t until_ms) {
    pthread_mutex_lock(&sleeper->lock);
    if (!sleeper->has_slept) tandem_cond_init(&sleeper->woken);
    sleeper->has_slept = true;
    while (!sleeper->is_woken)
        if (!tandem_cond_wait(&sleeper->woken, &sleeper->lock, until_ms)) break;
    sleeper->is_woken = false;
    pthread_mutex_unlock(&sleeper->lock);
}

tandem_need tandem_run_blocking(tandem_client *client, tandem_op *op, tandem_role role) {
    for (;;) {
        tandem_need need = op->step(op, tandem_now_ms());
        if (need == TANDEM_NEED_REDIS)
            tandem_client_run(client, &op->batch, role);
        else if (need == TANDEM_NEED_WAIT)
            tandem_sleeper_sleep(op->driver.context, op->wake_at_ms);
        else
            return need;
    }
}
