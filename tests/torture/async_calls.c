/* An event loop for a few calls at a time. See operations.h. */
#include "support/require.h"
#include "torture/operations.h"

#include <poll.h>

typedef struct pending {
    event *call;
    tandem_target target;
} pending;

tandem_async *actor_async(actor *self) {
    if (!self->async)
        REQUIRE(tandem_async_open(self->cache->views[WHOLE_CACHE], &self->async) == TANDEM_OK);
    return self->async;
}

tandem_event actor_await_event(actor *self) {
    tandem_event news;
    while (!tandem_async_next(self->async, &news))
        poll(&(struct pollfd){tandem_async_fd(self->async), POLLIN, 0}, 1, -1);
    return news;
}

/* No derived key: its loader would block the loop, perhaps on a load that waits in that loop. */
static tandem_status start_read(actor *self, pending *slot) {
    static const unsigned choices[] = {0,
                                       0,
                                       0,
                                       0,
                                       READ_FRESH,
                                       READ_NO_LOADER,
                                       READ_CANCELLED,
                                       READ_SHORT_LIVED | READ_TAKES_EXPIRED};
    unsigned key = draw_key(&self->random, draw(&self->random, SHAPE_DERIVED));
    unsigned flags = choices[draw(&self->random, COUNT_OF(choices))];
    slot->call = actor_begin_read(self, key, flags);
    call_options room;
    tandem_buffer value = {0};
    tandem_call *call;
    tandem_status status = (flags & READ_NO_LOADER ? tandem_async_get : tandem_async_get_or_load)(
        self->async, view_for(self, key), bytes_of(key), options_for(slot->call, &room), &value,
        slot, &call);
    if (status != TANDEM_PENDING)
        actor_end_read(self, slot->call, status, (tandem_bytes){value.data, value.size},
                       room.info->source);
    else if (flags & READ_CANCELLED)
        tandem_async_cancel(call);
    tandem_buffer_free(&value);
    return status;
}

static tandem_status start_write(actor *self, pending *slot) {
    tandem_status status;
    if (chance(&self->random, 70)) {
        slot->call = actor_begin_invalidation(self, &slot->target);
        status =
            tandem_async_invalidate(self->async, slot->target.within, &slot->target, 1, NULL, slot);
    } else {
        unsigned key = draw_any_key(&self->random);
        call_options room;
        slot->call = actor_begin_set(self, key);
        status =
            tandem_async_set(self->async, view_for(self, key), bytes_of(key),
                             actor_value(self, slot->call), options_for(slot->call, &room), slot);
    }
    if (status != TANDEM_PENDING) history_end(slot->call, status);
    return status;
}

static void handle(actor *self, const tandem_event *news) {
    event *call = ((const pending *)news->context)->call;
    if (news->kind == TANDEM_EVENT_LOAD)
        REQUIRE(tandem_load_finish(news->load, actor_load(self, news->load, call)) == TANDEM_OK);
    else if (news->kind == TANDEM_EVENT_DONE && call->kind == EVENT_READ)
        actor_end_read(self, call, news->status, news->value, news->info.source);
    else if (news->kind == TANDEM_EVENT_DONE)
        history_end(call, news->status);
}

void call_async(actor *self, unsigned writes) {
    actor_async(self);
    pending slots[MAX_BATCH];
    size_t open = 0;
    for (size_t i = 0; i < MAX_BATCH; i++)
        open +=
            (i % 2 && i / 2 < writes ? start_write : start_read)(self, &slots[i]) == TANDEM_PENDING;
    while (open) {
        tandem_event news = actor_await_event(self);
        handle(self, &news);
        open -= news.last;
    }
}
