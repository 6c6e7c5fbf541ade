#include "feeds/capture/json_value.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <time.h>

/* No name is longer than TANDEM_MAX_KEY_SIZE, and PostgreSQL's precision is 1,000 digits. */
enum { MOST_BYTES = TANDEM_MAX_KEY_SIZE, MOST_DECIMAL_BYTES = 512, MOST_SCALE = 1000 };

static const tandem_spelling unknown;

tandem_spelling tandem_spell_text(tandem_builder *text, tandem_bytes bytes) {
    size_t start = text->buffer.size;
    tandem_builder_add(text, bytes);
    return tandem_spelled_since(text, start);
}

static int add_dumped(const char *data, size_t size, void *text) {
    tandem_builder_add(text, (tandem_bytes){data, size});
    return 0;
}

tandem_spelling tandem_spell_opaque(tandem_builder *text, const json_t *value) {
    size_t start = text->buffer.size;
    if (json_dump_callback(value, add_dumped, text, JSON_ENCODE_ANY | JSON_COMPACT)) return unknown;
    return (tandem_spelling){TANDEM_CELL_OPAQUE, start, text->buffer.size - start};
}

tandem_spelling tandem_spell_plain(tandem_builder *text, const json_t *value) {
    if (!value) return unknown;
    if (json_is_null(value)) return (tandem_spelling){.state = TANDEM_CELL_NULL};
    if (json_is_string(value)) return tandem_spell_text(text, tandem_json_string(value));
    if (json_is_boolean(value))
        return tandem_spell_text(text, tandem_str(json_is_true(value) ? "1" : "0"));
    if (json_is_integer(value)) {
        size_t start = text->buffer.size;
        json_int_t number = json_integer_value(value);
        if (number < 0) tandem_builder_add_char(text, '-');
        tandem_builder_add_decimal(text, number < 0 ? -(uint64_t)number : (uint64_t)number);
        return tandem_spelled_since(text, start);
    }
    tandem_bytes digits = tandem_json_long_number(value);
    return digits.data && !strpbrk(digits.data, ".eE") ? tandem_spell_text(text, digits)
                                                       : tandem_spell_opaque(text, value);
}

tandem_spelling tandem_spell_trimmed(const tandem_builder *text, tandem_spelling spelling) {
    const char *data = tandem_spelled_cell(text, spelling).bytes.data;
    while (spelling.state == TANDEM_CELL_TEXT && spelling.size && data[spelling.size - 1] == ' ')
        spelling.size--;
    return spelling;
}

tandem_spelling tandem_spell_days(tandem_builder *text, int64_t days_since_1970) {
    /* The years 1 to 9999. Outside them, databases disagree. */
    if (days_since_1970 < -719162 || days_since_1970 > 2932896) return unknown;
    time_t seconds = (time_t)(days_since_1970 * 86400);
    struct tm day;
    if (!gmtime_r(&seconds, &day)) return unknown;
    char date[40];
    snprintf(date, sizeof date, "%04d-%02d-%02d", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
    return tandem_spell_text(text, tandem_str(date));
}

/* The number of bytes, of `most` + 3 that there is room for; or -1. */
static int decode(tandem_bytes base64, unsigned char *bytes, size_t most) {
    if (!base64.data || base64.size % 4 || base64.size / 4 * 3 > most + 3) return -1;
    const char *text = base64.data;
    int size = EVP_DecodeBlock(bytes, base64.data, (int)base64.size);
    if (size != (int)(base64.size / 4 * 3)) return -1;
    return size ? size - (text[base64.size - 1] == '=') - (text[base64.size - 2] == '=') : 0;
}

tandem_spelling tandem_spell_base64(tandem_builder *text, tandem_bytes base64) {
    /* It makes a name that is too long, whichever way it is spelled. */
    if (base64.size > (size_t)MOST_BYTES / 3 * 4) return tandem_spell_text(text, base64);
    unsigned char bytes[MOST_BYTES + 3];
    int size = decode(base64, bytes, MOST_BYTES);
    size_t start = text->buffer.size;
    for (int i = 0; i < size; i++) tandem_builder_add_hex(text, bytes[i]);
    return size < 0 ? unknown : tandem_spelled_since(text, start);
}

tandem_spelling tandem_spell_latin1(tandem_builder *text, tandem_bytes utf8, size_t least_size) {
    size_t start = text->buffer.size, size = 0;
    const unsigned char *at = utf8.data, *end = at + utf8.size;
    for (; at < end; at++, size++) {
        unsigned byte = *at;
        if (byte > 0xc3) return unknown;
        if (byte >= 0x80) byte = (byte & 3) << 6 | (*++at & 0x3f);
        tandem_builder_add_hex(text, (unsigned char)byte);
    }
    for (; size < least_size; size++) tandem_builder_add_hex(text, 0);
    return tandem_spelled_since(text, start);
}

static void negate(unsigned char *bytes, int size) {
    for (int i = size - 1, carry = 1; i >= 0; i--) {
        carry += (unsigned char)~bytes[i];
        bytes[i] = (unsigned char)carry;
        carry >>= 8;
    }
}

/* Uses `bytes` up, and gives its digits from the last to the first: none for 0. */
static size_t take_digits(unsigned char *bytes, int size, char *digits) {
    size_t count = 0;
    for (int first = 0; first < size;) {
        if (!bytes[first]) {
            first++;
            continue;
        }
        int rest = 0;
        for (int i = first; i < size; i++) {
            rest = rest * 256 + bytes[i];
            bytes[i] = (unsigned char)(rest / 10);
            rest %= 10;
        }
        digits[count++] = (char)('0' + rest);
    }
    return count;
}

tandem_spelling tandem_spell_decimal(tandem_builder *text, tandem_bytes base64, int64_t scale) {
    unsigned char bytes[MOST_DECIMAL_BYTES + 3];
    int size = decode(base64, bytes, MOST_DECIMAL_BYTES);
    if (size <= 0 || scale > MOST_SCALE || scale < -MOST_SCALE) return unknown;
    size_t start = text->buffer.size;
    if (bytes[0] & 0x80) {
        negate(bytes, size);
        tandem_builder_add_char(text, '-');
    }
    char digits[3 * sizeof bytes];
    size_t count = take_digits(bytes, size, digits), places = scale > 0 ? (size_t)scale : 0;
    for (size_t i = tandem_max(count, places + 1); i--;) {
        tandem_builder_add_char(text, (char)(i < count ? digits[i] : '0'));
        if (i && i == places) tandem_builder_add_char(text, '.');
    }
    for (; count && scale < 0; scale++) tandem_builder_add_char(text, '0');
    return tandem_spelled_since(text, start);
}
