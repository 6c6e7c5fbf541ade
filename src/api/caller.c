/* The thread that runs a blocking read. See read.h. */
#include "api/read.h"

void tandem_caller_begin(tandem_caller *caller, tandem_op *op, const tandem_supplier *supplier) {
    *caller = (tandem_caller){.running = tandem_this_thread->load};
    if (supplier->options) {
        caller->sleeper.interrupted = supplier->options->interrupted;
        caller->sleeper.context = supplier->context;
    }
    tandem_sleeper_adopt(&caller->sleeper, op);
}

void tandem_caller_end(tandem_caller *caller) { tandem_this_thread->load = caller->running; }

void tandem_enter_loader(tandem_load *load, const int *cancel_state) {
    tandem_this_thread->load = load;
    tandem_explain("%s", "");
    tandem_restore_cancellation(cancel_state);
}

int tandem_leave_loader(tandem_caller *caller, tandem_load *load, tandem_status status) {
    int cancel_state = tandem_hold_cancellation();
    tandem_load_note_error(load, status);
    tandem_loading_end(&caller->loading, status);
    return cancel_state;
}
