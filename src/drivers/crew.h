/* Threads that run users' loaders in the background. There are none until one is needed.
 *
 * Locks: `lock` guards all of it, and is not held while a job runs. */
#ifndef TANDEM_DRIVERS_CREW_H
#define TANDEM_DRIVERS_CREW_H

#include "base/sync.h"

#define TANDEM_CREW_SIZE 8

typedef struct tandem_job {
    /* Called once. It does the work if it is still `wanted`, and frees the job. */
    void (*run)(struct tandem_job *job, bool wanted);
    struct tandem_job *prev, *next;
} tandem_job;

typedef struct tandem_crew {
    pthread_mutex_t lock;
    pthread_cond_t has_work, is_idle;
    tandem_job *jobs;
    size_t job_count, busy_count, thread_count, drainers;
    pthread_t threads[TANDEM_CREW_SIZE];
    bool stops;
} tandem_crew;

/* `crew` must be zeroed. Drain it before it is destroyed. */
void tandem_crew_init(tandem_crew *crew);
void tandem_crew_destroy(tandem_crew *crew);

/* Waits for the jobs that are running; those that have not begun are not wanted. False, at once,
 * on one of its own threads. */
bool tandem_crew_drain(tandem_crew *crew);

/* If too many are waiting, the job is not wanted. */
void tandem_crew_submit(tandem_crew *crew, tandem_job *job);

#endif
