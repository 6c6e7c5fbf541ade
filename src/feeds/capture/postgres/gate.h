/* Lets a transaction through only once readers can see it. PostgreSQL sends one as soon as it is
 * flushed, and shows it to readers after that: under synchronous replication, maybe long after.
 *
 * One that stays hidden is passed over, so that it does not hold up those behind it. Then the
 * position must stay where it is, and the stream be read again from there when it appears. */
#ifndef TANDEM_FEEDS_CAPTURE_POSTGRES_GATE_H
#define TANDEM_FEEDS_CAPTURE_POSTGRES_GATE_H

#include "feeds/capture/postgres/slot.h"
#include "feeds/capture/postgres/snapshot.h"
#include "feeds/core/stream.h"

typedef struct tandem_pg_gate {
    tandem_stream *stream;
    tandem_pg_slot *slot;
    tandem_pg_snapshot snapshot;
    uint64_t snapshot_ms, recheck_ms;
    tandem_pg_xids hidden; /* those that were passed over */
} tandem_pg_gate;

/* Waits a little for `xid` to be visible, and otherwise adds it to `hidden`. */
tandem_status tandem_pg_gate_pass(tandem_pg_gate *gate, uint32_t xid, bool *is_visible);

/* When to call the next function; TANDEM_NEVER if none is hidden. */
uint64_t tandem_pg_gate_due_ms(const tandem_pg_gate *gate);

/* Tells whether one of `hidden` has appeared, and if so forgets them all. */
tandem_status tandem_pg_gate_recheck(tandem_pg_gate *gate, bool *has_appeared);

void tandem_pg_gate_clear(tandem_pg_gate *gate);

#endif
