/* The outlet that invalidates a cache: one call, and so one round trip, for a batch. */
#include "base/error.h"
#include "feeds/core/outlet.h"

#include <stdlib.h>

enum { AT_ONCE = 1000 };

typedef struct cache_outlet {
    tandem_outlet outlet;
    tandem_cache *cache;
    tandem_target targets[AT_ONCE];
    tandem_delivery *owners[AT_ONCE]; /* of each target */
    size_t count;
    char outage[TANDEM_MESSAGE_SIZE];
    char **reasons; /* of this call's rejections */
    size_t reason_count, reason_capacity;
} cache_outlet;

/* Explained by tandem_last_error(). Only what is wrong with the event itself is for good. */
static void fail(cache_outlet *self, tandem_delivery *delivery, tandem_status status) {
    bool is_bad = status == TANDEM_INVALID || status == TANDEM_LIMIT;
    delivery->fate = is_bad ? TANDEM_FATE_REJECTED : TANDEM_FATE_RETRY;
    delivery->error = tandem_status_text(status);
    char **reasons = tandem_array_grow(self->reasons, self->reason_count, &self->reason_capacity,
                                       sizeof *reasons);
    if (!reasons) return;
    self->reasons = reasons;
    char *reason = strdup(tandem_last_error());
    if (reason) delivery->error = reasons[self->reason_count++] = reason;
}

static void forget_reasons(cache_outlet *self) {
    while (self->reason_count) free(self->reasons[--self->reason_count]);
}

static tandem_status open_view(tandem_cache *cache, const tandem_feeds_event *event,
                               tandem_cache **view) {
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; i < event->depth && status == TANDEM_OK; i++) {
        tandem_cache *parent = *view;
        status = tandem_namespace(parent ? parent : cache, event->within[i], view);
        tandem_close(parent);
    }
    return status;
}

static void take(cache_outlet *self, tandem_delivery *delivery) {
    static const tandem_target_kind kinds[] = {[TANDEM_FEEDS_KEY] = TANDEM_TARGET_KEY,
                                               [TANDEM_FEEDS_TAG] = TANDEM_TARGET_TAG,
                                               [TANDEM_FEEDS_NAMESPACE] = TANDEM_TARGET_NAMESPACE,
                                               [TANDEM_FEEDS_ALL] = TANDEM_TARGET_ALL,
                                               [TANDEM_FEEDS_NEW_KEY] = TANDEM_TARGET_NEW_KEY};
    const tandem_feeds_event *event = &delivery->event;
    delivery->fate = TANDEM_FATE_DONE;
    if ((size_t)event->kind >= TANDEM_COUNT(kinds)) return;
    tandem_target target = {kinds[event->kind], event->target, NULL, event->version, TANDEM_QUEUED};
    /* All namespaces share their tags. */
    tandem_status status =
        event->kind == TANDEM_FEEDS_TAG ? TANDEM_OK : open_view(self->cache, event, &target.within);
    if (status != TANDEM_OK) return fail(self, delivery, status);
    self->owners[self->count] = delivery;
    self->targets[self->count++] = target;
}

static void send_targets(cache_outlet *self) {
    if (tandem_invalidate_many(self->cache, self->targets, self->count, NULL) == TANDEM_QUEUED)
        memccpy(self->outage, tandem_last_error(), '\0', sizeof self->outage);
    for (size_t i = 0; i < self->count; i++) {
        tandem_target *target = &self->targets[i];
        /* The call explains only its first error, so each is repeated alone. */
        if (tandem_is_error(target->status)) tandem_invalidate_many(self->cache, target, 1, NULL);
        if (tandem_is_error(target->status)) fail(self, self->owners[i], target->status);
        if (target->status == TANDEM_QUEUED) {
            self->owners[i]->fate = TANDEM_FATE_RETRY;
            self->owners[i]->error = self->outage;
        }
        tandem_close(target->within);
    }
    self->count = 0;
}

/* After a failure the rest is not tried: it would only crowd the cache's own queue, which becomes
 * a clear of everything when it is full. */
static void deliver(tandem_outlet *outlet, tandem_delivery *deliveries, size_t count) {
    cache_outlet *self = TANDEM_OWNER(outlet, cache_outlet, outlet);
    forget_reasons(self);
    strcpy(self->outage, "Redis did not acknowledge");
    bool is_down = false;
    for (size_t first = 0; first < count; first += AT_ONCE) {
        size_t end = tandem_min(count, first + AT_ONCE);
        for (size_t i = first; i < end; i++) {
            deliveries[i].fate = TANDEM_FATE_RETRY;
            deliveries[i].error = self->outage;
            if (!is_down) take(self, &deliveries[i]);
        }
        if (self->count) send_targets(self);
        for (size_t i = first; i < end; i++) is_down |= deliveries[i].fate == TANDEM_FATE_RETRY;
    }
}

static void close_outlet(tandem_outlet *outlet) {
    cache_outlet *self = TANDEM_OWNER(outlet, cache_outlet, outlet);
    forget_reasons(self);
    free(self->reasons);
    free(self);
}

tandem_status tandem_cache_outlet_open(tandem_cache *cache, tandem_outlet **outlet) {
    cache_outlet *self = calloc(1, sizeof *self);
    if (!self) return tandem_no_memory();
    self->outlet = (tandem_outlet){deliver, close_outlet};
    self->cache = cache;
    *outlet = &self->outlet;
    return TANDEM_OK;
}
