#include "local/lookup.h"

bool tandem_entry_recheck(tandem_entry *entry, uint64_t epoch) {
    if (!tandem_entry_marks_live(entry)) return false;
    atomic_store_explicit(&tandem_entry_extras(entry)->alive_at, epoch, memory_order_relaxed);
    return true;
}

bool tandem_entry_includes(tandem_entry *entry, const tandem_bytes *tags, size_t count) {
    tandem_mark **marks = tandem_entry_marks(entry);
    size_t held = tandem_entry_mark_count(entry), same = 0;
    while (same < held && same < count && tandem_mark_is_tag(marks[same], tags[same])) same++;
    return tandem_marks_include(marks, held, tags + same, count - same);
}

tandem_status tandem_local_get(tandem_local *local, const tandem_query *query, uint64_t now_ms,
                               tandem_buffer *value, void (*visit)(void *, const tandem_mark *),
                               void *context) {
    tandem_verdicts verdicts = tandem_local_verdicts(local, now_ms);
    tandem_shard *shard = tandem_local_shard(local, query->place.hash);
    tandem_status status = TANDEM_MISS;
    pthread_mutex_lock(&shard->lock);
    uint32_t slot = tandem_shard_find(shard, &query->place);
    tandem_entry *entry =
        slot == TANDEM_NO_SLOT ? NULL : tandem_table_at(shard->ranking.table, slot);
    if (entry && tandem_entry_answers(entry, local, query, &verdicts)) {
        status = tandem_entry_serve(entry, value);
        if (local->hits_lock) local->commons.policy->touch(&shard->ranking, slot);
        for (size_t i = 0; visit && i < tandem_entry_mark_count(entry); i++)
            visit(context, tandem_entry_marks(entry)[i]);
    }
    pthread_mutex_unlock(&shard->lock);
    return status;
}
