/* A replication slot, and the connection that reads it.
 *
 * Invariant: the server never counts the capture as a synchronous standby. If it did, commits would
 * wait for the capture while the capture waited to see them, or would pass for replicated with no
 * copy anywhere. A standby counts only while it reports a flush position, so the capture withdraws
 * each at once, and reports none where synchronous_standby_names matches it. */
#ifndef TANDEM_FEEDS_CAPTURE_POSTGRES_SLOT_H
#define TANDEM_FEEDS_CAPTURE_POSTGRES_SLOT_H

#include "feeds/capture/postgres/server.h"

typedef struct tandem_pg_slot {
    tandem_pg_server *server;
    tandem_db *sender;
    bool is_streaming;
    bool has_stood_by; /* for longer than a capture takes to go */
    uint64_t saved;    /* the slot's position */
    uint64_t received; /* the position in the last keepalive */
    bool is_spoiled;   /* the server cannot send what follows `saved`; kept across connections */
    char history[TANDEM_PG_NAME_SIZE]; /* the server's system id and timeline */

    uint64_t beat_ms;  /* when the next beat is due */
    uint64_t asked_ms; /* when it first asked for a reply that has not come; or 0 */
    unsigned silences; /* connections in a row that were given up with the slot where it was */
} tandem_pg_slot;

/* Connects, and waits until no other capture has the slot: for good, or else briefly. It is this
 * one's until tandem_pg_slot_close(), which must also follow a failure. */
tandem_status tandem_pg_slot_claim(tandem_pg_slot *slot, bool is_standby);
void tandem_pg_slot_close(tandem_pg_slot *slot);

/* Sets `history` and `saved`, and `is_spoiled` if the slot is missing or lost. */
tandem_status tandem_pg_slot_inspect(tandem_pg_slot *slot);

/* What to do each second, while the server keeps a statement waiting. */
typedef struct tandem_pg_meanwhile {
    const char *complaint;               /* is logged the first time */
    tandem_status (*run)(void *context); /* may be NULL */
    void *context;
} tandem_pg_meanwhile;

/* Replaces the slot, if there is one, with one that starts when the open transactions have ended.
 */
tandem_status tandem_pg_slot_renew(tandem_pg_slot *slot, const tandem_pg_meanwhile *meanwhile);

/* Saves a position before tandem_pg_slot_start(). */
tandem_status tandem_pg_slot_advance(tandem_pg_slot *slot, uint64_t position);

/* Asks for the transactions that commit from `position` on. */
tandem_status tandem_pg_slot_start(tandem_pg_slot *slot, uint64_t position);

/* Gives a message for PQfreemem(), or none if none arrives in time. */
tandem_status tandem_pg_slot_receive(tandem_pg_slot *slot, uint64_t timeout_ms,
                                     tandem_bytes *message);

/* Saves a position after tandem_pg_slot_start(), unless the invariant forbids it. */
tandem_status tandem_pg_slot_confirm(tandem_pg_slot *slot, uint64_t position);

/* Shows the server that the capture is alive, when that is due or `is_urgent`. */
tandem_status tandem_pg_slot_beat(tandem_pg_slot *slot, bool is_urgent);

/* Drops the slot, if there is one. Until it disconnects, no capture can claim it. */
tandem_status tandem_pg_slot_drop(tandem_pg_server *server);

#endif
