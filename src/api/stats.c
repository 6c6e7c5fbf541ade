/* Reading the statistics. */
#include "api/cache.h"

void tandem_runtime_stats(tandem_runtime *runtime, tandem_stats *stats) {
    tandem_engine *engine = &runtime->engine;
    tandem_report_read(&engine->report, stats);
    tandem_local_read_stats(&engine->local, stats);
    stats->local_max_bytes = engine->local.max_bytes;
    stats->queue_length = engine->queue.length;
    uint64_t since_ms = engine->queue.since_ms, now_ms = tandem_now_ms();
    stats->queue_age_ms = now_ms - tandem_min(since_ms, now_ms);
    stats->subscribed = engine->session.id != 0;
    for (const tandem_node *node = runtime->client.pool.nodes; node; node = node->next)
        stats->breakers_open += node->broken;
}

void tandem_read_stats(tandem_cache *cache, tandem_stats *stats, size_t size) {
    if (!stats) return;
    tandem_stats all = {.size = tandem_min(size, sizeof all)};
    if (cache) tandem_runtime_stats(&cache->core->runtime, &all);
    memset(stats, 0, size);
    memcpy(stats, &all, all.size);
}
