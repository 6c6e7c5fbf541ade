/* Waiting for other threads, and starting them. */
#ifndef TANDEM_BASE_SYNC_H
#define TANDEM_BASE_SYNC_H

#include <pthread.h>
#include <tandem.h>

/* A condition variable for tandem_cond_wait(). */
void tandem_cond_init(pthread_cond_t *cond);

/* Waits until signalled or until tandem_now_ms() reaches the deadline; false if it had. */
bool tandem_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline_ms);

/* Wakes a thread that polls `fd`. A ring before the poll is not lost. */
typedef struct tandem_bell {
    int fd;
} tandem_bell;

tandem_status tandem_bell_open(tandem_bell *bell);
void tandem_bell_close(tandem_bell *bell);
void tandem_bell_ring(const tandem_bell *bell);
void tandem_bell_silence(const tandem_bell *bell);

/* Starts a thread that takes none of the program's signals. */
tandem_status tandem_spawn(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *argument);

/* Where fork() stands. Each part of a cache takes its locks before it, so that the child's copy is
 * whole, and releases them after it. */
typedef enum { TANDEM_FORK_BEFORE, TANDEM_FORK_PARENT, TANDEM_FORK_CHILD } tandem_fork_phase;

void tandem_mutex_at_fork(pthread_mutex_t *mutex, tandem_fork_phase phase);

#endif
