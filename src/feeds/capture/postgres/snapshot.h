/* Which transactions readers could see at one moment. What they saw then they see from then on, so
 * one snapshot vouches for a whole backlog. No I/O. */
#ifndef TANDEM_FEEDS_CAPTURE_POSTGRES_SNAPSHOT_H
#define TANDEM_FEEDS_CAPTURE_POSTGRES_SNAPSHOT_H

#include "base/bytes.h"

/* Transactions' ids as the log has them: the low 32 bits, which wrap around. */
typedef struct tandem_pg_xids {
    uint32_t *all;
    size_t count, capacity;
} tandem_pg_xids;

tandem_status tandem_pg_xids_add(tandem_pg_xids *xids, uint32_t xid);

/* Zeroed, it sees nothing. Clear `is_taken` before the server can start 2^31 more transactions. */
typedef struct tandem_pg_snapshot {
    bool is_taken;
    uint32_t first_unfinished; /* this one and all later ones were running, or had not begun */
    tandem_pg_xids running;    /* the earlier ones that were */
} tandem_pg_snapshot;

/* `text` is pg_current_snapshot()'s. */
tandem_status tandem_pg_snapshot_parse(tandem_pg_snapshot *snapshot, const char *text);

/* For a committed top-level transaction, which is what the log names. */
bool tandem_pg_snapshot_sees(const tandem_pg_snapshot *snapshot, uint32_t xid);

#endif
