/* Remembers roughly the last so many keys that left a shard, in two bytes each: a fingerprint and a
 * stamp of the caller's. A key has a row of four, and the oldest of a row makes way. One key in a
 * thousand is mistaken for another, which costs a little hit ratio. */
#ifndef TANDEM_LOCAL_GHOSTS_H
#define TANDEM_LOCAL_GHOSTS_H

#include <tandem.h>

#define TANDEM_GHOST_STAMPS 16U /* stamps are kept modulo this */

typedef struct tandem_ghosts {
    uint64_t *rows;
    size_t row_count;
} tandem_ghosts;

/* If the size is far from `capacity`, starts again at that size, and returns true. */
bool tandem_ghosts_fit(tandem_ghosts *ghosts, size_t capacity);
void tandem_ghosts_free(tandem_ghosts *ghosts);
void tandem_ghosts_add(tandem_ghosts *ghosts, uint64_t hash, unsigned stamp);

/* Whether the key is remembered; it no longer is afterwards. `stamp` may be NULL. */
bool tandem_ghosts_take(tandem_ghosts *ghosts, uint64_t hash, unsigned *stamp);

static inline size_t tandem_ghosts_cost(const tandem_ghosts *ghosts) {
    return ghosts->row_count * sizeof *ghosts->rows;
}

#endif
