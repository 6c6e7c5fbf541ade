/* Spells the values in JSON events as docs/rules.md says. Each function adds to `text`. */
#ifndef TANDEM_FEEDS_CAPTURE_JSON_VALUE_H
#define TANDEM_FEEDS_CAPTURE_JSON_VALUE_H

#include "feeds/capture/json_parse.h"

#include <tandem/feeds/rules.h>

/* A cell whose bytes are in a builder, which may still move. Zeroed, it is unknown. */
typedef struct tandem_spelling {
    tandem_cell_state state;
    size_t start, size;
} tandem_spelling;

/* The text that was added from `start` on. */
static inline tandem_spelling tandem_spelled_since(const tandem_builder *text, size_t start) {
    return (tandem_spelling){TANDEM_CELL_TEXT, start, text->buffer.size - start};
}

static inline tandem_cell tandem_spelled_cell(const tandem_builder *text,
                                              tandem_spelling spelling) {
    const char *data = tandem_builder_bytes(text).data;
    return (tandem_cell){spelling.state, {data + spelling.start, spelling.size}};
}

tandem_spelling tandem_spell_text(tandem_builder *text, tandem_bytes bytes);
tandem_spelling tandem_spell_opaque(tandem_builder *text, const json_t *value);

/* By its JSON type: null, a boolean, an integer of any size or a string. The rest is opaque. */
tandem_spelling tandem_spell_plain(tandem_builder *text, const json_t *value);

/* `spelling` without its trailing spaces. */
tandem_spelling tandem_spell_trimmed(const tandem_builder *text, tandem_spelling spelling);

/* These give an unknown cell if the value is not what they take. */
tandem_spelling tandem_spell_days(tandem_builder *text, int64_t days_since_1970);
tandem_spelling tandem_spell_base64(tandem_builder *text, tandem_bytes base64);
/* One byte for each character of `utf8`, then zeros up to `least_size`. */
tandem_spelling tandem_spell_latin1(tandem_builder *text, tandem_bytes utf8, size_t least_size);
/* A big-endian two's complement integer, divided by ten to the power of `scale`. */
tandem_spelling tandem_spell_decimal(tandem_builder *text, tandem_bytes base64, int64_t scale);

#endif
