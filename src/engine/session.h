/* A session: one unbroken subscription to one primary. While it is confirmed, L1 may answer.
 *
 * FLUSHALL announces nothing, so the heartbeat also watches the root stamp. Every entry that is
 * trusted for longer than max_staleness was read under the one root token that is known here, and
 * L1 is cleared when the heartbeat finds another. A clear makes the token unknown, and the first
 * reader or heartbeat to come after it tells the new one.
 * Threads: the first four functions belong to the subscription's thread. */
#ifndef TANDEM_ENGINE_SESSION_H
#define TANDEM_ENGINE_SESSION_H

#include "engine/engine.h"

/* Call once Redis has confirmed the subscription, made in this generation of the servers. */
void tandem_session_begin(tandem_engine *engine, uint64_t generation);
void tandem_session_end(tandem_engine *engine);

/* Applies a message from the channel. */
void tandem_session_hear(tandem_engine *engine, tandem_bytes message);

/* Call on the reply to a heartbeat that began at `sent_ms`, after all that came before it. */
void tandem_session_confirm(tandem_engine *engine, uint64_t sent_ms);

/* Whether what was read since `start`, in `generation` and under `root`, is `trusted`. */
bool tandem_session_trusts(tandem_engine *engine, const tandem_start *start, uint64_t generation,
                           const tandem_token *root);

void tandem_session_forget_root(tandem_engine *engine);

/* The heartbeat's look at the root stamp. */
typedef struct tandem_watch {
    tandem_op op;
    tandem_engine *engine;
    tandem_stamps root;
    tandem_start start;
    bool answered; /* once it has ended */
} tandem_watch;

void tandem_watch_init(tandem_watch *watch, tandem_engine *engine);
void tandem_watch_free(tandem_watch *watch);

#endif
