#include "engine/journal.h"

#include <stdlib.h>

/* Entries whose hashes share a bucket are chained, newest first, so a question costs the same
 * however many invalidations there have been. */
struct tandem_journal_ring {
    uint64_t newest[TANDEM_JOURNAL_SIZE];
    struct {
        uint64_t hash, previous;
    } entries[TANDEM_JOURNAL_SIZE];
};

bool tandem_journal_init(tandem_journal *journal) {
    pthread_mutex_init(&journal->lock, NULL);
    journal->ring = calloc(1, sizeof *journal->ring);
    return journal->ring != NULL;
}

void tandem_journal_destroy(tandem_journal *journal) {
    free(journal->ring);
    pthread_mutex_destroy(&journal->lock);
}

uint64_t tandem_journal_append(tandem_journal *journal, uint64_t hash) {
    struct tandem_journal_ring *ring = journal->ring;
    pthread_mutex_lock(&journal->lock);
    uint64_t position = journal->appended + 1, *newest = &ring->newest[hash % TANDEM_JOURNAL_SIZE];
    ring->entries[position % TANDEM_JOURNAL_SIZE].hash = hash;
    ring->entries[position % TANDEM_JOURNAL_SIZE].previous = *newest;
    journal->appended = *newest = position;
    pthread_mutex_unlock(&journal->lock);
    return position;
}

bool tandem_journal_holds(tandem_journal *journal, tandem_span span, uint64_t hash) {
    if (tandem_span_is_empty(span)) return false;
    const struct tandem_journal_ring *ring = journal->ring;
    pthread_mutex_lock(&journal->lock);
    uint64_t position = ring->newest[hash % TANDEM_JOURNAL_SIZE];
    while (position > span.after && journal->appended - position < TANDEM_JOURNAL_SIZE &&
           (position > span.last || ring->entries[position % TANDEM_JOURNAL_SIZE].hash != hash))
        position = ring->entries[position % TANDEM_JOURNAL_SIZE].previous;
    pthread_mutex_unlock(&journal->lock);
    return position > span.after;
}
