/* Fills templates in from a row, with no allocation. */
#ifndef TANDEM_FEEDS_RULES_RENDER_H
#define TANDEM_FEEDS_RULES_RENDER_H

#include "feeds/rules/model.h"

/* One of the cells of a column that is TANDEM_CELL_ONE_OF. */
typedef struct tandem_choice {
    size_t column;
    tandem_cell cell;
    size_t
        combinations; /* of this column's cells with those of the columns that were chosen before */
    const struct tandem_choice *before;
} tandem_choice;

/* The old or the new side of a change, as one rule sees it. */
typedef struct tandem_rule_row {
    const tandem_cell *cells;   /* NULL if all are unknown */
    const tandem_cell *earlier; /* for those that are unchanged; may be NULL */
    const size_t *places;       /* of each of the rule's columns in `cells`, or TANDEM_NO_COLUMN */
    bool is_new;
    const tandem_choice *choice; /* or NULL */
} tandem_rule_row;

/* Never TANDEM_CELL_UNCHANGED. */
static inline tandem_cell tandem_rule_row_cell(const tandem_rule_row *row, size_t column) {
    static const tandem_cell unknown = {TANDEM_CELL_UNKNOWN, {NULL, 0}};
    if (!row->cells || row->places[column] == TANDEM_NO_COLUMN) return unknown;
    for (const tandem_choice *choice = row->choice; choice; choice = choice->before)
        if (choice->column == column) return choice->cell;
    tandem_cell cell = row->cells[row->places[column]];
    if (cell.state == TANDEM_CELL_UNCHANGED && row->earlier)
        cell = row->earlier[row->places[column]];
    return cell.state == TANDEM_CELL_UNCHANGED ? unknown : cell;
}

typedef enum tandem_rendered {
    TANDEM_RENDERED,
    TANDEM_RENDERED_NOTHING, /* no entry can have this name: it has a NULL, or is too long */
    TANDEM_RENDERED_UNKNOWN,
    TANDEM_RENDERED_OPAQUE,
    TANDEM_RENDERED_DOTS, /* a value makes "." or ".." in a URL's path */
    TANDEM_RENDERED_TOO_LONG
} tandem_rendered;

typedef struct tandem_rendering {
    tandem_rendered outcome;
    size_t column; /* to blame, if it is not rendered */
    size_t count;  /* of the levels that are known, outermost first */
    tandem_bytes levels[TANDEM_MAX_DEPTH + 1];
    size_t used;
    char text[4 * TANDEM_MAX_KEY_SIZE];
} tandem_rendering;

void tandem_render(tandem_template_path path, tandem_feeds_kind kind, const tandem_rule_row *row,
                   tandem_rendering *out);

#endif
