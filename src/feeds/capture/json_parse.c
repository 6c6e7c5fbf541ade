#include "feeds/capture/json_parse.h"

#include "base/error.h"

#define NUMBER_MEMBER "(number)"
#define SCHEMA_OPENING "{\"schema\":"

enum { SAFE_DIGITS = 18, LARGEST_KEPT_SCHEMA = 256 << 10 };

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static const char *skip_string(const char *at, const char *end) {
    for (at++; at < end && *at != '"'; at++) at += *at == '\\' && at + 1 < end;
    return at < end ? at + 1 : end;
}

static void add_wrapping_numbers(tandem_builder *out, tandem_bytes text) {
    const char *copied = text.data, *end = copied + text.size;
    for (const char *at = copied; at < end;) {
        if (*at != '-' && !is_digit(*at)) {
            at = *at == '"' ? skip_string(at, end) : at + 1;
            continue;
        }
        const char *start = at++;
        while (at < end && is_digit(*at)) at++;
        const char *whole_end = at;
        while (at < end && (is_digit(*at) || (*at && strchr(".eE+-", *at)))) at++;
        if (at == whole_end && at - start <= SAFE_DIGITS) continue;
        tandem_builder_add(out, (tandem_bytes){copied, (size_t)(start - copied)});
        tandem_builder_add(out, tandem_str("{\"" NUMBER_MEMBER "\":\""));
        tandem_builder_add(out, (tandem_bytes){start, (size_t)(at - start)});
        tandem_builder_add(out, tandem_str("\"}"));
        copied = at;
    }
    tandem_builder_add(out, (tandem_bytes){copied, (size_t)(end - copied)});
}

tandem_bytes tandem_json_long_number(const json_t *value) {
    return tandem_json_member(value, NUMBER_MEMBER);
}

/* Parses `prefix` and `text` as one. */
static tandem_status parse(tandem_json_parser *parser, const char *prefix, tandem_bytes text,
                           json_t **value) {
    tandem_builder_reset(&parser->text);
    tandem_builder_add(&parser->text, tandem_str(prefix));
    add_wrapping_numbers(&parser->text, text);
    if (parser->text.failed) return tandem_no_memory();
    json_error_t error;
    tandem_bytes whole = tandem_builder_bytes(&parser->text);
    *value = json_loadb(whole.data, whole.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (*value) return TANDEM_OK;
    /* What follows "near" is a row's data, which does not belong in a log. */
    const char *near = strstr(error.text, " near '");
    return tandem_fail(TANDEM_INVALID, "it is not JSON: %.*s",
                       (int)(near ? (size_t)(near - error.text) : strlen(error.text)), error.text);
}

/* The size of the message as far as the comma after its schema, or 0. */
static size_t measure_opening(tandem_bytes text) {
    const char *start = text.data, *end = start + tandem_min(text.size, LARGEST_KEPT_SCHEMA);
    size_t depth = 0;
    for (const char *at = start + 1; at < end; at = *at == '"' ? skip_string(at, end) : at + 1) {
        if (*at == ',' && !depth) return (size_t)(at + 1 - start);
        if (*at == '{' || *at == '[') depth++;
        if ((*at == '}' || *at == ']') && !depth--) break;
    }
    return 0;
}

/* NULL if it does not start with a schema, or that cannot be kept. */
static const tandem_json_schema *find_schema(tandem_json_parser *parser, tandem_bytes text) {
    if (!tandem_bytes_start_with(text, tandem_str(SCHEMA_OPENING))) return NULL;
    tandem_json_schema *schema = parser->schemas;
    for (; schema < parser->schemas + TANDEM_COUNT(parser->schemas) && schema->value; schema++)
        if (tandem_bytes_start_with(text,
                                    (tandem_bytes){schema->opening.data, schema->opening.size}))
            return schema;

    tandem_bytes opening = {text.data, measure_opening(text)};
    if (!opening.size) return NULL;
    tandem_bytes body = tandem_bytes_after(opening, strlen(SCHEMA_OPENING));
    body.size--;
    json_t *value = NULL;
    schema = &parser->schemas[parser->next_schema % TANDEM_COUNT(parser->schemas)];
    if (parse(parser, "", body, &value) != TANDEM_OK ||
        !tandem_buffer_assign(&schema->opening, opening)) {
        json_decref(value);
        return NULL;
    }
    json_decref(schema->value);
    schema->value = value;
    parser->next_schema++;
    return schema;
}

tandem_status tandem_json_parse(tandem_json_parser *parser, tandem_bytes text, json_t **value) {
    *value = NULL;
    const tandem_json_schema *schema = find_schema(parser, text);
    if (!schema) return parse(parser, "", text, value);
    tandem_status status =
        parse(parser, "{", tandem_bytes_after(text, schema->opening.size), value);
    if (status != TANDEM_OK || !json_object_set_nocheck(*value, "schema", schema->value))
        return status;
    json_decref(*value);
    *value = NULL;
    return tandem_no_memory();
}

void tandem_json_parser_free(tandem_json_parser *parser) {
    tandem_builder_free(&parser->text);
    for (size_t i = 0; i < TANDEM_COUNT(parser->schemas); i++) {
        tandem_buffer_free(&parser->schemas[i].opening);
        json_decref(parser->schemas[i].value);
    }
}
