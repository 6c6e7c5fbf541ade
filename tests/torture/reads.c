/* The blocking reads. See operations.h. */
#include "support/require.h"
#include "torture/operations.h"

#include <stdlib.h>

static void end_read(actor *self, event *read, tandem_status status, tandem_buffer *value,
                     const tandem_info *info) {
    actor_end_read(self, read, status, (tandem_bytes){value->data, value->size}, info->source);
    tandem_buffer_free(value);
}

/* ---- One key ---- */

typedef struct errand {
    actor *self;
    const event *read;
} errand;

static tandem_status run_loader(tandem_load *handle, void *context) {
    const errand *asked = context;
    return actor_load(asked->self, handle, asked->read);
}

/* A refresh runs on another thread, so it gets an actor of its own. */
static void *retain_errand(void *context) {
    const errand *asked = context;
    errand *copy = allocate(sizeof *copy);
    *copy = (errand){memcpy(allocate(sizeof(actor)), asked->self, sizeof(actor)), asked->read};
    copy->self->random = branch(asked->self->random, 0);
    return copy;
}

static void release_errand(void *context) {
    free(((errand *)context)->self);
    free(context);
}

event *actor_read(actor *self, unsigned key, unsigned flags, tandem_load *outer) {
    event *read = actor_begin_read(self, key, flags);
    call_options room;
    tandem_options *options = options_for(read, &room);
    options->outer = outer;
    if (flags & READ_REFRESHES_LATER) {
        options->retain = retain_errand;
        options->release = release_errand;
    }
    tandem_cache *view = view_for(self, key);
    tandem_buffer value = {0};
    tandem_status status = flags & READ_NO_LOADER
                               ? tandem_get(view, bytes_of(key), options, &value)
                               : tandem_get_or_load(view, bytes_of(key), options, run_loader,
                                                    &(errand){self, read}, &value);
    end_read(self, read, status, &value, room.info);
    return read;
}

void read_shape(actor *self, unsigned shape) {
    actor_read(self, draw_key(&self->random, shape), 0, NULL);
}

void read_any(actor *self, unsigned flags) {
    uint64_t *random = &self->random;
    actor_read(self, flags & READ_MIN_VERSION ? draw_important_key(random) : draw_any_key(random),
               flags, NULL);
}

void reserve_and_fill(actor *self, unsigned flags) {
    event *read = actor_begin_read(self, draw_any_key(&self->random), flags);
    call_options room;
    tandem_buffer value = {0};
    tandem_load *handle;
    tandem_status status = tandem_reserve(view_for(self, read->name), bytes_of(read->name),
                                          options_for(read, &room), &value, &handle);
    if (status != TANDEM_MISS) {
        end_read(self, read, status, &value, room.info);
        return;
    }
    event *load = actor_query(self, read, 0);
    history_end(load, actor_produce(self, handle, load));
    status = tandem_load_finish(handle, load->status);
    actor_end_read(self, read, status, actor_value(self, load), TANDEM_FROM_LOADER);
    tandem_buffer_free(&value);
}

/* ---- Many keys ---- */

typedef struct batch {
    actor *self;
    size_t count;
    event *reads[MAX_BATCH];
    tandem_bytes keys[MAX_BATCH];
} batch;

/* The count, if it is not there. */
static size_t position_of(const batch *asked, tandem_bytes key) {
    size_t i = 0;
    while (i < asked->count && (asked->keys[i].size != key.size ||
                                memcmp(asked->keys[i].data, key.data, key.size) != 0))
        i++;
    return i;
}

static tandem_status run_batch_loader(tandem_load *const *loads, size_t count, void *context) {
    const batch *asked = context;
    event *events[MAX_BATCH];
    tandem_status statuses[MAX_BATCH], failure = TANDEM_OK;
    for (size_t i = 0; i < count; i++) {
        size_t position = position_of(asked, tandem_load_key(loads[i]));
        REQUIRE(i < MAX_BATCH && position < asked->count);
        events[i] = actor_query(asked->self, asked->reads[position], i ? LOAD_SHARES_TURN : 0);
        statuses[i] = actor_produce(asked->self, loads[i], events[i]);
        if (statuses[i] == TANDEM_LOAD_FAILED) failure = statuses[i];
    }
    for (size_t i = 0; i < count; i++) history_end(events[i], failure ? failure : statuses[i]);
    return failure;
}

static void read_batch_async(batch *asked, const tandem_options *options, tandem_buffer *values,
                             tandem_status *statuses) {
    actor *self = asked->self;
    bool loads = !(asked->reads[0]->flags & READ_NO_LOADER);
    tandem_status status = (loads ? tandem_async_get_many_or_load : tandem_async_get_many)(
        actor_async(self), self->cache->views[WHOLE_CACHE], asked->keys, asked->count, options,
        values, statuses, NULL, NULL);
    for (tandem_event news = {.last = status != TANDEM_PENDING}; !news.last;) {
        news = actor_await_event(self);
        if (news.kind != TANDEM_EVENT_LOAD) continue;
        status = run_batch_loader(news.loads, news.load_count, asked);
        REQUIRE(tandem_load_finish(news.load, status) == TANDEM_OK);
    }
}

/* Its keys share a handle and options, so they are of the shapes that need neither of their own. */
void read_batch(actor *self, unsigned flags) {
    batch asked = {.self = self};
    do {
        unsigned key =
            draw_key(&self->random, chance(&self->random, 50) ? SHAPE_PLAIN : SHAPE_LATE_TAGGED);
        if (position_of(&asked, bytes_of(key)) < asked.count) continue;
        asked.keys[asked.count] = bytes_of(key);
        asked.reads[asked.count++] = actor_begin_read(self, key, flags);
    } while (!asked.count || (asked.count < MAX_BATCH && chance(&self->random, 80)));

    call_options room;
    const tandem_options *options = options_for(asked.reads[0], &room);
    tandem_cache *cache = self->cache->views[WHOLE_CACHE];
    tandem_buffer values[MAX_BATCH] = {0};
    tandem_status statuses[MAX_BATCH];
    if (flags & READ_ASYNC_BATCH)
        read_batch_async(&asked, options, values, statuses);
    else if (flags & READ_NO_LOADER)
        tandem_get_many(cache, asked.keys, asked.count, options, values, statuses);
    else
        tandem_get_many_or_load(cache, asked.keys, asked.count, options, run_batch_loader, &asked,
                                values, statuses);
    for (size_t i = 0; i < asked.count; i++)
        end_read(self, asked.reads[i], statuses[i], &values[i], &room.info[i]);
}
