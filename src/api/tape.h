/* Writes a cache's captured traffic to its file.
 *
 * Invariant: a caller only copies its event into memory, and drops it if there is no room. One
 * thread does all the I/O, with no lock held. It appends each block with a single write, so any
 * number of processes can share a file.
 * Locks: a lane's guards its buffers; the tape's guards the state of its thread. Neither is
 * taken under the other. */
#ifndef TANDEM_API_TAPE_H
#define TANDEM_API_TAPE_H

#include "engine/engine.h"

typedef struct tandem_tape tandem_tape;

/* Opens the file, and sets `settings->tap`. `*tape` stays NULL if `config` asks for no capture,
 * and the functions below accept that. `engine` is first used by tandem_tape_start(). */
tandem_status tandem_tape_open(const tandem_config *config, tandem_engine *engine,
                               tandem_settings *settings, tandem_tape **tape);
tandem_status tandem_tape_start(tandem_tape *tape);

/* Waits, until the deadline at most, for all that has been captured to be written or dropped. */
void tandem_tape_flush(tandem_tape *tape, uint64_t deadline_ms);

/* Flush first. A thread that is stuck in a write is left to free the tape by itself. */
void tandem_tape_close(tandem_tape *tape);

/* A child is a new instance. It leaves its parent's events to its parent. */
void tandem_tape_at_fork(tandem_tape *tape, tandem_fork_phase phase);

#endif
