#include "feeds/capture/postgres/gate.h"

#include "base/clock.h"
#include "base/error.h"

#include <stdlib.h>

enum {
    PATIENCE_MS = 1000,    /* more than a healthy standby takes, wherever it is */
    LATER_PATIENCE_MS = 5, /* once one is hidden, every synchronous commit will be */
    QUICK_TRIES = 4,       /* without a standby the gap is some microseconds */
    LONGEST_PAUSE_MS = 20,
    SNAPSHOT_LIFE_MS = 60000 /* far less than 2^31 transactions take */
};

static tandem_status take_snapshot(tandem_pg_gate *self) {
    tandem_pg_server *server = self->slot->server;
    tandem_status status = tandem_pg_ask(server, server->db, "SELECT pg_current_snapshot()");
    if (status != TANDEM_OK) return status;
    self->snapshot_ms = tandem_now_ms();
    return tandem_pg_snapshot_parse(&self->snapshot, tandem_pg_text(&server->rows, 0, 0));
}

/* Earlier transactions go out meanwhile. */
static tandem_status rest(tandem_pg_gate *self, uint64_t waited_ms) {
    tandem_status status = tandem_courier_flush(self->stream->courier);
    if (status != TANDEM_OK) return status;
    tandem_worker_wait(self->stream->worker, -1, tandem_min(1 + waited_ms / 8, LONGEST_PAUSE_MS));
    if (self->stream->worker->is_stopping) return tandem_fail(TANDEM_CANCELLED, "told to stop");
    return tandem_pg_slot_beat(self->slot, false);
}

static tandem_status pass_over(tandem_pg_gate *self, uint32_t xid) {
    if (!self->hidden.count)
        tandem_worker_log(self->stream->worker, TANDEM_LOG_WARNING,
                          "transaction %u has committed, and readers cannot see it yet: is a "
                          "synchronous standby down? It will be invalidated when they can",
                          xid);
    return tandem_pg_xids_add(&self->hidden, xid);
}

tandem_status tandem_pg_gate_pass(tandem_pg_gate *self, uint32_t xid, bool *is_visible) {
    uint64_t began_ms = tandem_now_ms();
    uint64_t patience_ms = self->hidden.count ? LATER_PATIENCE_MS : PATIENCE_MS;
    if (began_ms - self->snapshot_ms > SNAPSHOT_LIFE_MS) self->snapshot.is_taken = false;
    for (int tries = 0; !(*is_visible = tandem_pg_snapshot_sees(&self->snapshot, xid)); tries++) {
        tandem_status status = TANDEM_OK;
        if (tries >= QUICK_TRIES) {
            if (self->snapshot_ms - began_ms >= patience_ms) return pass_over(self, xid);
            status = rest(self, self->snapshot_ms - began_ms);
        }
        if (status == TANDEM_OK) status = take_snapshot(self);
        if (status != TANDEM_OK) return status;
    }
    return TANDEM_OK;
}

uint64_t tandem_pg_gate_due_ms(const tandem_pg_gate *self) {
    return self->hidden.count ? self->recheck_ms : TANDEM_NEVER;
}

tandem_status tandem_pg_gate_recheck(tandem_pg_gate *self, bool *has_appeared) {
    *has_appeared = false;
    self->recheck_ms = tandem_now_ms() + LONGEST_PAUSE_MS;
    tandem_status status = take_snapshot(self);
    if (status != TANDEM_OK) return status;
    for (size_t i = 0; i < self->hidden.count; i++)
        *has_appeared |= tandem_pg_snapshot_sees(&self->snapshot, self->hidden.all[i]);
    if (*has_appeared) self->hidden.count = 0;
    return TANDEM_OK;
}

void tandem_pg_gate_clear(tandem_pg_gate *self) {
    free(self->snapshot.running.all);
    free(self->hidden.all);
    *self = (tandem_pg_gate){.stream = self->stream, .slot = self->slot};
}
