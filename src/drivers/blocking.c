#include "drivers/blocking.h"

#include "drivers/ferry.h"

enum { ASK_EVERY_MS = 50 };

static void wake(tandem_op *op) {
    tandem_signal_send(&((tandem_sleeper *)op->driver.context)->woken);
}

void tandem_sleeper_adopt(tandem_sleeper *sleeper, tandem_op *op) {
    op->driver.context = sleeper;
    op->wake = wake;
}

/* False if it was interrupted. */
static bool sleep_until(tandem_sleeper *sleeper, uint64_t until_ms) {
    for (;;) {
        uint64_t ask_at_ms = sleeper->interrupted ? tandem_now_ms() + ASK_EVERY_MS : TANDEM_NEVER;
        if (tandem_signal_await(&sleeper->woken, tandem_min(until_ms, ask_at_ms))) return true;
        if (sleeper->interrupted && sleeper->interrupted(sleeper->context)) return false;
        if (until_ms <= ask_at_ms) return true;
    }
}

tandem_need tandem_run_blocking(tandem_client *client, tandem_ferry *ferry, tandem_op *op,
                                tandem_role role) {
    for (;;) {
        /* Those whom a step wakes would find its locks taken, and would delay its fill. */
        tandem_held_signals held;
        tandem_signals_hold(&held);
        tandem_need need = op->step(op, tandem_now_ms());
        tandem_signals_release(&held);
        if (need == TANDEM_NEED_REDIS && ferry)
            tandem_ferry_run(ferry, &op->batch);
        else if (need == TANDEM_NEED_REDIS)
            tandem_client_run(client, &op->batch, role);
        else if (need != TANDEM_NEED_WAIT || !sleep_until(op->driver.context, op->wake_at_ms))
            return need;
    }
}
