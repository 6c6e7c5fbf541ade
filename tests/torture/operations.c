#include "torture/operations.h"

#include "support/require.h"

static void read_shape(actor *self, unsigned shape) {
    actor_read(self, draw_key(&self->random, shape), 0);
}

static void read_any(actor *self, unsigned flags) {
    actor_read(self, draw_any_key(&self->random), flags);
}

static void invalidate(actor *self, unsigned name) {
    tandem_bytes text = tandem_str(name_text(name));
    event *call = actor_begin(self, EVENT_INVALIDATION, name, 0);
    if (name < KEY_COUNT)
        history_end(call, tandem_invalidate(view_for(self, name), text));
    else if (name < FIRST_NAMESPACE)
        history_end(call, tandem_invalidate_tag(self->views[WHOLE_CACHE], text));
    else
        history_end(call, tandem_clear(self->views[name]));
}

/* A writer often reads what it wrote at once, before its own announcement can have come back. */
static void maybe_read_back(actor *self, unsigned key) {
    if (chance(&self->random, 50)) actor_read(self, key, 0);
}

static void invalidate_key(actor *self, unsigned unused) {
    (void)unused;
    unsigned key = draw_any_key(&self->random);
    invalidate(self, key);
    maybe_read_back(self, key);
}

static void invalidate_tag(actor *self, unsigned unused) {
    (void)unused;
    invalidate(self, draw_tag(&self->random));
}

static void clear_namespace(actor *self, unsigned unused) {
    (void)unused;
    invalidate(self, FIRST_NAMESPACE + draw(&self->random, NAMESPACE_COUNT));
}

static void set(actor *self, unsigned unused) {
    (void)unused;
    unsigned key = draw_any_key(&self->random);
    event *call = actor_begin(self, EVENT_SET, key, groups_of(key));
    call_options room;
    history_end(call, tandem_set(view_for(self, key), tandem_str(name_text(key)),
                                 actor_value(self, call), options_for(call, &room)));
    maybe_read_back(self, key);
}

const operation operations[] = {
    {"read", read_shape, SHAPE_PLAIN, 20000, 0, plain_read},
    {"read, declared tags", read_shape, SHAPE_TAGGED, 15000, 0, NULL},
    {"read, late tags", read_shape, SHAPE_LATE_TAGGED, 15000, 0, NULL},
    {"read, namespace", read_shape, SHAPE_IN_NAMESPACE, 8000, 0, NULL},
    {"read, inner namespace", read_shape, SHAPE_IN_INNER_NAMESPACE, 8000, 0, NULL},
    {"read, nested", read_shape, SHAPE_DERIVED, 10000, 0, NULL},
    {"read, nested twice", read_shape, SHAPE_TWICE_DERIVED, 5000, 0, NULL},
    {"read, fresh", read_any, READ_FRESH, 4000, 0, NULL},
    {"get", read_any, READ_NO_LOADER, 10000, 0, NULL},
    {"get, fresh", read_any, READ_NO_LOADER | READ_FRESH, 2000, 0, NULL},
    {"invalidate key", invalidate_key, 0, 2000, 80, plain_invalidate},
    {"invalidate tag", invalidate_tag, 0, 400, 70, NULL},
    {"clear namespace", clear_namespace, 0, 150, 60, NULL},
    {"clear", invalidate, WHOLE_CACHE, 30, 25, NULL},
    {"set", set, 0, 600, 60, NULL},
};
const size_t operation_count = COUNT_OF(operations);
_Static_assert(COUNT_OF(operations) <= MAX_OPERATIONS, "the board has no count for some");
