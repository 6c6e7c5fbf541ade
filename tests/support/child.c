#include "support/child.h"

#include "support/require.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t child_fork(void) {
    fflush(NULL); /* or a child that calls exit() prints the parent's pending output again */
    pid_t parent = getpid(), child = fork();
    REQUIRE(child >= 0);
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
    return child;
}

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
