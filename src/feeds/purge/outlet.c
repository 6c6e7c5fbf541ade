#include "feeds/purge/outlet.h"

#include "base/clock.h"
#include "base/error.h"
#include "feeds/purge/purger.h"

#include <stdlib.h>

enum { AT_ONCE = 1000, ORIGIN_MS = 1000 /* for a page to be built and to reach the gateway */ };

typedef struct purge_outlet {
    tandem_outlet outlet;
    tandem_outlet *inner;
    tandem_cache *cache;
    tandem_purger *purger; /* or NULL */
    bool purges_tags, skips;
    uint64_t again_after_ms;

    const char *outage;  /* while an invalidation that failed may be unacknowledged; or NULL */
    uint64_t settled_ms; /* when no L1 can have what the last such one covered */
    tandem_delivery *copies;
    size_t capacity;
    tandem_delivery *chosen[AT_ONCE];
} purge_outlet;

static bool is_purged(const purge_outlet *self, const tandem_feeds_event *event) {
    if (tandem_is_for_gateway(event->kind)) return !self->skips;
    if (!self->purger) return false;
    if (event->kind == TANDEM_FEEDS_ALL) return !event->depth;
    return event->kind == TANDEM_FEEDS_TAG && self->purges_tags && event->target.size;
}

static bool needs_cache(const tandem_delivery *delivery) {
    return delivery->stage == TANDEM_STAGE_CACHE && !tandem_is_for_gateway(delivery->event.kind);
}

/* The cache's outlet gets copies of the deliveries that are for it. */
static void deliver_to_cache(purge_outlet *self, tandem_delivery *deliveries, size_t count) {
    if (count > self->capacity) {
        free(self->copies);
        self->copies = calloc(count, sizeof *self->copies);
        self->capacity = self->copies ? count : 0;
    }
    size_t copied = 0;
    for (size_t i = 0; i < count; i++) {
        deliveries[i].fate = self->copies ? TANDEM_FATE_DONE : TANDEM_FATE_RETRY;
        deliveries[i].error = self->copies ? NULL : tandem_status_text(TANDEM_NO_MEMORY);
        if (self->copies && needs_cache(&deliveries[i])) self->copies[copied++] = deliveries[i];
    }
    if (!copied) return;
    self->inner->deliver(self->inner, self->copies, copied);
    for (size_t i = count; copied;)
        if (needs_cache(&deliveries[--i])) deliveries[i] = self->copies[--copied];
}

/* A URL may come in a later batch than a key that failed. The cache has queued that key itself. */
static void watch_cache(purge_outlet *self, const tandem_delivery *deliveries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (deliveries[i].fate != TANDEM_FATE_RETRY) continue;
        self->outage = deliveries[i].error;
        return;
    }
    if (!self->outage) return;
    self->outage = "Redis has yet to acknowledge earlier invalidations";
    if (tandem_get_stats(self->cache).queue_length) return;
    self->outage = NULL;
    self->settled_ms = tandem_now_ms() + self->again_after_ms;
}

static void fail(tandem_delivery *delivery, tandem_fate fate, const char *error) {
    delivery->fate = fate;
    delivery->error = error;
}

/* Says whether to send it now, or else sets its fate. */
static bool is_ready(const purge_outlet *self, tandem_delivery *delivery) {
    const tandem_feeds_event *event = &delivery->event;
    if (delivery->fate != TANDEM_FATE_DONE || !is_purged(self, event)) return false;
    if (!self->purger)
        fail(delivery, TANDEM_FATE_REJECTED,
             "this worker has no gateway: give --purge-url, or --no-purge if another purges");
    else if (event->kind == TANDEM_FEEDS_SURROGATE_KEY && !event->target.size)
        fail(delivery, TANDEM_FATE_REJECTED, "a surrogate key cannot be empty");
    else if (self->outage)
        fail(delivery, TANDEM_FATE_RETRY, self->outage);
    return delivery->fate == TANDEM_FATE_DONE;
}

/* The first purge may fail, since only the second one counts. */
static void advance(const purge_outlet *self, tandem_delivery *delivery, uint64_t began_ms) {
    if (delivery->fate == TANDEM_FATE_REJECTED) return;
    if (delivery->stage == TANDEM_STAGE_CACHE) {
        delivery->stage = TANDEM_STAGE_PURGE;
        delivery->fate = TANDEM_FATE_LATER;
        delivery->again_ms = self->again_after_ms;
        return;
    }
    delivery->committed_us = 0; /* its delay has been counted */
    delivery->again_ms = TANDEM_PURGE_REST_MS;
    if (delivery->fate == TANDEM_FATE_DONE && began_ms < self->settled_ms) {
        delivery->fate = TANDEM_FATE_LATER;
        delivery->again_ms = self->settled_ms - began_ms;
    }
}

static void deliver(tandem_outlet *outlet, tandem_delivery *deliveries, size_t count) {
    purge_outlet *self = TANDEM_OWNER(outlet, purge_outlet, outlet);
    deliver_to_cache(self, deliveries, count);
    if (self->purger) watch_cache(self, deliveries, count);
    for (size_t next = 0; next < count;) {
        size_t chosen = 0;
        for (; next < count && chosen < AT_ONCE; next++)
            if (is_ready(self, &deliveries[next])) self->chosen[chosen++] = &deliveries[next];
        if (!chosen) break;
        uint64_t began_ms = tandem_now_ms();
        tandem_purger_send(self->purger, self->chosen, chosen);
        for (size_t i = 0; i < chosen; i++) advance(self, self->chosen[i], began_ms);
    }
}

static void close_outlet(tandem_outlet *outlet) {
    purge_outlet *self = TANDEM_OWNER(outlet, purge_outlet, outlet);
    tandem_purger_close(self->purger);
    self->inner->close(self->inner);
    free(self->copies);
    free(self);
}

static tandem_status check(const tandem_worker *worker, const tandem_purge_config *config) {
    bool has_gateway = config->urls || config->key_urls;
    if (has_gateway && config->skip)
        return tandem_fail(TANDEM_INVALID, "a worker with a gateway cannot also skip purging");
    if (!has_gateway && (config->tags || config->hosts))
        return tandem_fail(TANDEM_INVALID, "purging needs a gateway's URL");
    if (config->again_after_ms && (config->again_after_ms < (int64_t)worker->max_staleness_ms ||
                                   config->again_after_ms > TANDEM_MAX_TIME_MS))
        return tandem_fail(TANDEM_INVALID, "the time until the second purge is from max_staleness, "
                                           "for which an L1 may be stale, to ten years");
    return TANDEM_OK;
}

tandem_status tandem_purge_outlet_wrap(tandem_worker *worker, const tandem_purge_config *config,
                                       tandem_outlet **outlet) {
    tandem_purger *purger;
    tandem_status status = check(worker, config);
    if (status == TANDEM_OK) status = tandem_purger_open(worker, config, &purger);
    if (status != TANDEM_OK) return status;
    purge_outlet *self = malloc(sizeof *self);
    if (!self) {
        tandem_purger_close(purger);
        return tandem_no_memory();
    }
    *self = (purge_outlet){.outlet = {deliver, close_outlet},
                           .inner = *outlet,
                           .cache = worker->cache,
                           .purger = purger,
                           .purges_tags = config->tags,
                           .skips = config->skip,
                           .again_after_ms = config->again_after_ms
                                                 ? (uint64_t)config->again_after_ms
                                                 : worker->max_staleness_ms + ORIGIN_MS};
    *outlet = &self->outlet;
    return TANDEM_OK;
}
