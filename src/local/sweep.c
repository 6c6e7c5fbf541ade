/* Frees the entries that can never be served again, a slice at a time, so that invalidating or
 * expiring many costs no caller anything. A shard in which nothing can have died is not visited. */
#include "local/lodge.h"
#include "local/lookup.h"

enum {
    CALLS_PER_PASS = 10,
    BUCKETS_PER_LOCK = 64,
    MAX_BUCKETS_PER_CALL = 16384, /* about 2 ms; a larger cache takes longer over each pass */
    MAX_WORK_PER_CALL = 4096,     /* entries freed or rehashed: about 1 ms */
};

/* When an entry will be dead for good, as far as can be told now; 0 if it is. */
static uint64_t end_of(tandem_entry *entry, tandem_local *local, const tandem_verdicts *verdicts) {
    const tandem_details *details = tandem_entry_details(entry);
    uint64_t end_ms = details ? details->kept_until_ms : entry->expires_ms;
    if (verdicts->now_ms >= end_ms || tandem_entry_cleared(entry, verdicts)) return 0;
    if (entry->marked && !tandem_entry_marks_live(entry)) return 0;
    if (tandem_entry_in_session(entry, verdicts)) return end_ms;
    return verdicts->now_ms < tandem_entry_young_until(entry, local) ? verdicts->now_ms + 1 : 0;
}

static void sweep_bucket(tandem_local *local, tandem_shard *shard,
                         const tandem_verdicts *verdicts) {
    tandem_table *table = shard->ranking.table;
    uint32_t first = shard->sweep.bucket * 8;
    shard->sweep.bucket = tandem_table_next(table, shard->sweep.bucket);
    for (uint32_t place = 0; place < TANDEM_BUCKET_SLOTS; place++) {
        __builtin_prefetch(tandem_table_at(table, shard->sweep.bucket * 8 + place));
        tandem_entry *entry = tandem_table_at(table, first + place);
        if (!entry) continue;
        uint64_t end_ms = end_of(entry, local, verdicts);
        if (end_ms) {
            shard->sweep.due_ms = tandem_min(shard->sweep.due_ms, end_ms);
        } else {
            tandem_shard_drop(shard, first + place);
            shard->sweep.reclaimed++;
        }
    }
}

static bool begin_pass(tandem_local *local, tandem_shard *shard, uint64_t now_ms) {
    uint64_t changes = atomic_load(&local->era) + atomic_load(&local->commons.marks.epoch);
    if (now_ms < shard->sweep.due_ms && changes == shard->sweep.changes) return false;
    shard->sweep.changes = changes;
    shard->sweep.due_ms = TANDEM_NEVER;
    return true;
}

/* Returns how many entries it freed or rehashed. */
static size_t sweep_shard(tandem_local *local, tandem_shard *shard, uint64_t now_ms) {
    pthread_mutex_lock(&shard->lock);
    uint64_t reclaimed = shard->sweep.reclaimed;
    size_t quota = tandem_min(shard->ranking.table->bucket_count / CALLS_PER_PASS,
                              MAX_BUCKETS_PER_CALL / (local->shard_mask + 1));
    bool passing = shard->sweep.bucket || begin_pass(local, shard, now_ms);
    for (size_t done = 0; passing && done <= quota; done += BUCKETS_PER_LOCK) {
        tandem_verdicts verdicts = tandem_local_verdicts(local, now_ms);
        for (size_t i = 0; passing && i < BUCKETS_PER_LOCK; i++) {
            sweep_bucket(local, shard, &verdicts);
            passing = shard->sweep.bucket != 0;
        }
        tandem_shard_collect(shard, tandem_local_shard_budget(local));
        pthread_mutex_unlock(&shard->lock);
        pthread_mutex_lock(&shard->lock);
    }
    uint32_t bucket_count = shard->ranking.table->bucket_count;
    tandem_shard_tidy(shard, tandem_local_shard_budget(local));
    tandem_lodge_tidy(shard, tandem_local_shard_budget(local));
    size_t work = shard->sweep.reclaimed - reclaimed;
    if (shard->ranking.table->bucket_count != bucket_count) work += shard->ranking.count;
    pthread_mutex_unlock(&shard->lock);
    return work;
}

void tandem_local_sweep(tandem_local *local, uint64_t now_ms) {
    size_t next = local->next_to_sweep;
    for (size_t work = 0; next <= local->shard_mask && work < MAX_WORK_PER_CALL; next++)
        work += sweep_shard(local, &local->shards[next], now_ms);
    local->next_to_sweep = next & local->shard_mask;
}
