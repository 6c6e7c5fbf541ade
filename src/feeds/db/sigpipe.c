#include "feeds/db/sigpipe.h"

#include <signal.h>
#include <stdbool.h>
#include <time.h>

static _Thread_local unsigned depth;
static _Thread_local bool was_blocked;

static sigset_t only_sigpipe(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

void tandem_sigpipe_hold(void) {
    if (depth++) return;
    sigset_t set = only_sigpipe(), before;
    pthread_sigmask(SIG_BLOCK, &set, &before);
    was_blocked = sigismember(&before, SIGPIPE);
}

void tandem_sigpipe_release(void) {
    if (--depth || was_blocked) return;
    sigset_t set = only_sigpipe();
    sigtimedwait(&set, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
