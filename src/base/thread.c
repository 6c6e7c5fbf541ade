#include "base/thread.h"

#include "base/memory.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local tandem_thread *tandem_this_thread TANDEM_FAST_TLS;

static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(tandem_thread *) records;
static pthread_once_t set_up_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_exit_key, has_membarrier;

static bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

static void release_record(tandem_thread *thread) {
    for (int hazard = 0; hazard < TANDEM_HAZARDS; hazard++)
        tandem_hazard_set(thread, (tandem_hazard)hazard, NULL);
    thread->load = NULL;
    thread->taken = false;
}

static void on_thread_exit(void *thread) {
    tandem_this_thread = NULL;
    tandem_threads_lock();
    release_record(thread);
    tandem_threads_unlock();
}

static void set_up(void) {
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    has_membarrier = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

/* The oldest free record, since the low indexes have the cheaper hit counters; or a new one. */
static tandem_thread *find_record(void) {
    tandem_thread *newest = atomic_load(&records), *found = NULL;
    for (tandem_thread *thread = newest; thread; thread = thread->next)
        if (!thread->taken) found = thread;
    if (found) return found;

    found = tandem_calloc_lines(sizeof *found);
    if (!found) return NULL;
    found->index = newest ? newest->index + 1 : 0;
    found->fences = !has_membarrier;
    found->next = newest;
    atomic_store(&records, found);
    return found;
}

tandem_thread *tandem_thread_get(void) {
    if (tandem_this_thread) return tandem_this_thread;
    pthread_once(&set_up_once, set_up);
    tandem_threads_lock();
    tandem_thread *thread = has_exit_key ? find_record() : NULL;
    if (thread && pthread_setspecific(exit_key, thread) == 0) {
        thread->taken = true;
        tandem_this_thread = thread;
    }
    tandem_threads_unlock();
    return tandem_this_thread;
}

void tandem_hazards_take(tandem_hazards *hazards) {
    static _Atomic int fence;
    pthread_once(&set_up_once, set_up);
    atomic_fetch_add(&fence, 1);
    hazards->count = 0;
    hazards->crowded = false;
    hazards->unknown = has_membarrier && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    for (tandem_thread *thread = atomic_load(&records); thread; thread = thread->next) {
        for (int hazard = 0; hazard < TANDEM_HAZARDS; hazard++) {
            const void *pointer = atomic_load(&thread->hazards[hazard]);
            if (!pointer) continue;
            hazards->crowded = hazards->count == TANDEM_COUNT(hazards->pointers);
            if (hazards->crowded) return;
            hazards->pointers[hazards->count++] = pointer;
        }
    }
}

bool tandem_hazards_hold(const tandem_hazards *hazards, const void *pointer) {
    if (hazards->unknown) return true;
    for (size_t i = 0; i < hazards->count; i++)
        if (hazards->pointers[i] == pointer) return true;
    if (!hazards->crowded) return false;
    for (tandem_thread *thread = atomic_load(&records); thread; thread = thread->next)
        for (int hazard = 0; hazard < TANDEM_HAZARDS; hazard++)
            if (atomic_load(&thread->hazards[hazard]) == pointer) return true;
    return false;
}

void tandem_threads_lock(void) { pthread_mutex_lock(&records_lock); }

void tandem_threads_unlock(void) { pthread_mutex_unlock(&records_lock); }

void tandem_threads_forget_others(void) {
    for (tandem_thread *thread = atomic_load(&records); thread; thread = thread->next)
        if (thread != tandem_this_thread) release_record(thread);
}
