/* What the columns of a table mean, and how their cells become a request. */
#ifndef TANDEM_LAB_COLUMNS_H
#define TANDEM_LAB_COLUMNS_H

#include "lab/trace.h"

/* The cells of one row, each followed by a NUL. */
typedef struct tandem_row {
    tandem_builder text;
    size_t *starts;
    size_t count, capacity;
} tandem_row;

/* Empty past the end of the row. */
static inline const char *tandem_row_cell(const tandem_row *row, size_t index) {
    return index < row->count ? (const char *)row->text.buffer.data + row->starts[index] : "";
}

enum {
    TANDEM_COLUMN_KEY,
    TANDEM_COLUMN_TIME,
    TANDEM_COLUMN_OP,
    TANDEM_COLUMN_SIZE,
    TANDEM_COLUMN_KEY_SIZE,
    TANDEM_COLUMN_TTL,
    TANDEM_COLUMN_TAGS,
    TANDEM_COLUMN_CLIENT,
    TANDEM_COLUMN_COUNT,
    TANDEM_COLUMN_ROLES
};

#define TANDEM_NO_COLUMN SIZE_MAX

typedef struct tandem_columns {
    char *choices;                           /* owns the text of `chosen` */
    const char *chosen[TANDEM_COLUMN_ROLES]; /* the user's names; "" for none, NULL for the usual */
    size_t index[TANDEM_COLUMN_ROLES];
    double unit_ms[TANDEM_COLUMN_ROLES]; /* of a time whose column's name gives one; otherwise 0 */
    bool decimal_comma;
} tandem_columns;

/* Takes the user's ROLE=NAME list, which may be NULL. Free `choices` afterwards. */
tandem_status tandem_columns_choose(tandem_columns *columns, const char *choices);

/* Takes `row` as the header. Returns how many roles it fills, or 0 if the key is not among them. */
size_t tandem_columns_match(tandem_columns *columns, const tandem_row *row);

/* Once the header is settled: checks the user's names, and tells `sink` what it will get. */
tandem_status tandem_columns_begin(const tandem_columns *columns, tandem_input *input,
                                   tandem_sink *sink);

/* Says in `facts` which of the header's columns are used, and for what. */
void tandem_columns_describe(const tandem_columns *columns, const tandem_row *header,
                             tandem_facts *facts);

/* Warns in `facts` if the first row could mean something other than it is taken to. */
void tandem_columns_doubt(const tandem_columns *columns, const tandem_row *row,
                          tandem_facts *facts);

tandem_status tandem_columns_add(const tandem_columns *columns, const tandem_row *row,
                                 tandem_input *input, tandem_sink *sink);

#endif
