/* The demo's child processes and its temporary directory. */
#ifndef DEMO_PROCESSES_H
#define DEMO_PROCESSES_H

/** Makes a directory under TMPDIR and returns its path. die() removes it too. */
const char *processes_begin(void);

/** Runs `work` in a process for each reader and the writer, and waits. Dies if one fails. */
void processes_run(void (*work)(void *context, unsigned index), void *context);

/** Stops any child that is left, and removes the directory. */
void processes_end(void);

#endif
