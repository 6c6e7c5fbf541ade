#include "local/ghosts.h"

#include <stdlib.h>

#define EACH_GHOST UINT64_C(0x0001000100010001)

enum { ROW_SIZE = 4, GHOST_BITS = 16, PRINT_MASK = 0x10000 - TANDEM_GHOST_STAMPS };

bool tandem_ghosts_fit(tandem_ghosts *ghosts, size_t capacity) {
    size_t wanted = capacity / ROW_SIZE + 1;
    if (wanted * 2 <= ghosts->row_count * 3 + 2 && ghosts->row_count * 2 <= wanted * 3 &&
        ghosts->rows)
        return false;
    tandem_ghosts_free(ghosts);
    ghosts->rows = calloc(wanted, sizeof *ghosts->rows);
    ghosts->row_count = ghosts->rows ? wanted : 0;
    return true;
}

void tandem_ghosts_free(tandem_ghosts *ghosts) {
    free(ghosts->rows);
    *ghosts = (tandem_ghosts){0};
}

static uint64_t *row_of(const tandem_ghosts *ghosts, uint64_t hash) {
    return &ghosts->rows[(hash >> 32) * ghosts->row_count >> 32];
}

/* Never 0, which is an empty place. */
static uint64_t print_of(uint64_t hash) {
    uint64_t print = hash >> GHOST_BITS & PRINT_MASK;
    return print ? print : PRINT_MASK;
}

void tandem_ghosts_add(tandem_ghosts *ghosts, uint64_t hash, unsigned stamp) {
    if (!ghosts->rows) return;
    uint64_t *row = row_of(ghosts, hash);
    *row = *row << GHOST_BITS | print_of(hash) | stamp % TANDEM_GHOST_STAMPS;
}

bool tandem_ghosts_take(tandem_ghosts *ghosts, uint64_t hash, unsigned *stamp) {
    if (!ghosts->rows) return false;
    uint64_t *row = row_of(ghosts, hash);
    uint64_t difference = (*row & PRINT_MASK * EACH_GHOST) ^ print_of(hash) * EACH_GHOST;
    uint64_t matches = (difference - EACH_GHOST) & ~difference & EACH_GHOST << (GHOST_BITS - 1);
    if (!matches) return false;
    int shift = __builtin_ctzll(matches) - (GHOST_BITS - 1);
    if (stamp) *stamp = (*row >> shift) % TANDEM_GHOST_STAMPS;
    uint64_t newer = (UINT64_C(1) << shift) - 1;
    *row = (*row & newer) | (*row >> GHOST_BITS & ~newer);
    return true;
}
