/* Starting a thread of the library's own. */
#ifndef TANDEM_FEEDS_CORE_THREAD_H
#define TANDEM_FEEDS_CORE_THREAD_H

#include <pthread.h>
#include <signal.h>

/* As pthread_create(), with all signals blocked: they are the host's to handle. */
static inline int tandem_feeds_thread_start(pthread_t *thread, void *(*run)(void *),
                                            void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

#endif
