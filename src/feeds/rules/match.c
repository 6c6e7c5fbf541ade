/* Matches a key to the registry's patterns.
 *
 * A placeholder takes one byte or more, and no colon unless it is {name:any}. Where a key can be
 * split in several ways, earlier placeholders take the least. A search notes each place from which
 * a placeholder has failed, and never tries it again: so its time is linear, not exponential. */
#include "feeds/rules/model.h"

typedef struct search {
    const tandem_piece *end;
    const char *text;
    size_t size;
    tandem_bytes *found; /* for each placeholder of the template, in order */
    /* Bit `at` of row n: placeholder n has been extended over text[at] already. */
    unsigned char tried[TANDEM_MAX_PLACEHOLDERS][TANDEM_MAX_KEY_SIZE / 8 + 1];
    size_t cleared_rows;
} search;

/* NOLINTNEXTLINE(misc-no-recursion): once for each placeholder */
static bool match_from(search *self, const tandem_piece *piece, size_t at, size_t row) {
    for (; piece < self->end && !piece->is_placeholder; at += piece++->text.size)
        if (!tandem_bytes_start_with((tandem_bytes){self->text + at, self->size - at}, piece->text))
            return false;
    if (piece == self->end) return at == self->size;

    unsigned char *tried = self->tried[row];
    if (row == self->cleared_rows) memset(self->tried[self->cleared_rows++], 0, self->size / 8 + 1);
    for (size_t last = at; last < self->size; last++) {
        unsigned char bit = (unsigned char)(1U << last % 8);
        if (tried[last / 8] & bit || (self->text[last] == ':' && !piece->takes_colons)) break;
        tried[last / 8] |= bit;
        if (!match_from(self, piece + 1, last + 1, row + 1)) continue;
        self->found[row] = (tandem_bytes){self->text + at, last + 1 - at};
        return true;
    }
    return false;
}

/* Adds to `values`. A name that the pattern has twice must have one value. */
static bool match_level(const tandem_template *template, tandem_bytes name, tandem_bytes *values) {
    if (!name.size || name.size > TANDEM_MAX_KEY_SIZE) return false;
    tandem_bytes found[TANDEM_MAX_PLACEHOLDERS] = {{0}};
    search self; /* too large to zero for each pattern */
    self.end = template->pieces + template->count;
    self.text = name.data;
    self.size = name.size;
    self.found = found;
    self.cleared_rows = 0;
    if (!match_from(&self, template->pieces, 0, 0)) return false;
    const tandem_bytes *next = found;
    for (const tandem_piece *piece = template->pieces; piece < self.end; piece++) {
        if (!piece->is_placeholder) continue;
        if (values[piece->index].size && !tandem_bytes_equal(values[piece->index], *next))
            return false;
        values[piece->index] = *next++;
    }
    return true;
}

const tandem_pattern *tandem_rules_match(const tandem_rules *rules, const tandem_bytes *within,
                                         size_t depth, tandem_bytes key,
                                         tandem_bytes values[TANDEM_MAX_PLACEHOLDERS]) {
    const tandem_pattern_entry *best = NULL;
    for (size_t i = 0; i < rules->pattern_count; i++) {
        const tandem_pattern_entry *entry = &rules->patterns[i];
        if (entry->path.depth != depth || (best && entry->literal_size <= best->literal_size))
            continue;
        tandem_bytes found[TANDEM_MAX_PLACEHOLDERS] = {{0}};
        bool is_match = match_level(&entry->path.levels[depth], key, found);
        for (size_t level = 0; is_match && level < depth; level++)
            is_match = match_level(&entry->path.levels[level], within[level], found);
        if (!is_match) continue;
        best = entry;
        if (values) memcpy(values, found, sizeof found);
    }
    return best ? &best->shown : NULL;
}
