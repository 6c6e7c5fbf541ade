/* Least recently used, exactly, within each shard. Every hit takes the shard's lock. */
#include "local/policy.h"

static void admit(tandem_ranking *ranking, uint32_t slot, uint64_t hash) {
    (void)hash;
    tandem_ranking_push(ranking, 0, slot);
}

static void touch(tandem_ranking *ranking, uint32_t slot) { tandem_ranking_move(ranking, 0, slot); }

static uint32_t choose(tandem_ranking *ranking) { return ranking->queues[0].oldest; }

const tandem_policy tandem_policy_lru = {
    .name = "lru", .admit = admit, .touch = touch, .choose = choose};
