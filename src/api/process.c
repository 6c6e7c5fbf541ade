#include "api/process.h"

#include "api/tape.h"

static pthread_mutex_t cores_lock = PTHREAD_MUTEX_INITIALIZER;
static tandem_core *cores;
static pthread_once_t hooks_once = PTHREAD_ONCE_INIT;
static bool has_hooks;

static void tell_cores(tandem_fork_phase phase) {
    for (tandem_core *core = cores; core; core = core->next) {
        tandem_runtime_at_fork(&core->runtime, phase);
        tandem_tape_at_fork(core->tape, phase);
    }
}

static void before_fork(void) {
    pthread_mutex_lock(&cores_lock);
    tell_cores(TANDEM_FORK_BEFORE);
    tandem_threads_lock();
}

static void after_fork(tandem_fork_phase phase) {
    tandem_threads_unlock();
    tell_cores(phase);
    pthread_mutex_unlock(&cores_lock);
}

static void in_parent(void) { after_fork(TANDEM_FORK_PARENT); }

static void in_child(void) {
    tandem_threads_forget_others();
    after_fork(TANDEM_FORK_CHILD);
}

/* The caches stay open, since other threads may still be using them. */
static void flush_all(void) {
    TANDEM_UNCANCELLABLE;
    uint64_t now_ms = tandem_now_ms();
    pthread_mutex_lock(&cores_lock);
    for (tandem_core *core = cores; core; core = core->next) {
        tandem_core_flush(core, now_ms);
        tandem_runtime_leave(&core->runtime);
    }
    pthread_mutex_unlock(&cores_lock);
}

static void add_hooks(void) { has_hooks = pthread_atfork(before_fork, in_parent, in_child) == 0; }

/* exit() runs its hooks in reverse. OpenSSL adds one, that tears it down, when it is first used: so
 * this one is added after the first cache that has TLS, too. */
static bool add_exit_hook(const tandem_core *core) {
    static bool has_hook[2];
    bool *added = &has_hook[core->runtime.client.pool.tls != NULL];
    if (!*added) *added = atexit(flush_all) == 0;
    return *added;
}

tandem_status tandem_process_add(tandem_core *core) {
    pthread_once(&hooks_once, add_hooks);
    pthread_mutex_lock(&cores_lock);
    bool hooked = has_hooks && add_exit_hook(core);
    if (hooked) DL_APPEND(cores, core);
    pthread_mutex_unlock(&cores_lock);
    return hooked ? TANDEM_OK : tandem_no_memory();
}

void tandem_process_remove(tandem_core *core) {
    pthread_mutex_lock(&cores_lock);
    DL_DELETE(cores, core);
    pthread_mutex_unlock(&cores_lock);
}
