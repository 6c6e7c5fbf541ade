/* The latest invalidations applied here, by the hashes of their names. A read notes its position
 * before it asks Redis or the database, and can then tell whether anything that it depends on has
 * been invalidated since. What has been forgotten counts as invalidated.
 *
 * Locks: `lock` guards the ring, and nothing is taken under it. */
#ifndef TANDEM_ENGINE_JOURNAL_H
#define TANDEM_ENGINE_JOURNAL_H

#include "base/sync.h"
#include "engine/stamps.h"

#include <stdatomic.h>

#define TANDEM_JOURNAL_SIZE 16384

typedef struct tandem_journal {
    pthread_mutex_t lock;
    _Atomic uint64_t appended; /* the position of the newest; the first is 1 */
    struct tandem_journal_ring *ring;
    tandem_bytes *positions; /* of the same entries; NULL until a writer has given one */
} tandem_journal;

/* The positions above `after`, up to and including `last`. */
typedef struct tandem_span {
    uint64_t after, last;
} tandem_span;

/* Destroy it afterwards, whatever this returns. */
bool tandem_journal_init(tandem_journal *journal);
void tandem_journal_destroy(tandem_journal *journal);

/* Returns its position. */
uint64_t tandem_journal_append(tandem_journal *journal, uint64_t hash);

/* Gives the newest entry the writer's position in the database's log, if memory allows. */
void tandem_journal_annotate(tandem_journal *journal, tandem_bytes position);

static inline tandem_span tandem_journal_since(const tandem_journal *journal, uint64_t position) {
    return (tandem_span){position, atomic_load(&journal->appended)};
}

static inline bool tandem_span_is_empty(tandem_span span) { return span.after >= span.last; }

bool tandem_journal_holds(tandem_journal *journal, tandem_span span, uint64_t hash);

/* Adds the writers' positions of the entries with `hash`. False if one has none, or is forgotten.
 */
bool tandem_journal_positions(tandem_journal *journal, tandem_span span, uint64_t hash,
                              tandem_stamps *positions);

#endif
