#include "feeds/capture/json_decoder.h"

#include "base/error.h"

#include <stdlib.h>

tandem_status tandem_json_format_parse(const char *name, tandem_json_format *format) {
    *format = !name                       ? TANDEM_JSON_EITHER
              : !strcmp(name, "debezium") ? TANDEM_JSON_DEBEZIUM
                                          : TANDEM_JSON_CANAL;
    if (*format != TANDEM_JSON_CANAL || !strcmp(name, "canal")) return TANDEM_OK;
    return tandem_fail(TANDEM_INVALID, "unknown format '%.40s'; give debezium or canal", name);
}

void tandem_json_set_time(tandem_json_decoder *decoder, const json_t *ms_since_1970) {
    json_int_t ms = json_integer_value(ms_since_1970);
    decoder->committed_us = ms > 0 && ms < INT64_MAX / 1000 ? ms * 1000 : 0;
}

tandem_json_column *tandem_json_add_column(tandem_json_decoder *decoder, tandem_bytes name) {
    tandem_json_column *columns = tandem_array_grow(decoder->columns, decoder->column_count,
                                                    &decoder->column_capacity, sizeof *columns);
    if (!columns) return NULL;
    decoder->columns = columns;
    columns[decoder->column_count] = (tandem_json_column){.name = name};
    return &columns[decoder->column_count++];
}

void tandem_json_add_reading(tandem_json_decoder *decoder, tandem_json_value *value,
                             tandem_spelling reading) {
    if (!reading.state) return;
    if (!value->count) {
        value->first = decoder->readings.buffer.size / sizeof reading;
        value->count = 1;
        tandem_builder_add(&decoder->readings, (tandem_bytes){&value->likely, sizeof reading});
    }
    tandem_builder_add(&decoder->readings, (tandem_bytes){&reading, sizeof reading});
    value->count++;
}

static tandem_cell to_cell(const tandem_json_decoder *decoder, tandem_json_value value,
                           const tandem_cell *readings) {
    if (!value.count) return tandem_spelled_cell(&decoder->text, value.likely);
    return (tandem_cell){TANDEM_CELL_ONE_OF,
                         {readings + value.first, value.count * sizeof *readings}};
}

static tandem_status give_cells(tandem_json_decoder *decoder, tandem_change_kind kind) {
    const tandem_spelling *spellings = (void *)decoder->readings.buffer.data;
    size_t count = decoder->column_count;
    size_t reading_count = decoder->readings.buffer.size / sizeof *spellings;
    tandem_builder_reset(&decoder->arrays);
    tandem_cell *before = (void *)tandem_builder_extend(
        &decoder->arrays,
        (2 * count + reading_count) * sizeof(tandem_cell) + (count + 1) * sizeof(tandem_bytes));
    if (!before || decoder->text.failed || decoder->readings.failed) return tandem_no_memory();
    tandem_cell *after = before + count, *readings = after + count;
    tandem_bytes *names = (void *)(readings + reading_count);
    for (size_t i = 0; i < reading_count; i++)
        readings[i] = tandem_spelled_cell(&decoder->text, spellings[i]);
    for (size_t i = 0; i < count; i++) {
        names[i] = decoder->columns[i].name;
        before[i] = to_cell(decoder, decoder->columns[i].before, readings);
        after[i] = to_cell(decoder, decoder->columns[i].after, readings);
    }
    tandem_change change = {kind, decoder->schema, decoder->table, names, count, before, after};
    return decoder->take(decoder->context, &change, decoder->committed_us);
}

tandem_status tandem_json_give(tandem_json_decoder *decoder, tandem_change_kind kind) {
    bool is_wanted = kind == TANDEM_CHANGE_EVERYTHING ||
                     tandem_rules_cover(decoder->rules, decoder->schema, decoder->table);
    tandem_status status = is_wanted ? give_cells(decoder, kind) : TANDEM_OK;
    decoder->column_count = 0;
    tandem_builder_reset(&decoder->text);
    tandem_builder_reset(&decoder->readings);
    return status;
}

static bool is_in_word(char byte) {
    char letter = tandem_ascii_lower(byte);
    return (letter >= 'a' && letter <= 'z') || (byte >= '0' && byte <= '9') || byte == '_';
}

static bool has_word(tandem_bytes sql, tandem_bytes word) {
    const char *text = sql.data;
    for (size_t at = 0; at + word.size <= sql.size; at++)
        if ((!at || !is_in_word(text[at - 1])) &&
            (at + word.size == sql.size || !is_in_word(text[at + word.size])) &&
            tandem_names_match((tandem_bytes){text + at, word.size}, word))
            return true;
    return false;
}

tandem_status tandem_json_give_statement(tandem_json_decoder *decoder, tandem_bytes sql) {
    if ((has_word(sql, tandem_str("drop")) || has_word(sql, tandem_str("replace"))) &&
        (has_word(sql, tandem_str("database")) || has_word(sql, tandem_str("schema"))))
        return tandem_json_give(decoder, TANDEM_CHANGE_EVERYTHING);
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; status == TANDEM_OK &&
                       tandem_rules_table(decoder->rules, i, &decoder->schema, &decoder->table);
         i++)
        if (has_word(sql, decoder->table)) status = tandem_json_give(decoder, TANDEM_CHANGE_TABLE);
    return status;
}

static tandem_status decode_event(tandem_json_decoder *decoder, const json_t *event) {
    if (json_is_null(event)) return TANDEM_OK; /* a tombstone, as Kafka's tools print it */
    if (!json_is_object(event)) return tandem_fail(TANDEM_MISS, "it is not a JSON object");
    bool is_canal = json_object_get(event, "isDdl") ||
                    (json_object_get(event, "type") && json_object_get(event, "database"));
    if (decoder->format == (is_canal ? TANDEM_JSON_DEBEZIUM : TANDEM_JSON_CANAL))
        return tandem_fail(TANDEM_MISS, is_canal ? "it looks like Canal's, not Debezium's"
                                                 : "it is not one of Canal's flat messages");
    return is_canal ? tandem_canal_decode(decoder, event) : tandem_debezium_decode(decoder, event);
}

/* Gives all that an unreadable event may have been about, and keeps the reason as the last error.
 */
static tandem_status stand_in(tandem_json_decoder *decoder) {
    char *reason = strdup(tandem_last_error());
    decoder->column_count = 0;
    tandem_status status = tandem_json_give(
        decoder, decoder->table.size ? TANDEM_CHANGE_TABLE : TANDEM_CHANGE_EVERYTHING);
    if (status == TANDEM_OK) status = tandem_fail(TANDEM_MISS, "%s", reason ? reason : "");
    free(reason);
    return status;
}

tandem_status tandem_json_decode(tandem_json_decoder *decoder, tandem_bytes key,
                                 tandem_bytes body) {
    if (!body.size) return TANDEM_OK; /* a tombstone, which follows a delete */
    decoder->key = key;
    decoder->schema = decoder->table = tandem_str("");
    decoder->committed_us = 0;
    decoder->column_count = 0;
    decoder->advice = NULL;
    json_t *event;
    tandem_status status = tandem_json_parse(&decoder->parser, body, &event);
    if (status == TANDEM_INVALID)
        status = TANDEM_MISS;
    else if (status == TANDEM_OK)
        status = decode_event(decoder, event);
    if (status == TANDEM_MISS) status = stand_in(decoder);
    json_decref(event);
    return status;
}

void tandem_json_decoder_free(tandem_json_decoder *decoder) {
    tandem_json_parser_free(&decoder->parser);
    tandem_builder_free(&decoder->text);
    tandem_builder_free(&decoder->readings);
    tandem_builder_free(&decoder->arrays);
    free(decoder->columns);
}
