#include "feeds/capture/debezium_value.h"

#include <stdlib.h>

/* What a decimal of no known type is taken to have at most: SQL Server's and Oracle's places, which
 * are more than MySQL's, and the 86 digits that fit in this much base64. */
enum { MOST_GUESSED_SCALE = 38, MOST_GUESSED_DECIMAL_SIZE = 48 };

static bool is_unavailable(const json_t *value) {
    tandem_bytes text = tandem_json_string(json_is_array(value) ? json_array_get(value, 0) : value);
    return tandem_text_is(text, "__debezium_unavailable_value") ||
           tandem_text_is(text, "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="); /* as bytes */
}

bool tandem_debezium_may_be_filler(const json_t *value, const json_t *field) {
    if (json_equal(value, json_object_get(field, "default")) || is_unavailable(value)) return true;
    if (json_is_integer(value)) return json_integer_value(value) == 0;
    tandem_bytes text =
        json_is_string(value) ? tandem_json_string(value) : tandem_json_long_number(value);
    if (!text.data) return !json_is_true(value);
    /* Zero as a number, a time or a UUID; as a decimal's bytes; and the other empty values. */
    return strspn(text.data, "0.-:Z") == text.size || tandem_text_is(text, "AA==") ||
           tandem_text_is(text, "{}") || tandem_text_is(text, "P0Y0M0DT0H0M0S") ||
           tandem_bytes_start_with(text, tandem_str("1970-01-01"));
}

static tandem_spelling spell_date(tandem_builder *text, const json_t *value) {
    if (json_is_integer(value)) return tandem_spell_days(text, json_integer_value(value));
    tandem_bytes date = tandem_json_string(value);
    if (date.size == 11 && ((const char *)date.data)[10] == 'Z') date.size--;
    return date.size == 10 ? tandem_spell_text(text, date) : (tandem_spelling){0};
}

/* As bytes; as bytes with their own scale; or, by the converter's decimal.format, as a number. */
static tandem_spelling spell_decimal(tandem_builder *text, const json_t *value, int64_t scale) {
    const json_t *own_scale = json_object_get(value, "scale");
    if (json_is_integer(own_scale))
        return tandem_spell_decimal(text, tandem_json_member(value, "value"),
                                    json_integer_value(own_scale));
    if (json_is_integer(value) && scale == 0) return tandem_spell_plain(text, value);
    tandem_bytes digits =
        json_is_string(value) ? tandem_json_string(value) : tandem_json_long_number(value);
    if (!digits.data) return (tandem_spelling){0};
    const char *point = strchr(digits.data, '.');
    if (json_is_string(value) && !point) return tandem_spell_decimal(text, digits, scale);
    /* A double has lost its trailing zeros, and perhaps more. */
    bool is_exact =
        !strpbrk(digits.data, "eE") && (int64_t)(point ? strlen(point + 1) : 0) == scale;
    return is_exact ? tandem_spell_text(text, digits) : (tandem_spelling){0};
}

/* What the schema says, in the terms of the rules' `types`. False if the type is opaque. */
static bool read_field(const json_t *field, tandem_hint *hint) {
    tandem_bytes type = tandem_json_member(field, "type"), name = tandem_json_member(field, "name");
    const char *last_dot = name.data ? strrchr(name.data, '.') : NULL;
    tandem_bytes logical = last_dot ? tandem_str(last_dot + 1) : name;
    if (tandem_text_is(logical, "Date") || tandem_text_is(logical, "IsoDate")) {
        hint->kind = TANDEM_HINT_DATE;
    } else if (tandem_text_is(logical, "Decimal") ||
               tandem_text_is(logical, "VariableScaleDecimal")) {
        const char *scale = tandem_json_member(json_object_get(field, "parameters"), "scale").data;
        *hint = (tandem_hint){TANDEM_HINT_DECIMAL, scale ? (int)strtol(scale, NULL, 10) : 0};
    } else if (name.size) {
        return tandem_text_is(logical, "Uuid") || tandem_text_is(logical, "Enum") ||
               tandem_text_is(logical, "Year");
    } else if (tandem_text_is(type, "bytes")) {
        hint->kind = TANDEM_HINT_BINARY;
    } else if (hint->kind == TANDEM_HINT_DECIMAL && tandem_text_is(type, "string")) {
        hint->kind = TANDEM_HINT_NONE; /* decimal.handling.mode is string */
    }
    return !tandem_text_is(type, "double") && !tandem_bytes_start_with(type, tandem_str("float"));
}

static tandem_spelling spell(tandem_builder *text, const json_t *value, tandem_hint hint) {
    switch (hint.kind) {
    case TANDEM_HINT_DATE:
        return spell_date(text, value);
    case TANDEM_HINT_DECIMAL:
        return spell_decimal(text, value, hint.scale);
    case TANDEM_HINT_BINARY:
        return tandem_spell_base64(text, tandem_json_string(value));
    case TANDEM_HINT_CHAR:
        return tandem_spell_trimmed(text, tandem_spell_plain(text, value));
    default:
        return tandem_spell_plain(text, value);
    }
}

bool tandem_debezium_may_hide_null(const json_t *value, const tandem_debezium_type *type) {
    if (type->is_key || type->column.has_exact_nulls) return false;
    return !type->field || (json_is_true(json_object_get(type->field, "optional")) &&
                            json_equal(value, json_object_get(type->field, "default")));
}

/* By default a BIGINT UNSIGNED is given as a signed one. */
static tandem_spelling spell_unsigned(tandem_builder *text, const json_t *value) {
    const char *digits = tandem_json_long_number(value).data;
    int64_t number = digits ? strtoll(digits, NULL, 10) : json_integer_value(value);
    char room[TANDEM_DECIMAL_SIZE];
    return number < 0 ? tandem_spell_text(text, tandem_decimal((uint64_t)number, room))
                      : (tandem_spelling){0};
}

/* With no schema a date looks like an integer, and bytes and decimals like text. */
static void guess_types(tandem_json_decoder *decoder, const json_t *value,
                        tandem_json_value *read) {
    tandem_builder *text = &decoder->text;
    tandem_bytes string = tandem_json_string(value);
    size_t known = read->count;
    if (json_is_integer(value) || (string.size == 11 && ((const char *)string.data)[4] == '-'))
        tandem_json_add_reading(decoder, read, spell_date(text, value));
    tandem_spelling bytes = string.size ? tandem_spell_base64(text, string) : (tandem_spelling){0};
    tandem_json_add_reading(decoder, read, bytes);
    bool may_be_decimal = bytes.state && string.size <= MOST_GUESSED_DECIMAL_SIZE;
    for (int scale = 0; may_be_decimal && scale <= MOST_GUESSED_SCALE; scale++)
        tandem_json_add_reading(decoder, read, tandem_spell_decimal(text, string, scale));
    if (read->count != known && !decoder->advice)
        decoder->advice =
            "the events have no schemas, so a name is invalidated for each type that "
            "a value may have; give the rule `types`, as in {id: integer, slug: text}";
}

static void add_spellings(tandem_json_decoder *decoder, const json_t *value,
                          const tandem_debezium_type *type, tandem_json_value *read) {
    tandem_hint_kind stated = type->column.hint.kind;
    bool may_be_long = type->field
                           ? tandem_text_is(tandem_json_member(type->field, "type"), "int64")
                           : stated <= TANDEM_HINT_INTEGER;
    if (type->is_mysql && may_be_long)
        tandem_json_add_reading(decoder, read, spell_unsigned(&decoder->text, value));
    /* Only MySQL takes the padding off a char(n), and no schema tells that from a varchar. */
    tandem_spelling trimmed = tandem_spell_trimmed(&decoder->text, read->likely);
    if (!type->is_mysql && !stated && trimmed.size != read->likely.size)
        tandem_json_add_reading(decoder, read, trimmed);
    if (!type->field && !stated) guess_types(decoder, value, read);
}

tandem_json_value tandem_debezium_value(tandem_json_decoder *decoder, const json_t *value,
                                        const tandem_debezium_type *type) {
    tandem_json_value read = {0};
    if (!value || is_unavailable(value)) return read;
    if (json_is_null(value)) return (tandem_json_value){.likely.state = TANDEM_CELL_NULL};
    tandem_hint hint = type->column.hint;
    if (json_object_get(value, "scale")) hint.kind = TANDEM_HINT_DECIMAL;
    if (read_field(type->field, &hint)) read.likely = spell(&decoder->text, value, hint);
    if (!read.likely.state) read.likely = tandem_spell_opaque(&decoder->text, value);
    if (!type->column.is_spelled || read.likely.state != TANDEM_CELL_TEXT) return read;
    add_spellings(decoder, value, type, &read);
    if (tandem_debezium_may_hide_null(value, type))
        tandem_json_add_reading(decoder, &read, (tandem_spelling){.state = TANDEM_CELL_NULL});
    return read;
}
