/* What the table and the page both say. */
#ifndef TANDEM_LAB_WORDING_H
#define TANDEM_LAB_WORDING_H

#include "lab/report.h"
#include "lab/text.h"

tandem_text tandem_say_capacity(tandem_capacity capacity);
tandem_text tandem_say_source(const tandem_plan *plan);

#define TANDEM_MOST_CELLS 14

typedef struct tandem_cells {
    size_t count;
    const char *headings[TANDEM_MOST_CELLS];
    tandem_text texts[TANDEM_MOST_CELLS];
} tandem_cells;

/* The row of one score. Every row of an outcome has the same headings. */
void tandem_say_row(const tandem_results *outcome, const tandem_score *score, tandem_cells *row);

/* Each calls `print` with whole sentences: what was replayed, and what size to choose. */
typedef void tandem_printer(const char *text, FILE *out);
void tandem_say_setting(const tandem_results *outcome, tandem_printer *print, FILE *out);
void tandem_say_advice(const tandem_results *outcome, tandem_printer *print, FILE *out);

#endif
