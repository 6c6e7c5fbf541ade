#include "torture/actor.h"

#include "support/wait.h"

event *actor_begin(actor *self, event_kind kind, unsigned name, group_set groups) {
    return history_begin(self->past, (event){.kind = (uint8_t)kind,
                                             .name = (uint16_t)name,
                                             .groups = groups,
                                             .instance = self->instance,
                                             .operation = self->operation});
}

event *actor_begin_read(actor *self, unsigned key, unsigned flags) {
    group_set groups = groups_of(key);
    if (shape_of(key) == SHAPE_TAGGED && chance(&self->random, 2))
        groups |= group_of(draw_tag(&self->random));
    event *read = actor_begin(self, EVENT_READ, key, groups);
    read->flags = (uint16_t)(self->worker == WORKER_THAT_SHIELDS ? flags | READ_SHIELDED : flags);
    if (flags & READ_MIN_VERSION) read->version = self->shared->versions[key];
    return read;
}

tandem_options *options_for(const event *call, call_options *room) {
    *room = (call_options){.options = TANDEM_OPTIONS_INIT};
    tandem_options *options = &room->options;
    options->info = room->info;
    options->tags = room->tags;
    for (group_set tags = call->groups & (group_of(FIRST_NAMESPACE) - 1); tags;)
        room->tags[options->tag_count++] = bytes_of(take_group(&tags));
    options->fresh = call->flags & READ_FRESH;
    options->skip_local = call->flags & READ_SKIPS_L1;
    options->no_store = call->flags & READ_STORES_NOTHING;
    options->bypass = call->flags & READ_BYPASSES;
    if (call->flags & READ_SHORT_LIVED) options->ttl_ms = 30;
    if (call->flags & READ_TAKES_EXPIRED) options->stale_ttl_ms = 5000;
    if (call->kind == EVENT_READ) {
        options->min_version = call->version;
    } else {
        options->version = call->version;
        options->has_version = call->version != 0;
        options->position = position_of_commit(call);
        if (call->flags & WRITE_REPEATS) options->repeat_after_ms = REPEAT_AFTER_MS;
    }
    return options;
}

void actor_take_time(actor *self, trap_state wanted) {
    _Atomic trap_state *trap = &self->shared->posts[self->worker].trap;
    if (atomic_compare_exchange_strong(trap, &wanted, TRAP_SPRUNG))
        while (*trap == TRAP_SPRUNG) sleep_ms(1);
    if (chance(&self->random, 10))
        sleep_ms(draw(&self->random, chance(&self->random, 10) ? 30 : 3));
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

void actor_end_read(actor *self, event *read, tandem_status status, tandem_bytes value,
                    tandem_source tier) {
    event_id id;
    if (status == TANDEM_OK && value.size >= sizeof id) {
        memcpy(&id, value.data, sizeof id);
        tandem_bytes whole = write_value(self, id);
        if (whole.size == value.size && !memcmp(whole.data, value.data, value.size))
            read->source = id;
    }
    read->tier = (uint8_t)tier;
    history_end(read, status);
}
