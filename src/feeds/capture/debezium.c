/* Debezium's events, with or without Kafka Connect's envelope of schema and payload. */
#include "feeds/capture/debezium_value.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"

/* After this long without a row, a table's next snapshot row starts another snapshot. */
enum { SNAPSHOT_GAP_MS = 10000 };

/* Which values of `before` to believe. Unless a PostgreSQL table's replica identity is full, the
 * log has only the old key, and Debezium fills the other columns in with values that look real. */
typedef enum trust {
    TRUST_ALL,
    TRUST_SOLID,   /* the key, and any value that cannot be a filler */
    TRUST_IDENTITY /* only the key */
} trust;

typedef struct reading {
    tandem_json_decoder *decoder;
    tandem_change_kind kind;
    json_t *before, *after; /* NULL unless they are objects */
    const json_t *fields;   /* of a row in the schema, or NULL */
    bool is_postgres, is_mysql;
    tandem_identity identity;
    const json_t *key; /* the message's, if the rules do not state the identity; or NULL */
} reading;

static const json_t *find_field(const json_t *fields, const char *name) {
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (tandem_text_is(tandem_json_member(json_array_get(fields, i), "field"), name))
            return json_array_get(fields, i);
    return NULL;
}

static bool has_envelope(const json_t *message) {
    return json_object_get(message, "payload") &&
           json_object_size(message) == (json_object_get(message, "schema") ? 2 : 1);
}

static trust choose_trust(const reading *self) {
    if (!self->is_postgres || self->identity == TANDEM_IDENTITY_FULL) return TRUST_ALL;
    if (self->identity == TANDEM_IDENTITY_COLUMNS) return TRUST_IDENTITY;
    size_t solid = 0, solid_outside_key = 0, zeros = 0;
    const char *name;
    json_t *value;
    json_object_foreach(self->before, name, value) {
        bool is_solid = !tandem_debezium_may_be_filler(value, find_field(self->fields, name));
        solid += is_solid;
        solid_outside_key += is_solid && self->key && !json_object_get(self->key, name);
        zeros +=
            !is_solid && !json_is_null(value) && !tandem_text_is(tandem_json_string(value), "");
    }
    /* Under the default identity an update has no old row, since a new key makes it a delete. */
    if (self->kind == TANDEM_CHANGE_UPDATE)
        return (self->key ? solid_outside_key : solid > 1) ? TRUST_ALL : TRUST_SOLID;
    if (self->fields) return solid_outside_key ? TRUST_ALL : TRUST_SOLID;
    /* With no schema, any value may be a default; but a row's one value must be its key. */
    return solid == 1 && !zeros ? TRUST_SOLID : TRUST_IDENTITY;
}

static void read_old_value(tandem_json_decoder *decoder, const json_t *old, const json_t *new,
                           const tandem_debezium_type *type, tandem_json_column *column) {
    if (!json_equal(old, new)) {
        column->before = tandem_debezium_value(decoder, old, type);
    } else if (json_is_null(old) || !tandem_debezium_may_hide_null(old, type)) {
        column->before = column->after;
        if (column->after.count)
            column->after = (tandem_json_value){.likely.state = TANDEM_CELL_UNCHANGED};
    } else if (column->after.count) { /* one side may be NULL, so they must not look equal */
        column->before = column->after;
    }
}

static tandem_status read_column(const reading *self, const char *name, trust trusted) {
    tandem_json_decoder *decoder = self->decoder;
    tandem_rule_column wanted;
    if (!tandem_rules_describe(decoder->rules, decoder->schema, decoder->table, tandem_str(name),
                               &wanted))
        return TANDEM_OK;
    tandem_json_column *column = tandem_json_add_column(decoder, tandem_str(name));
    if (!column) return tandem_no_memory();
    tandem_debezium_type type = {find_field(self->fields, name), wanted, self->is_mysql,
                                 wanted.is_identity || json_object_get(self->key, name)};
    const json_t *new = json_object_get(self->after, name);
    column->after = tandem_debezium_value(decoder, new, &type);
    if (self->kind == TANDEM_CHANGE_INSERT) return TANDEM_OK;

    const json_t *old = !self->before && type.is_key ? new : json_object_get(self->before, name);
    if (old && (trusted == TRUST_ALL || type.is_key ||
                (trusted == TRUST_SOLID && !tandem_debezium_may_be_filler(old, type.field))))
        read_old_value(decoder, old, new, &type, column);
    else if (wanted.is_spelled && self->is_postgres && !self->identity)
        decoder->advice =
            "Debezium's events do not tell which of PostgreSQL's old values are real; "
            "give the rule `replica_identity: [COLUMN]` with the table's key, or run "
            "ALTER TABLE ... REPLICA IDENTITY FULL and give it `replica_identity: full`";
    return TANDEM_OK;
}

static tandem_status read_columns(const reading *self) {
    trust trusted = self->before ? choose_trust(self) : TRUST_IDENTITY;
    tandem_status status = TANDEM_OK;
    const char *name;
    json_t *value;
    json_object_foreach(self->after, name, value) {
        if (status == TANDEM_OK) status = read_column(self, name, trusted);
    }
    json_object_foreach(self->before, name, value) {
        if (status == TANDEM_OK && !json_object_get(self->after, name))
            status = read_column(self, name, trusted);
    }
    return status;
}

static json_t *find_row(const json_t *payload, const char *name) {
    json_t *row = json_object_get(payload, name);
    return json_is_object(row) ? row : NULL;
}

static tandem_status give_row(tandem_json_decoder *decoder, tandem_change_kind kind,
                              const json_t *payload, const json_t *schema) {
    const json_t *source = json_object_get(payload, "source");
    tandem_bytes connector = tandem_json_member(source, "connector");
    const json_t *row_field = find_field(json_object_get(schema, "fields"),
                                         kind == TANDEM_CHANGE_DELETE ? "before" : "after");
    reading self = {
        .decoder = decoder,
        .kind = kind,
        .before = kind == TANDEM_CHANGE_INSERT ? NULL : find_row(payload, "before"),
        .after = kind == TANDEM_CHANGE_DELETE ? NULL : find_row(payload, "after"),
        .fields = json_object_get(row_field, "fields"),
        .is_postgres = tandem_text_is(connector, "postgresql") || json_object_get(source, "lsn"),
        .is_mysql = tandem_text_is(connector, "mysql") || tandem_text_is(connector, "mariadb"),
        .identity = tandem_rules_identity(decoder->rules, decoder->schema, decoder->table)};
    json_t *key = NULL;
    if (decoder->key.size && kind != TANDEM_CHANGE_INSERT && self.is_postgres && !self.identity &&
        tandem_json_parse(&decoder->parser, decoder->key, &key) == TANDEM_OK)
        self.key = has_envelope(key) ? find_row(key, "payload") : json_is_object(key) ? key : NULL;
    tandem_status status = read_columns(&self);
    json_decref(key);
    return status == TANDEM_OK ? tandem_json_give(decoder, kind) : status;
}

/* A snapshot shows neither the rows that were deleted while Debezium was not reading the log, nor
 * old values. So the whole table counts as changed, once for each snapshot. */
static tandem_status note_snapshot(tandem_json_decoder *decoder, const json_t *source) {
    uint64_t hash = tandem_hash(decoder->table, tandem_hash(decoder->schema, 0));
    tandem_json_snapshot *known = &decoder->snapshots[hash % TANDEM_COUNT(decoder->snapshots)];
    tandem_bytes stage = tandem_json_member(source, "snapshot");
    uint64_t now_ms = tandem_now_ms();
    bool is_new = known->hash != hash || now_ms - known->seen_ms > SNAPSHOT_GAP_MS ||
                  tandem_bytes_start_with(stage, tandem_str("first"));
    tandem_status status = is_new ? tandem_json_give(decoder, TANDEM_CHANGE_TABLE) : TANDEM_OK;
    bool is_last = tandem_bytes_start_with(stage, tandem_str("last"));
    *known = (tandem_json_snapshot){is_last || status != TANDEM_OK ? 0 : hash, now_ms};
    return status;
}

static tandem_status decode_change(tandem_json_decoder *decoder, const json_t *payload,
                                   const json_t *schema) {
    tandem_bytes op = tandem_json_member(payload, "op");
    const json_t *source = json_object_get(payload, "source");
    if (tandem_text_is(op, "m")) return TANDEM_OK; /* from pg_logical_emit_message() */
    decoder->schema = tandem_json_member(source, "schema");
    if (!decoder->schema.size) decoder->schema = tandem_json_member(source, "db");
    decoder->table = tandem_json_member(source, "table");
    if (!decoder->table.size) return tandem_fail(TANDEM_MISS, "it has no source.table");
    if (!tandem_rules_cover(decoder->rules, decoder->schema, decoder->table)) return TANDEM_OK;

    if (tandem_text_is(op, "t")) return tandem_json_give(decoder, TANDEM_CHANGE_TABLE);
    if (tandem_text_is(op, "c")) return give_row(decoder, TANDEM_CHANGE_INSERT, payload, schema);
    if (tandem_text_is(op, "u")) return give_row(decoder, TANDEM_CHANGE_UPDATE, payload, schema);
    if (tandem_text_is(op, "d")) return give_row(decoder, TANDEM_CHANGE_DELETE, payload, schema);
    if (!tandem_text_is(op, "r")) return tandem_fail(TANDEM_MISS, "its op is unknown");
    decoder->committed_us = 0;
    tandem_status status = note_snapshot(decoder, source);
    return status == TANDEM_OK ? give_row(decoder, TANDEM_CHANGE_INSERT, payload, schema) : status;
}

static tandem_status decode_schema_change(tandem_json_decoder *decoder, const json_t *payload) {
    const json_t *changes = json_object_get(payload, "tableChanges");
    tandem_bytes ddl = tandem_json_member(payload, "ddl");
    if (ddl.size) return tandem_json_give_statement(decoder, ddl);
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; status == TANDEM_OK && i < json_array_size(changes); i++)
        status = tandem_json_give_statement(decoder,
                                            tandem_json_member(json_array_get(changes, i), "id"));
    return status;
}

tandem_status tandem_debezium_decode(tandem_json_decoder *decoder, const json_t *event) {
    const json_t *payload = has_envelope(event) ? json_object_get(event, "payload") : event;
    if (json_is_null(payload)) return TANDEM_OK; /* a tombstone */
    const json_t *source = json_object_get(payload, "source");
    tandem_json_set_time(decoder, json_object_get(source, "ts_ms"));
    if (json_object_get(payload, "op"))
        return decode_change(decoder, payload,
                             payload == event ? NULL : json_object_get(event, "schema"));
    if (json_is_object(source) &&
        (json_object_get(payload, "ddl") || json_object_get(payload, "tableChanges")))
        return decode_schema_change(decoder, payload);

    tandem_bytes boundary = tandem_json_member(payload, "status");
    bool is_heartbeat = json_object_size(payload) == 1 && json_object_get(payload, "ts_ms");
    if (is_heartbeat || ((tandem_text_is(boundary, "BEGIN") || tandem_text_is(boundary, "END")) &&
                         json_is_string(json_object_get(payload, "id"))))
        return TANDEM_OK;
    return tandem_fail(TANDEM_MISS, "it has no op and source; turn off any transformation that "
                                    "unwraps events, such as ExtractNewRecordState");
}
