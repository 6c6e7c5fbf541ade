/* One open cache: its engine, its Redis client, and the threads that run them.
 *
 * Threads do not survive fork(). A child abandons its parent's, and starts its own when it first
 * needs more than L1.
 * Locks: `start_lock` is held while the threads are started. */
#ifndef TANDEM_DRIVERS_RUNTIME_H
#define TANDEM_DRIVERS_RUNTIME_H

#include "drivers/crew.h"
#include "engine/engine.h"
#include "redis/client.h"

typedef struct tandem_runtime {
    tandem_engine engine;
    tandem_client client;
    pthread_mutex_t start_lock;
    _Atomic(struct tandem_workers *) workers; /* NULL until they have started */
    struct tandem_workers *inherited;         /* a parent's: never used, and never freed */
    bool has_engine, has_client;
    /* It never starts threads: nothing subscribes, retries or reports unless its owner does. */
    bool is_passive;
    void (*read_stats)(struct tandem_runtime *runtime, tandem_stats *stats); /* or NULL */
} tandem_runtime;

/* `runtime` must be zeroed. Destroy it afterwards, whatever this returns. Does no I/O, and takes
 * from `config` only what is not in `settings`. */
tandem_status tandem_runtime_init(tandem_runtime *runtime, const tandem_config *config,
                                  tandem_settings settings);
void tandem_runtime_destroy(tandem_runtime *runtime);
void tandem_runtime_at_fork(tandem_runtime *runtime, tandem_fork_phase phase);

/* Tries Redis once and starts the threads, unless they run. If `strict`, a Redis that refuses the
 * settings is an error. */
tandem_status tandem_runtime_start(tandem_runtime *runtime, bool strict);
void tandem_runtime_stop(tandem_runtime *runtime);

/* For a process that exits with its cache open, which `tandem top` would otherwise take for dead.
 */
void tandem_runtime_leave(tandem_runtime *runtime);

/* Starts the threads if this is a child that has none yet. One that cannot still reads and
 * invalidates, and tries again next time. */
static inline void tandem_runtime_prepare(tandem_runtime *runtime) {
    if (TANDEM_UNLIKELY(!runtime->workers)) tandem_runtime_start(runtime, false);
}

/* NULL until the threads have started. */
struct tandem_loop *tandem_runtime_loop(const tandem_runtime *runtime);

/* Has a job run on a thread of its own. */
void tandem_runtime_delegate(tandem_runtime *runtime, tandem_job *job);

/* As tandem_crew_drain(). */
bool tandem_runtime_drain(tandem_runtime *runtime);

/* Runs a caller's operation until it ends, needs its loader, or is interrupted in a wait. */
tandem_need tandem_runtime_run(tandem_runtime *runtime, tandem_op *op);

/* Waits for the fills and the retry queue. */
bool tandem_runtime_flush(tandem_runtime *runtime, uint64_t deadline_ms);

#endif
