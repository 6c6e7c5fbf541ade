#include "drivers/crew.h"

#include "base/memory.h"

enum { MOST_WAITING_JOBS = 1024 };

void tandem_crew_init(tandem_crew *crew) {
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->has_work, NULL);
}

void tandem_crew_destroy(tandem_crew *crew) {
    pthread_cond_destroy(&crew->has_work);
    pthread_mutex_destroy(&crew->lock);
}

static void *work(void *argument) {
    tandem_crew *crew = argument;
    for (;;) {
        pthread_mutex_lock(&crew->lock);
        crew->idle_count++;
        while (!crew->jobs && !crew->stops) pthread_cond_wait(&crew->has_work, &crew->lock);
        crew->idle_count--;
        tandem_job *job = crew->jobs;
        if (job) {
            DL_DELETE(crew->jobs, job);
            crew->job_count--;
        }
        bool wanted = !crew->stops;
        pthread_mutex_unlock(&crew->lock);
        if (!job) return NULL;
        job->run(job, wanted);
    }
}

void tandem_crew_stop(tandem_crew *crew) {
    pthread_mutex_lock(&crew->lock);
    crew->stops = true;
    pthread_cond_broadcast(&crew->has_work);
    pthread_mutex_unlock(&crew->lock);
    while (crew->thread_count) pthread_join(crew->threads[--crew->thread_count], NULL);
}

void tandem_crew_submit(tandem_crew *crew, tandem_job *job) {
    pthread_mutex_lock(&crew->lock);
    bool wanted = !crew->stops && crew->job_count < MOST_WAITING_JOBS;
    if (wanted && crew->job_count >= crew->idle_count && crew->thread_count < TANDEM_CREW_SIZE)
        crew->thread_count += tandem_spawn(&crew->threads[crew->thread_count], "tandem-refresh",
                                           work, crew) == TANDEM_OK;
    wanted = wanted && crew->thread_count;
    if (wanted) {
        DL_APPEND(crew->jobs, job);
        crew->job_count++;
        pthread_cond_signal(&crew->has_work);
    }
    pthread_mutex_unlock(&crew->lock);
    if (!wanted) job->run(job, false);
}
