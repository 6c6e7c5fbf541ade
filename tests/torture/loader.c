/* What a load gives. See actor.h. */
#include "torture/actor.h"

#include "support/require.h"

event *actor_query(actor *self, const event *read, unsigned flags) {
    if (read->flags & (READ_STORES_NOTHING | READ_BYPASSES)) flags |= LOAD_PRIVATE;
    if (read->flags & READ_NESTED) flags |= LOAD_SHARES_TURN;
    event *load = actor_begin(self, EVENT_LOAD, read->name, read->groups);
    load->flags = (uint16_t)flags;
    atomic_signal_fence(memory_order_seq_cst); /* if a kill leaves a cause, it leaves the flags */
    load->cause = id_of(self->past, read);
    load->version = self->shared->versions[read->name];
    /* As from a lagging replica. */
    if (load->version > 1 && !read->version && chance(&self->random, 10)) load->version--;
    actor_take_time(self, LOADER_WANTED);
    return load;
}

/* Each load is offered a replica with a lag of its own, and takes it if the cache says that it may.
 * The judge then dates the value that much earlier. */
static void choose_database(actor *self, tandem_load *handle, event *load) {
    if (self->worker != WORKER_WITH_REPLICAS) return;
    uint16_t lag_ms = (uint16_t)(1 + draw(&self->random, (size_t)self->past->replica_lag_ms));
    const tandem_bytes *positions;
    size_t count;
    if (tandem_load_route(handle, &positions, &count) == TANDEM_USE_PRIMARY) return;
    for (size_t i = 0; i < count; i++) {
        int64_t committed_ns;
        REQUIRE(positions[i].size == sizeof committed_ns);
        memcpy(&committed_ns, positions[i].data, sizeof committed_ns);
        if (committed_ns > load->began_ns - lag_ms * MILLISECOND) return;
    }
    load->lag_ms = lag_ms;
}

static void add_late_tags(actor *self, tandem_load *handle, event *load) {
    for (unsigned left = 1 + draw(&self->random, 2); left; left--) {
        unsigned tag = draw_tag(&self->random);
        load->groups |= group_of(tag);
        tandem_load_add_tag(handle, bytes_of(tag));
    }
}

/* False if that read failed. A reserved load has no loader on this thread to stand for it. */
static bool read_inner(actor *self, tandem_load *handle, event *load) {
    key_shape shape =
        shape_of(load->name) == SHAPE_DERIVED ? draw(&self->random, SHAPE_DERIVED) : SHAPE_DERIVED;
    bool is_reserved = self->past->events[load->cause].flags & READ_RESERVES;
    const event *inner =
        actor_read(self, draw_key(&self->random, shape), READ_NESTED, is_reserved ? handle : NULL);
    load->source = id_of(self->past, inner);
    return inner->status == TANDEM_OK || inner->status == TANDEM_NOT_FOUND;
}

/* "Not found" carries no number, so its load depends on nothing that a judge would have to guess.
 * Nor does a cancelled read's load fail, since no event would show when that reached its waiters.
 */
tandem_status actor_produce(actor *self, tandem_load *handle, event *load) {
    if (load->version) tandem_load_set_version(handle, load->version);
    if (is_brief(load->name)) tandem_load_set_ttl(handle, 100);
    if (chance(&self->random, 3)) return TANDEM_NOT_FOUND;
    if (chance(&self->random, 1)) {
        load->flags |= LOAD_PRIVATE;
        tandem_load_decline(handle);
    }
    bool has_late_tags = shape_of(load->name) == SHAPE_LATE_TAGGED;
    if (has_late_tags && self->worker == WORKER_WITH_REPLICAS && chance(&self->random, 30)) {
        load->flags |= LOAD_ROUTED_EARLY;
        choose_database(self, handle, load);
    }
    if (has_late_tags) add_late_tags(self, handle, load);
    if (!(load->flags & LOAD_ROUTED_EARLY)) choose_database(self, handle, load);
    bool fails =
        chance(&self->random, 1) && !(self->past->events[load->cause].flags & READ_CANCELLED);
    if (shape_of(load->name) >= SHAPE_DERIVED) fails |= !read_inner(self, handle, load);
    return fails ? tandem_load_fail(handle, "the database failed")
                 : tandem_load_set_value(handle, actor_value(self, load));
}

tandem_status actor_load(actor *self, tandem_load *handle, const event *read) {
    event *load = actor_query(self, read, 0);
    tandem_status status = actor_produce(self, handle, load);
    history_end(load, status);
    return status;
}
