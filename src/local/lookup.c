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

tandem_status tandem_local_get(tandem_local *local, const tandem_query *query, uint64_t now_ms,
                               tandem_buffer *value,
                               bool (*accept)(void *, const tandem_sighting *), void *context) {
    tandem_verdicts verdicts = tandem_local_verdicts(local, now_ms);
    uint64_t digest = tandem_query_digest(query, local);
    tandem_shard *shard = tandem_local_shard(local, query->place.hash);
    tandem_status status = TANDEM_MISS;
    pthread_mutex_lock(&shard->lock);
    uint32_t slot = tandem_shard_find(shard, &query->place);
    tandem_entry *entry =
        slot == TANDEM_NO_SLOT ? NULL : tandem_table_at(shard->ranking.table, slot);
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
