#include "torture/actor.h"

#include "support/wait.h"

event *actor_begin(actor *self, event_kind kind, unsigned name, group_set groups) {
    return history_begin(self->past, (event){.kind = (uint8_t)kind,
                                             .name = (uint16_t)name,
                                             .groups = groups,
                                             .instance = self->instance,
                                             .operation = self->operation});
}

/* ---- Values: an event's number, then padding that follows from it ---- */

static tandem_bytes write_value(actor *self, event_id id) {
    uint64_t random = id;
    size_t padding = draw(&random, chance(&random, 1) ? MAX_VALUE_BYTES - sizeof id : 500);
    memcpy(self->value, &id, sizeof id);
    memset(self->value + sizeof id, (int)draw(&random, 256), padding);
    return (tandem_bytes){self->value, sizeof id + padding};
}

tandem_bytes actor_value(actor *self, const event *maker) {
    return write_value(self, id_of(self->past, maker));
}

void actor_end_read(actor *self, event *read, tandem_status status, tandem_bytes value) {
    event_id id;
    if (status == TANDEM_OK && value.size >= sizeof id) {
        memcpy(&id, value.data, sizeof id);
        tandem_bytes whole = write_value(self, id);
        if (whole.size == value.size && !memcmp(whole.data, value.data, value.size))
            read->source = id;
    }
    history_end(read, status);
}

/* ---- Loads ---- */

event *actor_query(actor *self, const event *read) {
    event *load = actor_begin(self, EVENT_LOAD, read->name, read->groups);
    load->cause = id_of(self->past, read);
    _Atomic loader_trap *trap = &self->shared->posts[self->worker].trap;
    if (atomic_compare_exchange_strong(trap, &(loader_trap){LOADER_WANTED}, LOADER_CAUGHT))
        while (*trap == LOADER_CAUGHT) sleep_ms(1);
    if (chance(&self->random, 10))
        sleep_ms(draw(&self->random, chance(&self->random, 10) ? 30 : 3));
    return load;
}

static void add_late_tags(actor *self, tandem_load *handle, event *load) {
    for (unsigned left = 1 + draw(&self->random, 2); left; left--) {
        unsigned tag = draw_tag(&self->random);
        load->groups |= group_of(tag);
        tandem_load_add_tag(handle, tandem_str(name_text(tag)));
    }
}

/* "Not found" carries no number, so its load depends on nothing that a judge would have to guess.
 */
static tandem_status produce(actor *self, tandem_load *handle, event *load) {
    if (chance(&self->random, 3)) return TANDEM_NOT_FOUND;
    key_shape shape = shape_of(load->name);
    bool fails = chance(&self->random, 1);
    if (shape == SHAPE_LATE_TAGGED) add_late_tags(self, handle, load);
    if (shape >= SHAPE_DERIVED) {
        key_shape inner_shape =
            shape == SHAPE_DERIVED ? draw(&self->random, SHAPE_DERIVED) : SHAPE_DERIVED;
        const event *inner = actor_read(self, draw_key(&self->random, inner_shape), 0);
        load->source = id_of(self->past, inner);
        fails |= inner->status != TANDEM_OK && inner->status != TANDEM_NOT_FOUND;
    }
    return fails ? tandem_load_fail(handle, "the database failed")
                 : tandem_load_set_value(handle, actor_value(self, load));
}

typedef struct errand {
    actor *self;
    const event *read;
} errand;

static tandem_status run_loader(tandem_load *handle, void *context) {
    const errand *asked = context;
    event *load = actor_query(asked->self, asked->read);
    tandem_status status = produce(asked->self, handle, load);
    history_end(load, status);
    return status;
}

/* ---- Reads ---- */

tandem_options *options_for(const event *call, call_options *room) {
    tandem_options *options = &room->options;
    *options = (tandem_options)TANDEM_OPTIONS_INIT;
    options->tags = room->tags;
    for (group_set tags = call->groups & (group_of(FIRST_NAMESPACE) - 1); tags;)
        room->tags[options->tag_count++] = tandem_str(name_text(take_group(&tags)));
    options->fresh = call->flags & READ_FRESH;
    if (call->flags & READ_SHORT_LIVED) options->ttl_ms = 50;
    return options;
}

event *actor_read(actor *self, unsigned key, unsigned flags) {
    group_set groups = groups_of(key);
    if (shape_of(key) == SHAPE_TAGGED && chance(&self->random, 2))
        groups |= group_of(draw_tag(&self->random));
    if (chance(&self->random, 5)) flags |= READ_SHORT_LIVED;
    event *read = actor_begin(self, EVENT_READ, key, groups);
    read->flags = (uint16_t)flags;
    if (self->worker == WORKER_WITHOUT_L1) read->flags |= READ_FROM_REDIS;

    call_options room;
    const tandem_options *options = options_for(read, &room);
    tandem_bytes text = tandem_str(name_text(key));
    tandem_buffer value = {0};
    tandem_status status = flags & READ_NO_LOADER
                               ? tandem_get(view_for(self, key), text, options, &value)
                               : tandem_get_or_load(view_for(self, key), text, options, run_loader,
                                                    &(errand){self, read}, &value);
    actor_end_read(self, read, status, (tandem_bytes){value.data, value.size});
    tandem_buffer_free(&value);
    return read;
}
