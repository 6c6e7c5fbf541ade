#include "support/child.h"

#include "support/require.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t fork_once(void) {
    fflush(NULL); /* or a child that calls exit() prints the parent's pending output again */
    pid_t parent = getpid(), child = fork();
    REQUIRE(child >= 0);
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
    return child;
}

#ifdef __SANITIZE_ADDRESS__
/* How often the other threads have gone to sleep, or -1 unless they all are asleep. */
static long others_sleeps(void) {
    glob_t tasks;
    REQUIRE(glob("/proc/self/task/*/stat", 0, NULL, &tasks) == 0);
    size_t awake = 0;
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char state = 0;
        FILE *file = fopen(tasks.gl_pathv[i], "re");
        awake += !file || fscanf(file, "%*[^)]) %c", &state) != 1 || state != 'S';
        if (file) fclose(file);
    }
    globfree(&tasks);
    struct rusage all, own;
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &own);
    return awake == 1 ? all.ru_nvcsw - own.ru_nvcsw : -1;
}

/* Unlike glibc's, GCC 12's sanitized malloc() does not prepare for a fork: a child hangs if another
 * thread was inside it. So a child is let go only if they all slept throughout, or never do. */
pid_t child_fork(void) {
    for (int tries_left = 100;; tries_left--, usleep(1000)) {
        long sleeps = others_sleeps();
        if (sleeps < 0 && tries_left) continue;
        int go = eventfd(0, EFD_CLOEXEC);
        REQUIRE(go >= 0);
        pid_t child = fork_once();
        bool is_sound = !child || !tries_left || others_sleeps() == sleeps;
        if (is_sound)
            REQUIRE((child ? eventfd_write(go, 1) : eventfd_read(go, &(eventfd_t){0})) == 0);
        close(go);
        if (is_sound) return child;
        child_kill(child);
    }
}
#else
pid_t child_fork(void) { return fork_once(); }
#endif

bool child_ended(pid_t child, int *status) {
    int how;
    pid_t ended = waitpid(child, &how, WNOHANG);
    REQUIRE(ended >= 0);
    if (ended) *status = WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how);
    return ended != 0;
}

static void send_signal(pid_t child, int signal_number) {
    REQUIRE(child > 0); /* to kill(), 0 and below mean whole groups */
    REQUIRE(kill(child, signal_number) == 0);
}

static void signal_and_wait(pid_t child, int signal_number, int options) {
    send_signal(child, signal_number);
    REQUIRE(waitpid(child, NULL, options) == child);
}

void child_kill(pid_t child) { signal_and_wait(child, SIGKILL, 0); }

void child_freeze(pid_t child) { signal_and_wait(child, SIGSTOP, WUNTRACED); }

/* SIGCONT acts before kill() returns, and a wait could reap a child that then exits at once. */
void child_thaw(pid_t child) { send_signal(child, SIGCONT); }

void *shared_allocate(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

void shared_free(void *memory, size_t size) { REQUIRE(munmap(memory, size) == 0); }
