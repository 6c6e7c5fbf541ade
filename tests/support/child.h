/* Processes that a test starts, and that cannot outlive it. */
#ifndef TANDEM_TESTS_CHILD_H
#define TANDEM_TESTS_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

/* fork(), except that the child is killed when the calling thread ends. */
pid_t child_fork(void);

/* Whether the child has ended. If so it is reaped, and `*status` is its exit status or, as in a
 * shell, 128 plus the signal that ended it. */
bool child_ended(pid_t child, int *status);

/* Each returns once it has taken effect. child_kill() also reaps. */
void child_kill(pid_t child);
void child_freeze(pid_t child);
void child_thaw(pid_t child);

/* Zeroed memory that later children share with their parent. */
void *shared_allocate(size_t size);
void shared_free(void *memory, size_t size);

#endif
