#include "lab/belt.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { PARCELS = 8 };

typedef struct job_state {
    uint64_t done; /* parcels */
    bool running;
} job_state;

struct tandem_belt {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_room;
    uint64_t sent;
    bool closed, failed;
    tandem_job *run;
    void *context;
    job_state *jobs;
    size_t job_count;
    pthread_t *threads;
    size_t thread_count;
    tandem_parcel parcels[PARCELS];
};

/* The job that is farthest behind, of all or of those that are free; NULL if none has work. */
static job_state *last_job(tandem_belt *belt, bool free_only) {
    job_state *last = NULL;
    for (job_state *job = belt->jobs; job < belt->jobs + belt->job_count; job++)
        if (job->done < (last ? last->done : belt->sent) && !(free_only && job->running))
            last = job;
    return last;
}

/* It takes all that the job has waiting, while that job's memory is in this core's cache. */
static void run_job(tandem_belt *belt, job_state *job) {
    job->running = true;
    for (uint64_t until = belt->sent; job->done < until && !belt->failed; job->done++) {
        const tandem_parcel *parcel = &belt->parcels[job->done % PARCELS];
        pthread_mutex_unlock(&belt->lock);
        bool ran = belt->run(belt->context, (size_t)(job - belt->jobs), parcel);
        pthread_mutex_lock(&belt->lock);
        belt->failed |= !ran;
        pthread_cond_signal(&belt->has_room);
    }
    job->running = false;
}

static void *work(void *context) {
    tandem_belt *belt = context;
    pthread_mutex_lock(&belt->lock);
    while (!belt->failed) {
        job_state *job = last_job(belt, true);
        if (job)
            run_job(belt, job);
        else if (belt->closed)
            break;
        else
            pthread_cond_wait(&belt->has_work, &belt->lock);
    }
    pthread_mutex_unlock(&belt->lock);
    return NULL;
}

static size_t core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? CPU_SETSIZE : (size_t)CPU_COUNT(&cores);
}

tandem_belt *tandem_belt_start(size_t jobs, size_t threads, tandem_job *run, void *context) {
    tandem_belt *belt = calloc(1, sizeof *belt);
    if (!belt) return NULL;
    pthread_mutex_init(&belt->lock, NULL);
    pthread_cond_init(&belt->has_work, NULL);
    pthread_cond_init(&belt->has_room, NULL);
    belt->run = run;
    belt->context = context;
    belt->job_count = jobs;
    belt->jobs = calloc(jobs, sizeof *belt->jobs);
    belt->threads = calloc(jobs, sizeof *belt->threads);
    threads = tandem_min(threads ? threads : core_count(), jobs);
    while (belt->jobs && belt->threads && belt->thread_count < threads &&
           pthread_create(&belt->threads[belt->thread_count], NULL, work, belt) == 0)
        belt->thread_count++;
    if (belt->thread_count) return belt;
    tandem_belt_finish(belt);
    return NULL;
}

bool tandem_belt_send(tandem_belt *belt, const tandem_parcel *parcel) {
    pthread_mutex_lock(&belt->lock);
    for (job_state *job;
         !belt->failed && (job = last_job(belt, false)) && belt->sent - job->done == PARCELS;)
        pthread_cond_wait(&belt->has_room, &belt->lock);
    bool failed = belt->failed;
    pthread_mutex_unlock(&belt->lock);
    if (failed) return false;

    const tandem_batch *batch = &parcel->batch;
    tandem_parcel *copy = &belt->parcels[belt->sent % PARCELS];
    memcpy(&copy->batch, batch,
           offsetof(tandem_batch, requests) + batch->count * sizeof *batch->requests);
    memcpy(copy->batch.tags, batch->tags, batch->tag_count * sizeof *batch->tags);
    memcpy(copy->supplies, parcel->supplies, batch->count * sizeof *parcel->supplies);

    pthread_mutex_lock(&belt->lock);
    belt->sent++;
    pthread_cond_broadcast(&belt->has_work);
    pthread_mutex_unlock(&belt->lock);
    return true;
}

bool tandem_belt_finish(tandem_belt *belt) {
    pthread_mutex_lock(&belt->lock);
    belt->closed = true;
    pthread_cond_broadcast(&belt->has_work);
    pthread_mutex_unlock(&belt->lock);
    for (size_t i = 0; i < belt->thread_count; i++) pthread_join(belt->threads[i], NULL);
    bool failed = belt->failed;
    pthread_cond_destroy(&belt->has_room);
    pthread_cond_destroy(&belt->has_work);
    pthread_mutex_destroy(&belt->lock);
    free(belt->threads);
    free(belt->jobs);
    free(belt);
    return !failed;
}
