#include "feeds/capture/postgres/snapshot.h"

#include "base/error.h"

#include <stdlib.h>

tandem_status tandem_pg_xids_add(tandem_pg_xids *xids, uint32_t xid) {
    uint32_t *all = tandem_array_grow(xids->all, xids->count, &xids->capacity, sizeof *all);
    if (!all) return tandem_no_memory();
    xids->all = all;
    all[xids->count++] = xid;
    return TANDEM_OK;
}

static tandem_status unreadable(void) {
    return tandem_fail(TANDEM_UNAVAILABLE, "PostgreSQL gave a snapshot that cannot be read");
}

/* It is "XMIN:XMAX:XID,XID...", where each number has the epoch in its high half. */
tandem_status tandem_pg_snapshot_parse(tandem_pg_snapshot *snapshot, const char *text) {
    snapshot->is_taken = false;
    snapshot->running.count = 0;
    char *at = strchr(text, ':');
    if (!at) return unreadable();
    snapshot->first_unfinished = (uint32_t)strtoull(at + 1, &at, 10);
    if (*at != ':') return unreadable();
    while (*at && at[1]) {
        tandem_status status =
            tandem_pg_xids_add(&snapshot->running, (uint32_t)strtoull(at + 1, &at, 10));
        if (status != TANDEM_OK) return status;
        if (*at && *at != ',') return unreadable();
    }
    snapshot->is_taken = true;
    return TANDEM_OK;
}

/* A slot keeps the server from getting 2^31 transactions ahead of any that it has yet to send. */
bool tandem_pg_snapshot_sees(const tandem_pg_snapshot *snapshot, uint32_t xid) {
    if (!snapshot->is_taken || xid - snapshot->first_unfinished <= INT32_MAX) return false;
    for (size_t i = 0; i < snapshot->running.count; i++)
        if (snapshot->running.all[i] == xid) return false;
    return true;
}
