/* The blocking writes. See operations.h. */
#include "support/require.h"
#include "torture/operations.h"

/* 0 for a name that has no versions. */
static uint32_t commit(actor *self, unsigned name) {
    return name < KEY_COUNT && is_important(name) ? ++self->shared->versions[name] : 0;
}

static event *begin_invalidation(actor *self, unsigned name, uint32_t version) {
    event *call = actor_begin(self, EVENT_INVALIDATION, name, 0);
    call->version = version;
    return call;
}

static unsigned draw_name(uint64_t *random, unsigned first) {
    if (first == FIRST_TAG) return draw_tag(random);
    if (first == FIRST_NAMESPACE) return FIRST_NAMESPACE + draw(random, NAMESPACE_COUNT);
    return first == WHOLE_CACHE ? WHOLE_CACHE : draw_any_key(random);
}

/* A writer often reads what it wrote at once, before its own announcement can have come back. */
static void maybe_read_back(actor *self, unsigned name, unsigned flags) {
    if (name < KEY_COUNT && chance(&self->random, 50)) actor_read(self, name, flags, NULL);
}

void invalidate(actor *self, unsigned first) {
    unsigned name = draw_name(&self->random, first);
    commit(self, name);
    event *call = begin_invalidation(self, name, 0);
    if (name < KEY_COUNT)
        history_end(call, tandem_invalidate(view_for(self, name), bytes_of(name)));
    else if (name < FIRST_NAMESPACE)
        history_end(call, tandem_invalidate_tag(self->cache->views[WHOLE_CACHE], bytes_of(name)));
    else
        history_end(call, tandem_clear(self->cache->views[name]));
    maybe_read_back(self, name, 0);
}

static event *begin_target(actor *self, unsigned name, tandem_target *target) {
    *target = (tandem_target){.kind = name < KEY_COUNT         ? TANDEM_TARGET_KEY
                                      : name < FIRST_NAMESPACE ? TANDEM_TARGET_TAG
                                                               : TANDEM_TARGET_NAMESPACE,
                              .name = bytes_of(name),
                              .within = view_for(self, name),
                              .version = commit(self, name)};
    return begin_invalidation(self, name, (uint32_t)target->version);
}

event *actor_begin_invalidation(actor *self, tandem_target *target) {
    uint64_t *random = &self->random;
    unsigned first = chance(random, 85) ? 0 : chance(random, 70) ? FIRST_TAG : FIRST_NAMESPACE;
    return begin_target(self, draw_name(random, first), target);
}

void invalidate_batch(actor *self, unsigned most) {
    tandem_target targets[MAX_BATCH];
    event *calls[MAX_BATCH] = {0};
    size_t count = 1 + draw(&self->random, most);
    for (size_t i = 0; i < count; i++) calls[i] = actor_begin_invalidation(self, &targets[i]);
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.position = position_of_commit(calls[count - 1]);
    tandem_invalidate_many(self->cache->views[WHOLE_CACHE], targets, count, &options);
    for (size_t i = 0; i < count; i++) history_end(calls[i], targets[i].status);
}

void invalidate_version(actor *self, unsigned flags) {
    tandem_target target;
    event *call = begin_target(self, draw_important_key(&self->random), &target);
    call->flags = (uint16_t)flags;
    call_options room;
    history_end(call, tandem_invalidate_many(target.within, &target, 1, options_for(call, &room)));
    maybe_read_back(self, call->name, 0);
}

event *actor_begin_set(actor *self, unsigned key) {
    uint32_t version = commit(self, key);
    event *call = actor_begin(self, EVENT_SET, key, groups_of(key));
    call->version = version;
    return call;
}

void set_any(actor *self, unsigned read_flags) {
    unsigned key = draw_any_key(&self->random);
    event *call = actor_begin_set(self, key);
    call_options room;
    history_end(call, tandem_set(view_for(self, key), bytes_of(key), actor_value(self, call),
                                 options_for(call, &room)));
    maybe_read_back(self, key, read_flags);
}

void write_under_guard(actor *self, unsigned read_flags) {
    unsigned key = draw_important_key(&self->random);
    tandem_guard *guard;
    event *call = begin_invalidation(self, key, 0);
    history_end(call, tandem_write_begin(view_for(self, key), bytes_of(key), &guard));
    REQUIRE(guard);
    event *held = call->status == TANDEM_OK ? actor_begin(self, EVENT_GUARD, key, 0) : NULL;
    actor_take_time(self, GUARD_WANTED);
    uint32_t version = commit(self, key);
    if (held) history_end(held, TANDEM_OK);

    call = begin_invalidation(self, key, chance(&self->random, 50) ? version : 0);
    call_options room;
    history_end(call, tandem_write_end(guard, options_for(call, &room)));
    maybe_read_back(self, key, read_flags);
}
