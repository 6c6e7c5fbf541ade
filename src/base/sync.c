#include "base/sync.h"

#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

void tandem_cond_init(pthread_cond_t *cond) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool tandem_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_ms) {
    int64_t wait_ms = tandem_poll_timeout(deadline_ms, tandem_now_ms());
    if (wait_ms == 0) return false;
    int64_t until_ns = tandem_clock_ns(CLOCK_MONOTONIC) + wait_ms * 1000000;
    struct timespec until = {until_ns / 1000000000, until_ns % 1000000000};
    pthread_cond_timedwait(cond, mutex, &until);
    return true;
}

tandem_status tandem_bell_open(tandem_bell *bell) {
    bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return bell->fd < 0 ? tandem_fail_system(TANDEM_SYSTEM, errno, "opening an eventfd")
                        : TANDEM_OK;
}

void tandem_bell_close(tandem_bell *bell) {
    if (bell->fd >= 0) close(bell->fd);
    bell->fd = -1;
}

void tandem_bell_ring(const tandem_bell *bell) { eventfd_write(bell->fd, 1); }

void tandem_bell_silence(const tandem_bell *bell) {
    eventfd_t rings;
    eventfd_read(bell->fd, &rings);
}

tandem_status tandem_spawn(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *argument) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) return tandem_fail_system(TANDEM_SYSTEM, error, "starting a thread");
    pthread_setname_np(*thread, name);
    return TANDEM_OK;
}

void tandem_mutex_at_fork(pthread_mutex_t *mutex, tandem_fork_phase phase) {
    if (phase == TANDEM_FORK_BEFORE)
        pthread_mutex_lock(mutex);
    else
        pthread_mutex_unlock(mutex);
}
