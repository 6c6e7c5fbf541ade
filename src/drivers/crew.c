#include "drivers/crew.h"

#include "base/memory.h"

enum { MOST_WAITING_JOBS = 1024 };

void tandem_crew_init(tandem_crew *crew) {
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->has_work, NULL);
    pthread_cond_init(&crew->is_idle, NULL);
}

void tandem_crew_destroy(tandem_crew *crew) {
    pthread_mutex_lock(&crew->lock);
    crew->stops = true;
    pthread_cond_broadcast(&crew->has_work);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->thread_count; i++) pthread_join(crew->threads[i], NULL);
    pthread_cond_destroy(&crew->is_idle);
    pthread_cond_destroy(&crew->has_work);
    pthread_mutex_destroy(&crew->lock);
}

static void *work(void *argument) {
    tandem_crew *crew = argument;
    pthread_mutex_lock(&crew->lock);
    while (crew->jobs || !crew->stops) {
        tandem_job *job = crew->jobs;
        if (!job) {
            pthread_cond_wait(&crew->has_work, &crew->lock);
            continue;
        }
        DL_DELETE(crew->jobs, job);
        crew->job_count--;
        crew->busy_count++;
        bool wanted = !crew->drainers;
        pthread_mutex_unlock(&crew->lock);
        job->run(job, wanted);
        pthread_mutex_lock(&crew->lock);
        if (!--crew->busy_count) pthread_cond_broadcast(&crew->is_idle);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

bool tandem_crew_drain(tandem_crew *crew) {
    pthread_mutex_lock(&crew->lock);
    bool is_own = false;
    for (size_t i = 0; i < crew->thread_count; i++)
        is_own |= pthread_equal(crew->threads[i], pthread_self()) != 0;
    crew->drainers++;
    while (!is_own && (crew->jobs || crew->busy_count))
        pthread_cond_wait(&crew->is_idle, &crew->lock);
    crew->drainers--;
    pthread_mutex_unlock(&crew->lock);
    return !is_own;
}

void tandem_crew_submit(tandem_crew *crew, tandem_job *job) {
    pthread_mutex_lock(&crew->lock);
    bool wanted = !crew->drainers && crew->job_count < MOST_WAITING_JOBS;
    if (wanted && crew->job_count + crew->busy_count >= crew->thread_count &&
        crew->thread_count < TANDEM_CREW_SIZE)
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
