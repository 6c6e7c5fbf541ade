#include "api/tape.h"

#include "base/error.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

/* Half a buffer holds 8,192 plain hits: 15 ms of a thread that does nothing else, at the default
 * rate. Pages that are never filled cost no memory. */
enum { LANES = 8, BUFFER_SIZE = 512 << 10, WRITE_EVERY_MS = 250 };
_Static_assert(BUFFER_SIZE <= TANDEM_CAPTURE_MAX_BLOCK_SIZE, "a buffer is written as one block");

/* Threads are spread over lanes, so that they seldom meet. A buffer starts with room for a header.
 */
typedef struct lane {
    _Alignas(TANDEM_CACHE_LINE) pthread_mutex_t lock;
    char *buffers[2];
    size_t filling; /* which of them; the other is the thread's */
    size_t size;
} lane;

struct tandem_tape {
    lane lanes[LANES];
    tandem_engine *engine;
    char *memory;
    int fd;
    uint64_t max_bytes;
    uint64_t key[2];
    tandem_capture_header header;
    uint64_t inherited_reads;
    _Atomic uint64_t dropped;
    bool has_warned;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    _Atomic bool started;
    uint64_t asked, done; /* passes over the lanes */
    bool writing, closing, abandoned;
};

static void destroy(tandem_tape *self) {
    if (self->fd >= 0) close(self->fd);
    for (size_t i = 0; i < LANES; i++) pthread_mutex_destroy(&self->lanes[i].lock);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self->memory);
    free(self);
}

/* ---- The thread ---- */

static uint64_t count_reads(const tandem_tape *self) {
    tandem_stats stats;
    tandem_report_read(&self->engine->report, &stats);
    return stats.local_hits + stats.redis_hits + stats.shared_hits + stats.misses;
}

static uint64_t count_events(const char *block, size_t size) {
    uint64_t count = 0;
    for (size_t at = sizeof(tandem_capture_header); at < size; count++) {
        tandem_capture_event event;
        memcpy(&event, block + at, sizeof event);
        tandem_capture_swap_event(&event);
        at += tandem_capture_event_size(&event);
    }
    return count;
}

/* Gives 0, or an errno. The rest of a short write is not sent after it: another process's block
 * could come between, and a reader skips a block that is cut short. */
static int append(const tandem_tape *self, const char *block, size_t size) {
    struct stat file;
    if (fstat(self->fd, &file) == 0 && (uint64_t)file.st_size + size > self->max_bytes)
        return EFBIG;
    ssize_t written = write(self->fd, block, size);
    if (written < 0) return errno;
    return (size_t)written == size ? 0 : ENOSPC;
}

/* False if the tape has been abandoned: its engine is gone. */
static bool set_writing(tandem_tape *self, bool writing) {
    pthread_mutex_lock(&self->lock);
    self->writing = writing;
    bool goes_on = !self->abandoned && !(writing && self->closing);
    self->writing &= goes_on;
    pthread_mutex_unlock(&self->lock);
    return goes_on;
}

static void warn_once(tandem_tape *self, int error) {
    if (self->has_warned || !self->dropped) return;
    self->has_warned = true;
    if (error == EFBIG)
        tandem_explain("the file has reached capture_max_bytes, or the system's limit");
    else if (error)
        tandem_explain_system(error, "writing to capture_path");
    else
        tandem_explain("the file is slower than the traffic; raise capture_one_in");
    tandem_log(&self->engine->report, TANDEM_LOG_WARNING, "the capture is losing events: %s",
               tandem_last_error());
}

/* False if the tape is closing. */
static bool drain(tandem_tape *self, lane *from) {
    pthread_mutex_lock(&from->lock);
    char *block = from->buffers[from->filling];
    size_t size = from->size;
    bool is_empty = size == sizeof self->header;
    from->filling ^= !is_empty;
    from->size = sizeof self->header;
    pthread_mutex_unlock(&from->lock);
    if (is_empty) return true;

    self->header.size = (uint32_t)size;
    self->header.reads = count_reads(self) - self->inherited_reads;
    self->header.dropped = self->dropped;
    tandem_capture_seal(block, &self->header, self->key);
    if (!set_writing(self, true)) return false;
    int error = append(self, block, size);
    if (!set_writing(self, false)) return false;
    if (error) self->dropped += count_events(block, size);
    warn_once(self, error);
    return true;
}

static void *run(void *tape) {
    tandem_tape *self = tape;
    pthread_mutex_lock(&self->lock);
    while (!self->closing) {
        if (self->asked == self->done)
            tandem_cond_wait(&self->changed, &self->lock, tandem_now_ms() + WRITE_EVERY_MS);
        uint64_t pass = self->asked;
        pthread_mutex_unlock(&self->lock);
        for (size_t i = 0; i < LANES && drain(self, &self->lanes[i]);) i++;
        pthread_mutex_lock(&self->lock);
        self->done = pass;
        pthread_cond_broadcast(&self->changed);
    }
    bool abandoned = self->abandoned;
    pthread_mutex_unlock(&self->lock);
    if (abandoned) destroy(self);
    return NULL;
}

tandem_status tandem_tape_start(tandem_tape *self) {
    if (!self) return TANDEM_OK;
    pthread_mutex_lock(&self->lock);
    tandem_status status =
        self->started ? TANDEM_OK : tandem_spawn(&self->thread, "tandem-capture", run, self);
    self->started = status == TANDEM_OK;
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* ---- Callers ---- */

void tandem_tape_flush(tandem_tape *self, uint64_t deadline_ms) {
    if (!self || !self->started) return;
    pthread_mutex_lock(&self->lock);
    uint64_t pass = ++self->asked;
    pthread_cond_broadcast(&self->changed);
    while (self->done < pass && tandem_cond_wait(&self->changed, &self->lock, deadline_ms)) {
    }
    pthread_mutex_unlock(&self->lock);
}

static void take(void *tape, tandem_capture_event *event, const uint64_t *labels) {
    tandem_tape *self = tape;
    if (TANDEM_UNLIKELY(!self->started)) tandem_tape_start(self); /* in a child */
    lane *to = &self->lanes[tandem_this_thread ? tandem_this_thread->index % LANES : 0];
    size_t size = tandem_capture_event_size(event);
    event->time_ns = (uint64_t)tandem_clock_ns(CLOCK_REALTIME);

    pthread_mutex_lock(&to->lock);
    size_t at = to->size;
    bool fits = at + size <= BUFFER_SIZE;
    if (fits) {
        char *out = to->buffers[to->filling] + at;
        memcpy(out, event, sizeof *event);
        if (event->label_count) memcpy(out + sizeof *event, labels, size - sizeof *event);
        to->size += size;
    }
    pthread_mutex_unlock(&to->lock);
    if (!fits) self->dropped++;
    if (at < BUFFER_SIZE / 2 && at + size >= BUFFER_SIZE / 2) tandem_tape_flush(self, 0);
}

/* ---- Opening, closing and forking ---- */

static void reset(tandem_tape *self) {
    pthread_mutex_init(&self->lock, NULL);
    tandem_cond_init(&self->changed);
    for (size_t i = 0; i < LANES; i++) {
        pthread_mutex_init(&self->lanes[i].lock, NULL);
        self->lanes[i].size = sizeof self->header;
    }
    self->asked = self->done = self->dropped = 0;
    self->started = self->writing = self->has_warned = false;
}

/* One HMAC gives L1's seed, the key that disguises names, and the family. None tells of another. */
static tandem_status derive_keys(tandem_tape *self, const tandem_config *config, uint64_t *seed) {
    uint64_t words[SHA256_DIGEST_LENGTH / sizeof(uint64_t)];
    if (!HMAC(EVP_sha256(), config->capture_secret, (int)strlen(config->capture_secret),
              (const unsigned char *)config->name, strlen(config->name), (unsigned char *)words,
              NULL))
        return tandem_fail(TANDEM_SYSTEM, "OpenSSL could not hash capture_secret");
    *seed = le64toh(words[0]);
    self->key[0] = le64toh(words[1]);
    self->key[1] = le64toh(words[2]);
    self->header.family = le64toh(words[3]);
    return TANDEM_OK;
}

/* O_NONBLOCK is for the opening alone: a pipe that nobody reads is an error, not a wait. */
static tandem_status open_file(tandem_tape *self, const char *path) {
    self->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    if (self->fd >= 0 && fcntl(self->fd, F_SETFL, O_APPEND) == 0) return TANDEM_OK;
    return tandem_fail_system(TANDEM_SYSTEM, errno, "opening capture_path");
}

static tandem_status prepare(tandem_tape *self, const tandem_config *config, tandem_tap *tap) {
    self->max_bytes = (uint64_t)config->capture_max_bytes;
    self->header = (tandem_capture_header){.ttl_ms = (uint64_t)config->ttl_ms,
                                           .local_ttl_ms = (uint64_t)config->local_ttl_ms,
                                           .local_max_bytes = (uint64_t)config->local_max_bytes,
                                           .one_in = (uint32_t)config->capture_one_in,
                                           .has_redis = config->redis_url != NULL};
    *tap = (tandem_tap){take, self, UINT64_MAX / self->header.one_in, 0};
    self->memory = malloc((size_t)LANES * 2 * BUFFER_SIZE);
    if (!self->memory) return tandem_no_memory();
    for (size_t i = 0; i < (size_t)LANES * 2; i++)
        self->lanes[i / 2].buffers[i % 2] = self->memory + i * BUFFER_SIZE;

    tandem_random random = {0};
    tandem_status status = tandem_random_seed(&random);
    self->header.instance = tandem_random_next(&random);
    if (status == TANDEM_OK) status = derive_keys(self, config, &tap->seed);
    return status == TANDEM_OK ? open_file(self, config->capture_path) : status;
}

tandem_status tandem_tape_open(const tandem_config *config, tandem_engine *engine,
                               tandem_settings *settings, tandem_tape **tape) {
    if (!config->capture_path) return TANDEM_OK;
    tandem_tape *self = tandem_calloc_lines(sizeof *self);
    if (!self) return tandem_no_memory();
    self->engine = engine;
    self->fd = -1;
    reset(self);
    tandem_status status = prepare(self, config, &settings->tap);
    if (status == TANDEM_OK)
        *tape = self;
    else
        destroy(self);
    return status;
}

void tandem_tape_close(tandem_tape *self) {
    if (!self) return;
    pthread_mutex_lock(&self->lock);
    pthread_t thread = self->thread;
    bool is_stuck = self->abandoned = self->writing;
    self->closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (is_stuck) {
        pthread_detach(thread);
        return;
    }
    if (self->started) pthread_join(thread, NULL);
    destroy(self);
}

/* Nothing need be held still across the fork, since the child keeps nothing that changes. */
void tandem_tape_at_fork(tandem_tape *self, tandem_fork_phase phase) {
    if (!self || phase != TANDEM_FORK_CHILD) return;
    reset(self);
    self->header.instance = tandem_random_next(&self->engine->random);
    self->inherited_reads = count_reads(self);
}
