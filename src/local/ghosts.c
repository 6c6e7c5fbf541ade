#include "local/ghosts.h"

#include <stdlib.h>

enum { ROW_SIZE = 4, PRINT_BITS = 16, PRINT_MASK = 0xffff };

void tandem_ghosts_fit(tandem_ghosts *ghosts, size_t capacity) {
    size_t wanted = capacity / ROW_SIZE + 1;
    if (wanted * 2 <= ghosts->row_count * 3 + 2 && ghosts->row_count * 2 <= wanted * 3 &&
        ghosts->rows)
        return;
    tandem_ghosts_free(ghosts);
    ghosts->rows = calloc(wanted, sizeof *ghosts->rows);
    ghosts->row_count = ghosts->rows ? wanted : 0;
}

void tandem_ghosts_free(tandem_ghosts *ghosts) {
    free(ghosts->rows);
    *ghosts = (tandem_ghosts){0};
}

static uint64_t *row_of(const tandem_ghosts *ghosts, uint64_t hash) {
    return &ghosts->rows[(hash >> 32) * ghosts->row_count >> 32];
}

static uint64_t print_of(uint64_t hash) {
    uint64_t print = hash >> PRINT_BITS & PRINT_MASK;
    return print + !print;
}

void tandem_ghosts_add(tandem_ghosts *ghosts, uint64_t hash) {
    if (!ghosts->rows) return;
    uint64_t *row = row_of(ghosts, hash);
    *row = *row << PRINT_BITS | print_of(hash);
}

bool tandem_ghosts_take(tandem_ghosts *ghosts, uint64_t hash) {
    if (!ghosts->rows) return false;
    uint64_t *row = row_of(ghosts, hash);
    for (unsigned shift = 0; shift < ROW_SIZE * PRINT_BITS; shift += PRINT_BITS) {
        if ((*row >> shift & PRINT_MASK) != print_of(hash)) continue;
        uint64_t newer = (UINT64_C(1) << shift) - 1;
        *row = (*row & newer) | (*row >> PRINT_BITS & ~newer);
        return true;
    }
    return false;
}
