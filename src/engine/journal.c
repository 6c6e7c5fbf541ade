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
    for (size_t i = 0; journal->positions && i < TANDEM_JOURNAL_SIZE; i++)
        free((void *)journal->positions[i].data);
    free(journal->positions);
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
    if (journal->positions) journal->positions[position % TANDEM_JOURNAL_SIZE].size = 0;
    pthread_mutex_unlock(&journal->lock);
    return position;
}

void tandem_journal_annotate(tandem_journal *journal, tandem_bytes position) {
    pthread_mutex_lock(&journal->lock);
    if (!journal->positions) journal->positions = calloc(TANDEM_JOURNAL_SIZE, sizeof(tandem_bytes));
    tandem_bytes *kept =
        journal->positions ? &journal->positions[journal->appended % TANDEM_JOURNAL_SIZE] : NULL;
    void *copy = kept ? realloc((void *)kept->data, position.size) : NULL;
    if (copy) *kept = (tandem_bytes){memcpy(copy, position.data, position.size), position.size};
    pthread_mutex_unlock(&journal->lock);
}

static bool is_remembered(const tandem_journal *journal, uint64_t position) {
    return journal->appended - position < TANDEM_JOURNAL_SIZE;
}

/* The first entry of a chain, from `position` on, that has `hash` or is forgotten; 0 if the span
 * has none. */
static uint64_t search(const tandem_journal *journal, tandem_span span, uint64_t hash,
                       uint64_t position) {
    const struct tandem_journal_ring *ring = journal->ring;
    while (position > span.after && is_remembered(journal, position) &&
           (position > span.last || ring->entries[position % TANDEM_JOURNAL_SIZE].hash != hash))
        position = ring->entries[position % TANDEM_JOURNAL_SIZE].previous;
    return position > span.after ? position : 0;
}

bool tandem_journal_holds(tandem_journal *journal, tandem_span span, uint64_t hash) {
    if (tandem_span_is_empty(span)) return false;
    pthread_mutex_lock(&journal->lock);
    bool holds = search(journal, span, hash, journal->ring->newest[hash % TANDEM_JOURNAL_SIZE]);
    pthread_mutex_unlock(&journal->lock);
    return holds;
}

bool tandem_journal_positions(tandem_journal *journal, tandem_span span, uint64_t hash,
                              tandem_stamps *positions) {
    pthread_mutex_lock(&journal->lock);
    uint64_t found = search(journal, span, hash, journal->ring->newest[hash % TANDEM_JOURNAL_SIZE]);
    while (found && is_remembered(journal, found) && journal->positions &&
           journal->positions[found % TANDEM_JOURNAL_SIZE].size) {
        tandem_stamps_add(positions, journal->positions[found % TANDEM_JOURNAL_SIZE]);
        found = search(journal, span, hash,
                       journal->ring->entries[found % TANDEM_JOURNAL_SIZE].previous);
    }
    pthread_mutex_unlock(&journal->lock);
    return !found;
}
