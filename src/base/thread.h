/* What Tandem keeps for each thread that calls it, shared by all the caches of a process.
 *
 * A lock-free reader names what it is about to read in a hazard pointer, then checks that the thing
 * is still linked. Whoever unlinked it frees it only once no hazard names it. That needs a full
 * fence on both sides; membarrier(2) lets the rare freeing side pay for both. A reader that is
 * descheduled pins one entry and one table, so garbage stays bounded and nobody waits.
 * Locks: one mutex guards taking a record. Records are reused and never freed. */
#ifndef TANDEM_BASE_THREAD_H
#define TANDEM_BASE_THREAD_H

#include "base/clock.h"

#include <stdatomic.h>

typedef enum { TANDEM_HAZARD_TABLE, TANDEM_HAZARD_ENTRY, TANDEM_HAZARDS } tandem_hazard;

typedef struct tandem_thread {
    _Alignas(TANDEM_CACHE_LINE) _Atomic(const void *) hazards[TANDEM_HAZARDS];
    tandem_cheap_clock clock;
    tandem_load *load; /* the innermost loader that this thread is running */
    uint32_t index;    /* small, and unique among running threads */
    bool fences;       /* there is no membarrier, so this thread fences for itself */
    bool taken;
    struct tandem_thread *next;
} tandem_thread;

/* glibc reserves a little static TLS for libraries that are loaded late; others may not. */
#ifdef __GLIBC__
#define TANDEM_FAST_TLS __attribute__((tls_model("initial-exec")))
#else
#define TANDEM_FAST_TLS
#endif

/* NULL until the thread has called tandem_thread_get(). */
extern _Thread_local tandem_thread *tandem_this_thread TANDEM_FAST_TLS;

/* The calling thread's record, or NULL if memory ran out. */
tandem_thread *tandem_thread_get(void);

/* Release, paired with tandem_hazards_take(): whoever sees this hazard, or a later one, also sees
 * that the reads made under the previous one are over. */
TANDEM_ALWAYS_INLINE void tandem_hazard_set(tandem_thread *thread, tandem_hazard hazard,
                                            const void *pointer) {
    atomic_store_explicit(&thread->hazards[hazard], pointer, memory_order_release);
}

/* Orders the hazards set so far before the loads that follow. */
TANDEM_ALWAYS_INLINE void tandem_hazard_publish(tandem_thread *thread) {
    if (TANDEM_UNLIKELY(thread->fences))
        atomic_exchange(&thread->hazards[0], atomic_load(&thread->hazards[0]));
    atomic_signal_fence(memory_order_seq_cst);
}

/* The hazards of all threads at one moment. */
typedef struct tandem_hazards {
    const void *pointers[64];
    size_t count;
    bool crowded; /* more than fit: each question goes to the threads' records */
    bool unknown; /* the fence failed: everything counts as held */
} tandem_hazards;

/* Call after unlinking. */
void tandem_hazards_take(tandem_hazards *hazards);
bool tandem_hazards_hold(const tandem_hazards *hazards, const void *pointer);

/* Around fork(): hold the records still, and in the child release those of the other threads. */
void tandem_threads_lock(void);
void tandem_threads_unlock(void);
void tandem_threads_forget_others(void);

#endif
