/* The per-thread message. Of a process's libraries, only libtandem holds it. */
#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* The text is on the heap: all of the library's thread-local data has to fit in the little static
 * TLS that glibc shares among the libraries that a program loads with dlopen(). */
static _Thread_local const char *last_error = "";
static pthread_key_t text_key;
static bool has_text_key;

static void free_text(void *text) {
    last_error = "";
    free(text);
}

static void create_text_key(void) { has_text_key = pthread_key_create(&text_key, free_text) == 0; }

/* The calling thread's, or NULL if memory ran out. */
static char *text_buffer(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_text_key);
    if (!has_text_key) return NULL;
    char *text = pthread_getspecific(text_key);
    if (text) return text;
    text = malloc(TANDEM_MESSAGE_SIZE);
    if (text && pthread_setspecific(text_key, text) == 0) return text;
    free(text);
    return NULL;
}

const char *tandem_last_error(void) { return last_error; }

void tandem_set_last_error(const char *message) {
    size_t size = message ? strnlen(message, TANDEM_MESSAGE_SIZE - 1) : 0;
    last_error = "";
    if (!size) return;
    int error_number = errno;
    char *text = text_buffer();
    if (text) {
        memmove(text, message, size);
        text[size] = '\0';
    }
    last_error = text ? text : "out of memory";
    errno = error_number;
}

const char *tandem_status_text(tandem_status status) {
#define STATUS_TEXT(name, text) text,
    static const char *const texts[] = {TANDEM_STATUSES(STATUS_TEXT)};
    return (size_t)status < TANDEM_COUNT(texts) ? texts[status] : "unknown status";
}
