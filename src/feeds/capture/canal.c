/* Canal's flat messages. Each value is a string, and `mysqlType` has each column's type. */
#include "feeds/capture/json_decoder.h"

#include "base/error.h"

#include <stdlib.h>

static bool is_among(tandem_bytes word, const char *const *words) {
    for (; *words; words++)
        if (tandem_names_match(word, tandem_str(*words))) return true;
    return false;
}
#define IS_AMONG(word, ...) is_among(word, (const char *const[]){__VA_ARGS__, NULL})

/* Canal gives an enum's number, from 1. Its label is in the type, as in enum('a','it''s'). */
static tandem_spelling spell_enum(tandem_builder *text, tandem_bytes value, const char *type) {
    if (!value.size || strspn(value.data, "0123456789") != value.size)
        return tandem_spell_text(text, value);
    size_t start = text->buffer.size;
    unsigned long wanted = strtoul(value.data, NULL, 10), number = 0;
    for (const char *at = strchr(type, '\''); at && number < wanted; at = strchr(at + 1, '\'')) {
        number++;
        for (at++; *at != '\'' || at[1] == '\''; at++) {
            /* Servers differ in how they show a backslash. */
            if (!*at || (*at == '\\' && number == wanted)) return (tandem_spelling){0};
            at += *at == '\'';
            if (number == wanted) tandem_builder_add_char(text, *at);
        }
    }
    return number == wanted ? tandem_spelled_since(text, start) : (tandem_spelling){0};
}

static tandem_spelling spell(tandem_builder *text, const json_t *json, const char *type) {
    tandem_bytes value = tandem_json_string(json);
    if (!value.data || !type || !*type) return tandem_spell_plain(text, json);
    tandem_bytes base = {type, strcspn(type, "( ")};
    unsigned long width = type[base.size] == '(' ? strtoul(type + base.size + 1, NULL, 10) : 1;
    if (IS_AMONG(base, "tinyint", "smallint", "mediumint", "int", "integer", "bigint", "year")) {
        while (value.size > 1 && *(const char *)value.data == '0')
            value = tandem_bytes_after(value, 1);
        return tandem_spell_text(text, value);
    }
    if (IS_AMONG(base, "varchar", "tinytext", "text", "mediumtext", "longtext", "date", "decimal",
                 "numeric") ||
        (IS_AMONG(base, "bit") && width == 1) ||
        (IS_AMONG(base, "uuid") && value.size == 36 &&
         strspn(value.data, "0123456789abcdef-") == 36))
        return tandem_spell_text(text, value);
    if (IS_AMONG(base, "char")) return tandem_spell_trimmed(text, tandem_spell_text(text, value));
    if (IS_AMONG(base, "enum")) return spell_enum(text, value, type);
    if (IS_AMONG(base, "binary")) return tandem_spell_latin1(text, value, tandem_min(width, 255));
    if (IS_AMONG(base, "varbinary", "tinyblob", "blob", "mediumblob", "longblob"))
        return tandem_spell_latin1(text, value, 0);
    return tandem_spell_opaque(text, json);
}

/* `old` has only the columns that an update changed. */
static tandem_status give_row(tandem_json_decoder *decoder, tandem_change_kind kind, json_t *row,
                              const json_t *old, const json_t *types) {
    if (!json_is_object(row)) return tandem_fail(TANDEM_MISS, "a row is not a JSON object");
    const char *name;
    json_t *value;
    json_object_foreach(row, name, value) {
        if (!tandem_rules_use_column(decoder->rules, decoder->schema, decoder->table,
                                     tandem_str(name)))
            continue;
        tandem_json_column *column = tandem_json_add_column(decoder, tandem_str(name));
        if (!column) return tandem_no_memory();
        const char *type = json_string_value(json_object_get(types, name));
        column->after.likely = spell(&decoder->text, value, type);
        const json_t *earlier = json_object_get(old, name);
        /* An update with an empty `old` comes from a binlog that lacks the old values. */
        if (earlier)
            column->before.likely = spell(&decoder->text, earlier, type);
        else if (kind == TANDEM_CHANGE_DELETE || json_object_size(old))
            column->before = column->after;
    }
    return tandem_json_give(decoder, kind);
}

static tandem_status give_rows(tandem_json_decoder *decoder, tandem_change_kind kind,
                               const json_t *event) {
    if (!decoder->table.size) return tandem_fail(TANDEM_MISS, "it names no table");
    if (!tandem_rules_cover(decoder->rules, decoder->schema, decoder->table)) return TANDEM_OK;
    const json_t *rows = json_object_get(event, "data"), *old = json_object_get(event, "old");
    if (kind == TANDEM_CHANGE_DELETE && !json_array_size(rows)) rows = old;
    size_t count = json_array_size(rows);
    if (!count) return tandem_fail(TANDEM_MISS, "it has no rows; set binlog_format to ROW");
    if (kind != TANDEM_CHANGE_UPDATE || json_array_size(old) != count) old = NULL;
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; status == TANDEM_OK && i < count; i++)
        status = give_row(decoder, kind, json_array_get(rows, i), json_array_get(old, i),
                          json_object_get(event, "mysqlType"));
    return status;
}

tandem_status tandem_canal_decode(tandem_json_decoder *decoder, const json_t *event) {
    tandem_bytes type = tandem_json_member(event, "type"), sql = tandem_json_member(event, "sql");
    decoder->schema = tandem_json_member(event, "database");
    decoder->table = tandem_json_member(event, "table");
    tandem_json_set_time(decoder, json_object_get(event, "es"));
    if (IS_AMONG(type, "CINDEX", "DINDEX", "GTID", "MHEARTBEAT", "XACOMMIT", "XAROLLBACK"))
        return TANDEM_OK;
    if (json_is_true(json_object_get(event, "isDdl")) ||
        IS_AMONG(type, "CREATE", "ALTER", "ERASE", "TRUNCATE", "RENAME", "QUERY")) {
        if (!sql.size) return tandem_fail(TANDEM_MISS, "its statement is missing");
        /* It may be about more tables than the one that Canal names. */
        return tandem_json_give_statement(decoder, sql);
    }
    if (IS_AMONG(type, "INSERT")) return give_rows(decoder, TANDEM_CHANGE_INSERT, event);
    if (IS_AMONG(type, "UPDATE")) return give_rows(decoder, TANDEM_CHANGE_UPDATE, event);
    if (IS_AMONG(type, "DELETE")) return give_rows(decoder, TANDEM_CHANGE_DELETE, event);
    return tandem_fail(TANDEM_MISS, "its type is missing or unknown");
}
