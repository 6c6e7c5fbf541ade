#include "local/lookup.h"

#include <endian.h>

bool tandem_entry_recheck(tandem_entry *entry, uint64_t epoch) {
    if (!tandem_entry_marks_live(entry)) return false;
    atomic_store_explicit(&tandem_entry_extras(entry)->alive_at, epoch, memory_order_relaxed);
    return true;
}

bool tandem_entry_includes(tandem_entry *entry, const tandem_bytes *tags, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tags[i].size > (tags[i].data ? TANDEM_MAX_KEY_SIZE : 0)) return false;
    tandem_mark **marks = tandem_entry_marks(entry);
    size_t held = tandem_entry_mark_count(entry), same = 0;
    while (same < held && same < count && tandem_mark_is_tag(marks[same], tags[same])) same++;
    return tandem_marks_include(marks, held, tags + same, count - same);
}

static tandem_sighting sight(tandem_entry *entry, const tandem_local *local,
                             const tandem_verdicts *verdicts) {
    return (tandem_sighting){.made_ms = tandem_entry_made_ms(entry),
                             .expires_ms = entry->expires_ms,
                             .proven_until_ms =
                                 tandem_max(tandem_entry_vouched_until(entry, verdicts),
                                            tandem_entry_young_until(entry, local)),
                             .vouched = verdicts->now_ms < verdicts->proof >> TANDEM_ERA_BITS,
                             .details = tandem_entry_details(entry),
                             .marks = entry->marked ? tandem_entry_marks(entry) : NULL,
                             .mark_count = tandem_entry_mark_count(entry)};
}

/* Locks the shard, whatever it finds. */
static tandem_entry *lock_and_find(tandem_shard *shard, const tandem_place *place, uint32_t *slot) {
    pthread_mutex_lock(&shard->lock);
    *slot = tandem_shard_find(shard, place);
    return *slot == TANDEM_NO_SLOT ? NULL : tandem_table_at(shard->ranking.table, *slot);
}

tandem_status tandem_local_get(tandem_local *local, const tandem_query *query, uint64_t now_ms,
                               tandem_buffer *value,
                               bool (*accept)(void *, const tandem_sighting *), void *context) {
    tandem_verdicts verdicts = tandem_local_verdicts(local, now_ms);
    uint64_t digest = tandem_query_digest(query, local);
    tandem_shard *shard = tandem_local_shard(local, query->place.hash);
    tandem_status status = TANDEM_MISS;
    uint32_t slot;
    tandem_entry *entry = lock_and_find(shard, &query->place, &slot);
    bool serves = entry && tandem_entry_answers(entry, local, query, digest, &verdicts);
    if (serves && accept) {
        tandem_sighting sighting = sight(entry, local, &verdicts);
        serves = accept(context, &sighting);
    } else if (serves) {
        serves = tandem_entry_timely(entry, local, &verdicts);
    }
    if (serves) {
        status = tandem_entry_serve(entry, value);
        if (local->hits_lock) local->commons.policy->touch(&shard->ranking, slot);
    }
    pthread_mutex_unlock(&shard->lock);
    return status;
}

typedef struct glimpser {
    uint64_t now_ms;
    tandem_glimpse seen;
} glimpser;

static bool take_glimpse(void *context, const tandem_sighting *entry) {
    glimpser *self = context;
    self->seen.expires_ms = entry->expires_ms;
    if (entry->details && self->now_ms < entry->details->kept_until_ms)
        self->seen.version = entry->details->version;
    return false;
}

tandem_glimpse tandem_local_glimpse(tandem_local *local, const tandem_query *query,
                                    uint64_t now_ms) {
    glimpser self = {.now_ms = now_ms};
    tandem_local_get(local, query, now_ms, &(tandem_buffer){0}, take_glimpse, &self);
    return self.seen;
}

static tandem_cause cause_of(tandem_entry *entry, const tandem_verdicts *verdicts) {
    if (tandem_entry_cleared(entry, verdicts) || (entry->marked && !tandem_entry_marks_live(entry)))
        return TANDEM_INVALIDATED;
    const tandem_details *details = tandem_entry_details(entry);
    uint64_t ends_ms =
        details ? tandem_min(details->ends_ms, details->local_until_ms) : entry->expires_ms;
    return verdicts->now_ms >= ends_ms ? TANDEM_EXPIRED : TANDEM_UNSUITABLE;
}

tandem_cause tandem_local_why(tandem_local *local, const tandem_place *place, uint64_t now_ms) {
    tandem_verdicts verdicts = tandem_local_verdicts(local, now_ms);
    tandem_shard *shard = tandem_local_shard(local, place->hash);
    tandem_entry *entry = lock_and_find(shard, place, &(uint32_t){0});
    tandem_cause cause = entry ? cause_of(entry, &verdicts) : TANDEM_ABSENT;
    pthread_mutex_unlock(&shard->lock);
    return cause;
}
