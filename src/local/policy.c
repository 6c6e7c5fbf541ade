#include "local/policy.h"

#define SLOT_MASK ((UINT32_C(1) << 30) - 1)

const tandem_policy *tandem_policy_named(const char *name) {
    static const tandem_policy *const policies[] = {&tandem_policy_default, &tandem_policy_lru};
    for (size_t i = 0; i < TANDEM_COUNT(policies); i++)
        if (strcmp(policies[i]->name, name) == 0) return policies[i];
    return NULL;
}

void tandem_ranking_reset(tandem_ranking *ranking, tandem_table *table) {
    ranking->table = table;
    ranking->count = ranking->weight = 0;
    for (size_t i = 0; i < TANDEM_QUEUES; i++)
        ranking->queues[i] = (tandem_queue){.newest = TANDEM_NO_SLOT, .oldest = TANDEM_NO_SLOT};
}

static inline void join(tandem_ranking *ranking, unsigned queue, uint32_t slot, tandem_entry *entry,
                        size_t weight) {
    tandem_queue *into = &ranking->queues[queue];
    entry->queue = queue & 3;
    entry->newer = TANDEM_NO_SLOT;
    entry->older = into->newest & SLOT_MASK;
    if (into->newest == TANDEM_NO_SLOT)
        into->oldest = slot;
    else
        tandem_table_at(ranking->table, into->newest)->newer = slot;
    into->newest = slot;
    into->weight += weight;
    into->count++;
}

static inline void leave(tandem_ranking *ranking, const tandem_entry *entry, size_t weight) {
    tandem_queue *from = &ranking->queues[entry->queue];
    uint32_t newer = entry->newer, older = entry->older;
    if (newer == TANDEM_NO_SLOT)
        from->newest = older;
    else
        tandem_table_at(ranking->table, newer)->older = older & SLOT_MASK;
    if (older == TANDEM_NO_SLOT)
        from->oldest = newer;
    else
        tandem_table_at(ranking->table, older)->newer = newer;
    from->weight -= weight;
    from->count--;
}

void tandem_ranking_push(tandem_ranking *ranking, unsigned queue, uint32_t slot) {
    tandem_entry *entry = tandem_table_at(ranking->table, slot);
    size_t weight = tandem_entry_cost(entry);
    join(ranking, queue, slot, entry, weight);
    ranking->weight += weight;
    ranking->count++;
}

void tandem_ranking_unlink(tandem_ranking *ranking, uint32_t slot) {
    tandem_entry *entry = tandem_table_at(ranking->table, slot);
    size_t weight = tandem_entry_cost(entry);
    leave(ranking, entry, weight);
    ranking->weight -= weight;
    ranking->count--;
}

void tandem_ranking_move(tandem_ranking *ranking, unsigned queue, uint32_t slot) {
    tandem_entry *entry = tandem_table_at(ranking->table, slot);
    size_t weight = tandem_entry_cost(entry);
    leave(ranking, entry, weight);
    join(ranking, queue, slot, entry, weight);
}

void tandem_history_forget(tandem_history *history) {
    tandem_ghosts_free(&history->turned_away);
    tandem_ghosts_free(&history->trial_edge);
    tandem_ghosts_free(&history->main_edge);
    *history = (tandem_history){0};
}
