/* The truth from a command that is run for each key. No shell sees the key. */
#include "base/clock.h"
#include "feeds/truth/truth.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITHIN_VARIABLE "TANDEM_WITHIN_"

enum { READ_SIZE = 65536, LONGEST_NAP_US = 10000 };

typedef struct command_truth {
    tandem_truth base;
    const char *const *words;
} command_truth;

/* ---- Its arguments and environment ---- */

/* A list of strings that it owns, which ends with NULL. */
typedef struct strings {
    char **items;
    size_t count, capacity;
    tandem_status status;
} strings;

static void add_string(strings *list, const char *start, tandem_bytes rest) {
    if (list->status != TANDEM_OK) return;
    if (memchr(rest.data, '\0', rest.size)) {
        list->status = tandem_fail(TANDEM_INVALID, "a NUL cannot be in an argument or a variable");
        return;
    }
    char **items = (char **)tandem_array_grow((void *)list->items, list->count + 1, &list->capacity,
                                              sizeof *items);
    if (items) list->items = items;
    if (items && asprintf(&items[list->count], "%s%.*s", start, (int)rest.size,
                          (const char *)rest.data) >= 0)
        items[++list->count] = NULL;
    else
        list->status = tandem_no_memory();
}

static void free_strings(strings *list) {
    for (size_t i = 0; i < list->count; i++) free(list->items[i]);
    free((void *)list->items);
}

static strings arguments_for(const command_truth *self, tandem_bytes key) {
    strings list = {0};
    for (const char *const *word = self->words; *word; word++)
        add_string(&list, "", strcmp(*word, "{}") ? tandem_str(*word) : key);
    return list;
}

static strings environment_for(const tandem_admin_name *key) {
    strings list = {0};
    for (char **variable = environ; variable && *variable; variable++)
        if (strncmp(*variable, WITHIN_VARIABLE, strlen(WITHIN_VARIABLE)) != 0)
            add_string(&list, *variable, tandem_str(""));
    for (size_t i = 0; i < key->depth; i++) {
        char start[sizeof WITHIN_VARIABLE + TANDEM_DECIMAL_SIZE + 1];
        (void)snprintf(start, sizeof start, WITHIN_VARIABLE "%zu=", i + 1);
        add_string(&list, start, key->within[i]);
    }
    return list;
}

/* ---- Running it ---- */

/* It leads a process group, so that a timeout ends its children too. */
static int spawn(char **arguments, char **environment, int input, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    if (!error) error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (!error) error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawnp(child, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* A key fits in a pipe, so it is written before there is a child to block on or to raise SIGPIPE.
 */
static tandem_status start(const command_truth *self, const tandem_admin_name *key, int output,
                           pid_t *child) {
    int input[2];
    if (pipe2(input, O_CLOEXEC)) return tandem_fail_system(TANDEM_SYSTEM, errno, "making a pipe");
    int error = write(input[1], key->text.data, key->text.size) < 0 ? errno : 0;
    close(input[1]);
    strings arguments = arguments_for(self, key->text), environment = environment_for(key);
    tandem_status status = arguments.status != TANDEM_OK ? arguments.status : environment.status;
    if (status == TANDEM_OK && !error && arguments.items)
        error = spawn(arguments.items, environment.items, input[0], output, child);
    close(input[0]);
    free_strings(&arguments);
    free_strings(&environment);
    return error ? tandem_fail_system(TANDEM_SYSTEM, error, self->words[0]) : status;
}

static tandem_status too_slow(const command_truth *self) {
    return tandem_fail(TANDEM_TIMEOUT, "the command took more than %" PRIu64 " ms",
                       self->base.timeout_ms);
}

static tandem_status stopped(void) {
    return tandem_fail(TANDEM_CANCELLED, "the command was stopped");
}

static tandem_status read_output(command_truth *self, int output, uint64_t deadline_ms) {
    tandem_builder *value = &self->base.value;
    for (uint64_t now_ms; (now_ms = tandem_now_ms()) < deadline_ms;) {
        struct pollfd watched[] = {{output, POLLIN, 0}, {self->base.stop_event, POLLIN, 0}};
        if (poll(watched, 2, tandem_poll_timeout(deadline_ms, now_ms)) < 1) continue;
        if (watched[1].revents) return stopped();
        char chunk[READ_SIZE];
        ssize_t size = read(output, chunk, sizeof chunk);
        if (!size) return TANDEM_OK;
        if (size < 0)
            return tandem_fail_system(TANDEM_SYSTEM, errno, "reading the command's output");
        tandem_builder_add(value, (tandem_bytes){chunk, (size_t)size});
        if (value->buffer.size > TANDEM_MAX_VALUE_SIZE + 1)
            return tandem_fail(TANDEM_LIMIT, "the command printed more than a value's 64 MiB");
    }
    return too_slow(self);
}

/* It has closed its output, so it has most likely ended. */
static tandem_status await_end(const command_truth *self, pid_t child, uint64_t deadline_ms,
                               int *ending) {
    for (uint64_t nap_us = 50; tandem_now_ms() < deadline_ms; nap_us *= 2) {
        pid_t ended = waitpid(child, ending, WNOHANG);
        if (ended > 0) return TANDEM_OK;
        if (ended < 0) return tandem_fail_system(TANDEM_SYSTEM, errno, "waiting for the command");
        nap_us = tandem_min(nap_us, LONGEST_NAP_US);
        struct timespec nap = {.tv_nsec = (long)nap_us * 1000};
        if (ppoll(&(struct pollfd){self->base.stop_event, POLLIN, 0}, 1, &nap, NULL) > 0)
            return stopped();
    }
    return too_slow(self);
}

static tandem_status status_of(int ending) {
    if (WIFSIGNALED(ending))
        return tandem_fail(TANDEM_LOAD_FAILED, "the command died of signal %d", WTERMSIG(ending));
    int code = WEXITSTATUS(ending);
    if (code == TANDEM_EXIT_NOT_FOUND) return TANDEM_NOT_FOUND;
    if (code == TANDEM_EXIT_SKIP) return TANDEM_MISS;
    return code ? tandem_fail(TANDEM_LOAD_FAILED, "the command exited with %d", code) : TANDEM_OK;
}

static tandem_status finish(command_truth *self, pid_t child, int output) {
    uint64_t deadline_ms = tandem_now_ms() + self->base.timeout_ms;
    int ending = 0;
    tandem_status status = read_output(self, output, deadline_ms);
    if (status == TANDEM_OK) status = await_end(self, child, deadline_ms, &ending);
    if (status == TANDEM_OK) return status_of(ending);
    /* Only while it is an unreaped child is its number surely its own. */
    if (!waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT))
        kill(-child, SIGKILL);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return status;
}

static tandem_status run(tandem_truth *truth, const tandem_cached *cached) {
    command_truth *self = TANDEM_OWNER(truth, command_truth, base);
    int output[2];
    if (pipe2(output, O_CLOEXEC)) return tandem_fail_system(TANDEM_SYSTEM, errno, "making a pipe");
    pid_t child = 0;
    tandem_status status = start(self, &cached->key, output[1], &child);
    close(output[1]);
    if (status == TANDEM_OK) status = finish(self, child, output[0]);
    close(output[0]);

    /* Most commands end their output with a newline. */
    tandem_buffer *value = &truth->value.buffer;
    if (value->size && value->data[value->size - 1] == '\n' &&
        !tandem_bytes_equal(tandem_builder_bytes(&truth->value), cached->value))
        value->size--;
    return status;
}

tandem_status tandem_truth_open_command(const char *const *words, int64_t timeout_ms,
                                        tandem_truth **truth) {
    if (!truth) return tandem_fail(TANDEM_INVALID, "truth is NULL");
    *truth = NULL;
    if (!words || !*words || !strcmp(*words, "{}"))
        return tandem_fail(TANDEM_INVALID, "the command must start with a program's name");
    tandem_status status = tandem_truth_create(sizeof(command_truth), timeout_ms, truth);
    if (status != TANDEM_OK) return status;
    (*truth)->read = run;
    TANDEM_OWNER(*truth, command_truth, base)->words = words;
    return TANDEM_OK;
}
