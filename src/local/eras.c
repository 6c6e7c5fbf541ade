/* Clearing L1, and the proof that lets it answer. See local.h. */
#include "local/local.h"

static void drop_all(tandem_shard *shard) {
    pthread_mutex_lock(&shard->lock);
    for (size_t i = 0; i < TANDEM_QUEUES; i++)
        while (shard->ranking.queues[i].oldest != TANDEM_NO_SLOT)
            tandem_shard_drop(shard, shard->ranking.queues[i].oldest);
    pthread_mutex_unlock(&shard->lock);
}

/* An entry keeps only the low bits of its era. When those start again, once in 65,536 eras, every
 * entry is dropped first; a reader that sees the new numbers then finds no old entry. */
static uint64_t advance_era(tandem_local *local) {
    uint64_t era = atomic_load(&local->era) + 1;
    if (!(era & TANDEM_ERA_MASK)) {
        atomic_store(&local->first_storable_era, era);
        for (size_t i = 0; i <= local->shard_mask; i++) drop_all(&local->shards[i]);
        atomic_fetch_and(&local->proof, ~TANDEM_ERA_MASK);
        atomic_store(&local->first_live_era, 0);
    }
    atomic_store(&local->era, era);
    return era;
}

void tandem_local_clear(tandem_local *local) {
    pthread_mutex_lock(&local->era_lock);
    uint64_t era = advance_era(local);
    atomic_store(&local->first_storable_era, era);
    atomic_store(&local->first_live_era, era & TANDEM_ERA_MASK);
    pthread_mutex_unlock(&local->era_lock);
}

uint64_t tandem_local_begin_session(tandem_local *local) {
    pthread_mutex_lock(&local->era_lock);
    uint64_t era = local->session_era = advance_era(local);
    atomic_store(&local->proof, era & TANDEM_ERA_MASK);
    pthread_mutex_unlock(&local->era_lock);
    return era;
}

void tandem_local_vouch(tandem_local *local, uint64_t until_ms) {
    pthread_mutex_lock(&local->era_lock);
    uint64_t proof = atomic_load(&local->proof);
    until_ms = tandem_min(until_ms, TANDEM_LATEST_EXPIRY_MS);
    if (until_ms > proof >> TANDEM_ERA_BITS)
        atomic_store(&local->proof, until_ms << TANDEM_ERA_BITS | (proof & TANDEM_ERA_MASK));
    pthread_mutex_unlock(&local->era_lock);
}

bool tandem_local_proves(tandem_local *local, uint64_t era, uint64_t began_ms, uint64_t now_ms) {
    if (now_ms < began_ms + local->max_staleness_ms) return true;
    pthread_mutex_lock(&local->era_lock);
    bool proven =
        era >= local->session_era && now_ms < atomic_load(&local->proof) >> TANDEM_ERA_BITS;
    pthread_mutex_unlock(&local->era_lock);
    return proven;
}
