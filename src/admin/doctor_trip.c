/* The doctor's real round trip: on one primary it sets a key of its own, reads it, invalidates it,
 * hears that on the channel, and finds the key gone. */
#include "admin/doctor.h"
#include "admin/watcher.h"
#include "redis/slots.h"

#include <inttypes.h>
#include <stdio.h>

enum { PROBE_TTL_MS = 30000, MOST_DRAWS = 100 * TANDEM_SLOT_COUNT };

typedef struct trip {
    tandem_admin *admin;
    tandem_watcher *watcher;
    char key[40];
    const char *remedy; /* for a failure of the step under way */
    int64_t took_ns;
} trip;

static tandem_status draw_key(trip *self, const tandem_node *node) {
    tandem_engine *engine = self->admin->engine;
    const tandem_route *slots = self->admin->client->slots;
    tandem_builder redis_key = {0};
    bool fits = false;
    for (int draws = 0; !fits && draws < MOST_DRAWS; draws++) {
        (void)snprintf(self->key, sizeof self->key, "tandem-doctor:%016" PRIx64,
                       tandem_random_next(&engine->random));
        tandem_builder_reset(&redis_key);
        tandem_builder_add(&redis_key, tandem_builder_bytes(&engine->prefix));
        tandem_wire_name(&redis_key, (tandem_name_parts){.kind = TANDEM_KIND_KEY,
                                                         .text = tandem_str(self->key)});
        fits = !slots || slots[tandem_slot_of(tandem_builder_bytes(&redis_key))] == node;
    }
    tandem_builder_free(&redis_key);
    return fits ? TANDEM_OK : tandem_fail(TANDEM_UNAVAILABLE, "it has lost its slots");
}

static tandem_status hear(trip *self) {
    self->remedy = "A proxy must pass on pub/sub, and keep a subscription on one connection.";
    uint64_t until_ms = tandem_now_ms() + self->admin->client->pool.timeout_ms;
    for (uint64_t now_ms; (now_ms = tandem_now_ms()) < until_ms;) {
        const tandem_notice *notice;
        if (tandem_watcher_next(self->admin, &self->watcher, until_ms - now_ms, &notice) !=
            TANDEM_OK)
            break;
        if (notice->kind == TANDEM_NOTICE_LOST)
            return tandem_fail(TANDEM_UNAVAILABLE, "the subscription was lost: %s",
                               (const char *)notice->detail.data);
        if (tandem_bytes_equal(notice->name.text, tandem_str(self->key))) return TANDEM_OK;
    }
    return tandem_fail(TANDEM_TIMEOUT, "an invalidation was acknowledged, but never announced");
}

static tandem_status expect(trip *self, tandem_key_state state, const char *otherwise) {
    tandem_explanation *explanation;
    tandem_status status =
        tandem_admin_explain(self->admin, NULL, tandem_str(self->key), &explanation);
    if (status != TANDEM_OK) return status;
    /* Someone may have cleared the cache meanwhile. */
    tandem_key_state found = explanation->has_record ? TANDEM_KEY_VALID : explanation->state;
    tandem_explanation_free(explanation);
    return found == state ? TANDEM_OK : tandem_fail(TANDEM_UNAVAILABLE, "%s", otherwise);
}

static tandem_status store(trip *self) {
    tandem_options options = {.size = sizeof options, .ttl_ms = PROBE_TTL_MS};
    self->remedy = "Redis must take writes: see its log, and min-replicas-to-write.";
    tandem_status status =
        tandem_set(self->admin->cache, tandem_str(self->key), tandem_str("probe"), &options);
    if (status == TANDEM_OK) status = hear(self);
    if (status != TANDEM_OK) return status;
    self->remedy = "If Redis is full, raise maxmemory or choose a maxmemory-policy that evicts.";
    return expect(self, TANDEM_KEY_VALID, "Redis did not keep a new value, so nothing is cached");
}

static tandem_status invalidate(trip *self) {
    int64_t began_ns = tandem_clock_ns(CLOCK_MONOTONIC);
    tandem_status status = tandem_invalidate(self->admin->cache, tandem_str(self->key));
    if (status == TANDEM_OK) status = hear(self);
    if (status != TANDEM_OK) return status;
    self->took_ns = tandem_clock_ns(CLOCK_MONOTONIC) - began_ns;
    self->remedy = "Connect to the primary itself, not to a proxy that reads from replicas.";
    return expect(self, TANDEM_KEY_ABSENT, "a value was still there after its invalidation");
}

void tandem_examine_round_trip(tandem_doctor *doctor) {
    trip self = {.admin = doctor->admin, .remedy = "Instances need the channel: see its primary."};
    /* It must replace no stamp that instances with the failover "keep" would want. */
    bool *keeps = &doctor->admin->engine->settings.keep_across_failover, kept = *keeps;
    *keeps = true;
    const tandem_notice *subscribed;
    tandem_status status = draw_key(&self, doctor->node);
    if (status == TANDEM_OK)
        status = tandem_watcher_next(self.admin, &self.watcher, 0, &subscribed);
    if (status == TANDEM_OK) status = store(&self);
    if (status == TANDEM_OK) status = invalidate(&self);
    doctor->check = "round trip";
    if (status == TANDEM_OK)
        tandem_diagnose(doctor, TANDEM_VERDICT_FINE, "",
                        "a value was stored, and its invalidation heard in %.1f ms",
                        (double)self.took_ns / 1e6);
    else
        tandem_diagnose_failure(doctor, self.remedy);
    *keeps = kept;
    tandem_watcher_destroy(self.watcher);
}
