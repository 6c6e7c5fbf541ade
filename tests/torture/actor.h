/* One thread of a worker, and the recording that all its operations share. */
#ifndef TANDEM_TESTS_TORTURE_ACTOR_H
#define TANDEM_TESTS_TORTURE_ACTOR_H

#include "torture/board.h"
#include "torture/draw.h"

#include <hiredis/hiredis.h>
#include <tandem/async.h>

enum { MAX_VALUE_BYTES = 20000, MAX_BATCH = 8 };

/* A worker's, shared by its threads. */
typedef struct handles {
    tandem_cache *views[NAME_COUNT]; /* for the namespaces and WHOLE_CACHE */
    tandem_cache *filtered;          /* the namespace of the inserted rows */
    tandem_filter *filter;
} handles;

typedef struct actor {
    board *shared;
    history *past;
    const handles *cache;
    unsigned worker;
    uint16_t instance;
    uint8_t operation; /* the one that is running */
    uint64_t random;
    tandem_async *async;
    redisContext *connection; /* the plain cache's */
    char value[MAX_VALUE_BYTES];
} actor;

static inline tandem_cache *view_for(const actor *self, unsigned key) {
    return self->cache->views[home_of(key)];
}

static inline tandem_bytes bytes_of(unsigned name) { return tandem_str(name_text(name)); }

/* A commit's place in the database's log is the time at which its call to the cache began. */
static inline tandem_bytes position_of_commit(const event *call) {
    return (tandem_bytes){&call->began_ns, sizeof call->began_ns};
}

/* ---- actor.c: recording ---- */

event *actor_begin(actor *self, event_kind kind, unsigned name, group_set groups);
event *actor_begin_read(actor *self, unsigned key, unsigned flags);

/* The value that stands for a load or a set. Valid until the actor's next. */
tandem_bytes actor_value(actor *self, const event *maker);

/* Records what a read gave. A damaged value is recorded as having no source. */
void actor_end_read(actor *self, event *read, tandem_status status, tandem_bytes value,
                    tandem_source tier);

/* Options, with room for what they point to. */
typedef struct call_options {
    tandem_options options;
    tandem_bytes tags[TAG_COUNT];
    tandem_info info[MAX_BATCH];
} call_options;

/* The options that an event's groups, flags and version call for. */
tandem_options *options_for(const event *call, call_options *room);

/* Stands for a query or a transaction. This is where the supervisor catches a worker. */
void actor_take_time(actor *self, trap_state wanted);

/* ---- loader.c ---- */

/* Begins a load for `read`. */
event *actor_query(actor *self, const event *read, unsigned flags);

/* Gives `handle` its value, tags and version, and returns what its loader should. */
tandem_status actor_produce(actor *self, tandem_load *handle, event *load);

/* Both, recorded to the end. */
tandem_status actor_load(actor *self, tandem_load *handle, const event *read);

/* ---- reads.c ---- */

/* A recorded tandem_get_or_load(), or tandem_get() given READ_NO_LOADER. `outer` may be NULL. */
event *actor_read(actor *self, unsigned key, unsigned flags, tandem_load *outer);

/* ---- async_calls.c ---- */

/* Opened on first use. */
tandem_async *actor_async(actor *self);
tandem_event actor_await_event(actor *self);

/* ---- writes.c ---- */

/* Each commits, and begins the event of the call that must follow. */
event *actor_begin_set(actor *self, unsigned key);
event *actor_begin_invalidation(actor *self, tandem_target *target);

#endif
