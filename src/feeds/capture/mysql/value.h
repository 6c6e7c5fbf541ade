/* Steps over the values in a row, and spells them as docs/rules.md says. No I/O. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_VALUE_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_VALUE_H

#include "feeds/capture/mysql/charset.h"
#include "feeds/capture/mysql/cursor.h"

/* What a table map says of a column. */
typedef struct binlog_layout {
    uint8_t type;
    uint8_t count_size; /* of the count before a value; 0 if each has `size` bytes */
    uint8_t precision, scale;
    uint32_t size;
} binlog_layout;

enum { BINLOG_JSON = 245 };

/* Reads the column's share of the map's `metadata`. False for a type that is not known. */
bool tandem_binlog_layout_read(uint8_t type, binlog_cursor *metadata, binlog_layout *layout);

static inline tandem_bytes binlog_take_value(binlog_cursor *row, const binlog_layout *layout) {
    return layout->count_size ? binlog_counted(row, layout->count_size)
                              : binlog_take(row, layout->size);
}

/* What the schema adds. */
typedef struct binlog_format {
    const struct binlog_type *type; /* NULL if it has no spelling */
    const binlog_charset *charset;
    bool is_unsigned;
    bool has_fraction;
    tandem_builder labels, label_ends; /* of an enum; the ends are size_t */
} binlog_format;

/* From information_schema's DATA_TYPE, COLUMN_TYPE and CHARACTER_SET_NAME, which may be NULL. */
tandem_status tandem_binlog_format_init(binlog_format *format, const char *data_type,
                                        tandem_bytes column_type, const char *charset);
void tandem_binlog_format_free(binlog_format *format);

/* Whether the two can be of one column. */
bool tandem_binlog_format_fits(const binlog_format *format, const binlog_layout *layout);

/* Adds `value` to `text`. False if it has no certain spelling. */
bool tandem_binlog_spell(const binlog_format *format, const binlog_layout *layout,
                         tandem_bytes value, tandem_builder *text);

#endif
