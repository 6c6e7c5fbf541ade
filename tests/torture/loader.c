/* What a load gives. See actor.h. */
#include "torture/actor.h"

event *actor_query(actor *self, const event *read) {
    event *load = actor_begin(self, EVENT_LOAD, read->name, read->groups);
    load->cause = id_of(self->past, read);
    load->version = self->shared->versions[read->name];
    /* As from a lagging replica. */
    if (load->version > 1 && !read->version && chance(&self->random, 10)) load->version--;
    if (read->flags & (READ_STORES_NOTHING | READ_BYPASSES)) load->flags = LOAD_PRIVATE;
    actor_take_time(self, LOADER_WANTED);
    return load;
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
        actor_read(self, draw_key(&self->random, shape), 0, is_reserved ? handle : NULL);
    load->source = id_of(self->past, inner);
    return inner->status == TANDEM_OK || inner->status == TANDEM_NOT_FOUND;
}

/* "Not found" carries no number, so its load depends on nothing that a judge would have to guess.
 * Nor does a cancelled read's load fail, since no event would show when that reached its waiters.
 */
tandem_status actor_produce(actor *self, tandem_load *handle, event *load) {
    if (load->version) tandem_load_set_version(handle, load->version);
    if (chance(&self->random, 3)) return TANDEM_NOT_FOUND;
    if (chance(&self->random, 1)) {
        load->flags = LOAD_PRIVATE;
        tandem_load_decline(handle);
    }
    if (shape_of(load->name) == SHAPE_LATE_TAGGED) add_late_tags(self, handle, load);
    bool fails =
        chance(&self->random, 1) && !(self->past->events[load->cause].flags & READ_CANCELLED);
    if (shape_of(load->name) >= SHAPE_DERIVED) fails |= !read_inner(self, handle, load);
    return fails ? tandem_load_fail(handle, "the database failed")
                 : tandem_load_set_value(handle, actor_value(self, load));
}

tandem_status actor_load(actor *self, tandem_load *handle, const event *read) {
    event *load = actor_query(self, read);
    tandem_status status = actor_produce(self, handle, load);
    history_end(load, status);
    return status;
}
