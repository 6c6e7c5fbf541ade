#include "feeds/capture/mysql/value.h"

#include "base/error.h"
#include "feeds/capture/mysql/sql.h"

#include <mysql.h>
#include <stdio.h>

enum { COMPRESSED_BLOB = 140, COMPRESSED_VARCHAR = 141, VECTOR = 242 };
/* No name can hold a longer value, so it need only be compared. */
enum { LONGEST_SPELLED = 1 << 18 };
/* A decimal is in groups of nine digits, with a shorter one at each end. */
enum { GROUP_DIGITS = 9, MAX_DECIMAL_SIZE = 32 };

static uint32_t digits_size(unsigned digits) {
    static const uint8_t sizes[GROUP_DIGITS] = {0, 1, 1, 2, 2, 3, 3, 4, 4};
    return digits / GROUP_DIGITS * 4 + sizes[digits % GROUP_DIGITS];
}

static bool read_decimal_layout(binlog_cursor *metadata, binlog_layout *layout) {
    layout->precision = (uint8_t)binlog_number(metadata, 1);
    layout->scale = (uint8_t)binlog_number(metadata, 1);
    if (layout->scale > layout->precision) return false;
    layout->size = digits_size(layout->precision - layout->scale) + digits_size(layout->scale);
    return layout->size && layout->size <= MAX_DECIMAL_SIZE;
}

/* Enums and sets are logged as strings. The real type holds two more bits of a string's size. */
static bool read_string_layout(binlog_cursor *metadata, binlog_layout *layout) {
    uint32_t real_type = (uint32_t)binlog_number(metadata, 1);
    layout->size = (uint32_t)binlog_number(metadata, 1) | (~real_type & 0x30) << 4;
    layout->type = (uint8_t)(real_type | 0x30);
    if (layout->type != MYSQL_TYPE_STRING)
        return layout->type == MYSQL_TYPE_ENUM || layout->type == MYSQL_TYPE_SET;
    layout->count_size = layout->size > 255 ? 2 : 1;
    return true;
}

bool tandem_binlog_layout_read(uint8_t type, binlog_cursor *metadata, binlog_layout *layout) {
    static const uint8_t sizes[] = {
        [MYSQL_TYPE_TINY] = 1,      [MYSQL_TYPE_SHORT] = 2,    [MYSQL_TYPE_INT24] = 3,
        [MYSQL_TYPE_LONG] = 4,      [MYSQL_TYPE_LONGLONG] = 8, [MYSQL_TYPE_YEAR] = 1,
        [MYSQL_TYPE_DATE] = 3,      [MYSQL_TYPE_TIME] = 3,     [MYSQL_TYPE_TIME2] = 3,
        [MYSQL_TYPE_TIMESTAMP] = 4, [MYSQL_TYPE_DATETIME] = 8, [MYSQL_TYPE_TIMESTAMP2] = 4,
        [MYSQL_TYPE_DATETIME2] = 5};
    *layout = (binlog_layout){.type = type, .size = type < sizeof sizes ? sizes[type] : 0};
    switch (type) {
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
        layout->size = (uint32_t)binlog_number(metadata, 1);
        return true;
    case MYSQL_TYPE_TIME2:
    case MYSQL_TYPE_TIMESTAMP2:
    case MYSQL_TYPE_DATETIME2:
        layout->size += (uint32_t)(binlog_number(metadata, 1) + 1) / 2;
        return true;
    case MYSQL_TYPE_BIT:
        layout->precision = (uint8_t)binlog_number(metadata, 1);
        layout->precision += (uint8_t)(binlog_number(metadata, 1) * 8);
        layout->size = (layout->precision + 7U) / 8;
        return true;
    case MYSQL_TYPE_VARCHAR:
    case COMPRESSED_VARCHAR:
        layout->count_size = binlog_number(metadata, 2) > 255 ? 2 : 1;
        return true;
    case MYSQL_TYPE_BLOB:
    case MYSQL_TYPE_GEOMETRY:
    case BINLOG_JSON:
    case COMPRESSED_BLOB:
    case VECTOR:
        layout->count_size = (uint8_t)binlog_number(metadata, 1);
        return layout->count_size >= 1 && layout->count_size <= 4;
    case MYSQL_TYPE_NEWDECIMAL:
        return read_decimal_layout(metadata, layout);
    case MYSQL_TYPE_STRING:
        return read_string_layout(metadata, layout);
    default:
        return layout->size != 0;
    }
}

typedef struct field {
    const binlog_format *format;
    const binlog_layout *layout;
    tandem_bytes value;
} field;

static bool spell_integer(const field *self, tandem_builder *text) {
    uint64_t number = binlog_little_endian(self->value);
    uint64_t sign = UINT64_C(1) << (self->value.size * 8 - 1);
    if (!self->format->is_unsigned && number & sign) {
        tandem_builder_add_char(text, '-');
        number = sign * 2 - number;
    }
    tandem_builder_add_decimal(text, number);
    return true;
}

static bool spell_bit(const field *self, tandem_builder *text) {
    tandem_builder_add_decimal(text, binlog_byte(self->value, 0) & 1);
    return self->layout->precision == 1;
}

static bool spell_year(const field *self, tandem_builder *text) {
    uint64_t year = binlog_byte(self->value, 0);
    tandem_builder_add_decimal(text, year ? 1900 + year : 0);
    return true;
}

static bool spell_date(const field *self, tandem_builder *text) {
    unsigned date = (unsigned)binlog_little_endian(self->value);
    char spelled[24];
    snprintf(spelled, sizeof spelled, "%04u-%02u-%02u", date >> 9, date >> 5 & 15, date & 31);
    tandem_builder_add(text, tandem_str(spelled));
    return true;
}

/* Writes the next `count` digits, of which the first group has `group`. */
static char *write_digits(binlog_cursor *cursor, unsigned count, unsigned group, char *at) {
    for (; count; count -= group, group = (unsigned)tandem_min(count, GROUP_DIGITS)) {
        uint64_t number = binlog_big_endian(binlog_take(cursor, digits_size(group)));
        for (unsigned i = group; i--; number /= 10) at[i] = (char)('0' + number % 10);
        at += group;
    }
    return at;
}

/* So that it sorts as bytes, the first bit is flipped, and all are if it is negative. */
static bool spell_decimal(const field *self, tandem_builder *text) {
    uint8_t bytes[MAX_DECIMAL_SIZE], flip = binlog_byte(self->value, 0) & 0x80 ? 0 : 0xff;
    for (size_t i = 0; i < self->value.size; i++)
        bytes[i] = binlog_byte(self->value, i) ^ flip ^ (i ? 0 : 0x80);
    binlog_cursor cursor = {.rest = {bytes, self->value.size}};
    unsigned scale = self->layout->scale, whole = self->layout->precision - scale;
    char digits[UINT8_MAX + 3] = "0", *first = digits;
    char *end =
        write_digits(&cursor, whole, (whole + GROUP_DIGITS - 1) % GROUP_DIGITS + 1, digits + 1);
    while (first + 1 < end && *first == '0') first++;
    if (scale) *end++ = '.';
    end = write_digits(&cursor, scale, (unsigned)tandem_min(scale, GROUP_DIGITS), end);
    if (flip) tandem_builder_add_char(text, '-');
    tandem_builder_add(text, (tandem_bytes){first, (size_t)(end - first)});
    return true;
}

static bool spell_text(const field *self, tandem_builder *text) {
    size_t start = text->buffer.size;
    if (!tandem_binlog_convert(self->format->charset, self->value, text)) return false;
    while (self->layout->type == MYSQL_TYPE_STRING && text->buffer.size > start &&
           binlog_byte(tandem_builder_bytes(text), text->buffer.size - 1) == ' ')
        text->buffer.size--;
    return true;
}

/* The log leaves out the zeros that end a value of fixed size. */
static void add_hex(tandem_bytes value, size_t from, size_t to, tandem_builder *text) {
    for (size_t i = from; i < to; i++)
        tandem_builder_add_hex(text, (unsigned char)binlog_byte(value, i));
}

static bool spell_binary(const field *self, tandem_builder *text) {
    add_hex(self->value, 0, tandem_max(self->value.size, self->layout->size), text);
    return true;
}

static bool spell_uuid(const field *self, tandem_builder *text) {
    static const size_t edges[] = {0, 4, 6, 8, 10, 16};
    for (size_t i = 1; i < TANDEM_COUNT(edges); i++) {
        if (i > 1) tandem_builder_add_char(text, '-');
        add_hex(self->value, edges[i - 1], edges[i], text);
    }
    return true;
}

/* Number 0 is the empty string. The schema shows '?' for a character of four bytes. */
static bool spell_enum(const field *self, tandem_builder *text) {
    const size_t *ends = (const void *)self->format->label_ends.buffer.data;
    uint64_t number = binlog_little_endian(self->value);
    if (!number) return true;
    if (number > self->format->label_ends.buffer.size / sizeof *ends) return false;
    tandem_bytes label = {tandem_builder_bytes(&self->format->labels).data, ends[number - 1]};
    label = tandem_bytes_after(label, number > 1 ? ends[number - 2] : 0);
    tandem_builder_add(text, label);
    return !memchr(label.data, '?', label.size);
}

static const struct binlog_type {
    const char *names;
    uint8_t logged_as;
    bool (*spell)(const field *self, tandem_builder *text);
} types[] = {
    {"tinyint ", MYSQL_TYPE_TINY, spell_integer},
    {"smallint ", MYSQL_TYPE_SHORT, spell_integer},
    {"mediumint ", MYSQL_TYPE_INT24, spell_integer},
    {"int ", MYSQL_TYPE_LONG, spell_integer},
    {"bigint ", MYSQL_TYPE_LONGLONG, spell_integer},
    {"bit ", MYSQL_TYPE_BIT, spell_bit},
    {"year ", MYSQL_TYPE_YEAR, spell_year},
    {"date ", MYSQL_TYPE_DATE, spell_date},
    {"decimal ", MYSQL_TYPE_NEWDECIMAL, spell_decimal},
    {"char ", MYSQL_TYPE_STRING, spell_text},
    {"varchar ", MYSQL_TYPE_VARCHAR, spell_text},
    {"tinytext text mediumtext longtext ", MYSQL_TYPE_BLOB, spell_text},
    {"binary ", MYSQL_TYPE_STRING, spell_binary},
    {"varbinary ", MYSQL_TYPE_VARCHAR, spell_binary},
    {"tinyblob blob mediumblob longblob ", MYSQL_TYPE_BLOB, spell_binary},
    {"uuid ", MYSQL_TYPE_STRING, spell_uuid},
    {"enum ", MYSQL_TYPE_ENUM, spell_enum},
};

static void read_labels(binlog_format *format, sql_scanner *scanner) {
    while (tandem_sql_accept(scanner, "( , ") && scanner->kind == SQL_STRING) {
        size_t room = scanner->token.size;
        char *label = tandem_builder_extend(&format->labels, room);
        if (!label) return;
        size_t end = format->labels.buffer.size -= room - tandem_sql_unquote(scanner, label, room);
        tandem_builder_add(&format->label_ends, (tandem_bytes){&end, sizeof end});
        tandem_sql_advance(scanner);
    }
}

tandem_status tandem_binlog_format_init(binlog_format *format, const char *data_type,
                                        tandem_bytes column_type, const char *charset) {
    *format = (binlog_format){.charset = tandem_binlog_charset_named(charset ? charset : "")};
    sql_scanner scanner = tandem_sql_scan(&(binlog_query){.sql = tandem_str(data_type)});
    for (size_t i = 0; i < TANDEM_COUNT(types); i++)
        if (tandem_sql_is(&scanner, types[i].names)) format->type = &types[i];

    scanner = tandem_sql_scan(&(binlog_query){.sql = column_type, .has_escapes = true});
    if (tandem_sql_accept(&scanner, "enum ")) read_labels(format, &scanner);
    format->has_fraction =
        tandem_sql_accept(&scanner, "time timestamp datetime ") && tandem_sql_is(&scanner, "( ");
    for (; scanner.kind != SQL_END; tandem_sql_advance(&scanner))
        format->is_unsigned |= tandem_sql_is(&scanner, "unsigned ");
    return format->labels.failed || format->label_ends.failed ? tandem_no_memory() : TANDEM_OK;
}

void tandem_binlog_format_free(binlog_format *format) {
    tandem_builder_free(&format->labels);
    tandem_builder_free(&format->label_ends);
}

bool tandem_binlog_format_fits(const binlog_format *format, const binlog_layout *layout) {
    /* In MariaDB's old form of a time with a fraction, the log does not give the size. */
    if (format->has_fraction)
        return layout->type >= MYSQL_TYPE_TIMESTAMP2 && layout->type <= MYSQL_TYPE_TIME2;
    return !format->type || format->type->logged_as == layout->type ||
           layout->type == COMPRESSED_BLOB || layout->type == COMPRESSED_VARCHAR;
}

bool tandem_binlog_spell(const binlog_format *format, const binlog_layout *layout,
                         tandem_bytes value, tandem_builder *text) {
    return format->type && format->type->logged_as == layout->type &&
           value.size <= LONGEST_SPELLED &&
           format->type->spell(&(field){format, layout, value}, text);
}
