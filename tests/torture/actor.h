/* One thread of a worker, and the recording that all its operations share. */
#ifndef TANDEM_TESTS_TORTURE_ACTOR_H
#define TANDEM_TESTS_TORTURE_ACTOR_H

#include "torture/board.h"
#include "torture/draw.h"

#include <hiredis/hiredis.h>
#include <tandem.h>

enum { MAX_VALUE_BYTES = 20000 };

typedef struct actor {
    board *shared;
    history *past;
    unsigned worker;
    uint16_t instance;
    uint8_t operation; /* the one that is running */
    uint64_t random;
    tandem_cache *const *views; /* by name, for the namespaces and WHOLE_CACHE */
    redisContext *connection;   /* the plain cache's */
    char value[MAX_VALUE_BYTES];
} actor;

static inline tandem_cache *view_for(const actor *self, unsigned key) {
    return self->views[home_of(key)];
}

event *actor_begin(actor *self, event_kind kind, unsigned name, group_set groups);

/* The value that stands for a load or a set. Valid until the actor's next. */
tandem_bytes actor_value(actor *self, const event *maker);

/* Records what a read gave. A damaged value is recorded as having no source. */
void actor_end_read(actor *self, event *read, tandem_status status, tandem_bytes value);

/* Options, with room for what they point to. */
typedef struct call_options {
    tandem_options options;
    tandem_bytes tags[TAG_COUNT];
} call_options;

/* The options that a read's or a set's groups and flags call for. */
tandem_options *options_for(const event *call, call_options *room);

/* A recorded tandem_get_or_load(), or tandem_get() given READ_NO_LOADER. */
event *actor_read(actor *self, unsigned key, unsigned flags);

/* Begins a load for `read`, and takes the time that a database would. */
event *actor_query(actor *self, const event *read);

#endif
