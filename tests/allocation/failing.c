#include "failing.h"

#include <errno.h>
#include <hiredis/hiredis.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

_Thread_local bool is_spared;

static atomic_bool is_on, lasts, failed;
static atomic_long successes_left;

void failing_start(long successes, bool for_good) {
    successes_left = successes;
    lasts = for_good;
    failed = false;
    is_on = true;
}

void failing_stop(void) { is_on = false; }

bool has_failed(void) { return failed; }

static bool fails(void) {
    if (!is_on || is_spared) return false;
    long left = successes_left--;
    if (left > 0 || (left < 0 && !lasts)) return false;
    failed = true;
    errno = ENOMEM;
    return true;
}

/* The linker's --wrap chooses these symbols. */
#define DECLARE(type, name, parameters)                                                            \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name)

#define WRAP(name, parameters, ...)                                                                \
    DECLARE(void *, name, parameters);                                                             \
    void *wrap_##name parameters { return fails() ? NULL : real_##name(__VA_ARGS__); }

WRAP(malloc, (size_t size), size)
WRAP(calloc, (size_t count, size_t size), count, size)
WRAP(realloc, (void *old, size_t size), old, size)
WRAP(reallocarray, (void *old, size_t count, size_t size), old, count, size)
WRAP(aligned_alloc, (size_t alignment, size_t size), alignment, size)
WRAP(strdup, (const char *text), text)
WRAP(strndup, (const char *text, size_t size), text, size)

typedef struct errand {
    void *(*run)(void *);
    void *argument;
} errand;

static void *run_spared(void *given) {
    errand own = *(errand *)given;
    free(given);
    is_spared = true;
    return own.run(own.argument);
}

DECLARE(int, pthread_create, (pthread_t *, const pthread_attr_t *, void *(*)(void *), void *));

int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                        void *argument) {
    if (fails()) return EAGAIN;
    if (!is_spared) return real_pthread_create(thread, attributes, run, argument);
    errand *given = real_malloc(sizeof *given);
    if (!given) return EAGAIN;
    *given = (errand){run, argument};
    return real_pthread_create(thread, attributes, run_spared, given);
}

void failing_init(void) {
#if HIREDIS_MAJOR >= 1
    hiredisSetAllocators(&(hiredisAllocFuncs){malloc, calloc, realloc, strdup, free});
#endif
}
