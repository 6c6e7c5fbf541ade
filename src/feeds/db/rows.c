/* A result is one string of all its cells, the columns' names first, and where each lies in it. */
#include "feeds/db/driver.h"

#include <stdlib.h>

typedef struct place {
    size_t offset, size;
    bool is_null;
} place;

void tandem_db_rows_add(tandem_db_rows *rows, tandem_bytes cell) {
    place where = {rows->data.buffer.size, cell.size, !cell.data};
    tandem_builder_add(&rows->cells, (tandem_bytes){&where, sizeof where});
    if (cell.data) tandem_builder_add(&rows->data, cell);
    tandem_builder_add_char(&rows->data, '\0');
}

static tandem_bytes cell_at(const tandem_db_rows *rows, size_t index) {
    place where;
    memcpy(&where, rows->cells.buffer.data + index * sizeof where, sizeof where);
    if (where.is_null) return (tandem_bytes){0};
    return (tandem_bytes){rows->data.buffer.data + where.offset, where.size};
}

tandem_bytes tandem_db_cell(const tandem_db_rows *rows, size_t row, size_t column) {
    return cell_at(rows, (row + 1) * rows->columns + column);
}

int64_t tandem_db_cell_number(const tandem_db_rows *rows, size_t row, size_t column) {
    const char *text = tandem_db_cell(rows, row, column).data;
    return text ? strtoll(text, NULL, 10) : 0;
}

const char *tandem_db_column_name(const tandem_db_rows *rows, size_t column) {
    return cell_at(rows, column).data;
}

void tandem_db_rows_free(tandem_db_rows *rows) {
    tandem_builder_free(&rows->data);
    tandem_builder_free(&rows->cells);
    *rows = (tandem_db_rows){0};
}
