/* Turns Debezium's and Canal's JSON events into changes. No I/O.
 *
 * Invariant: a cell is given a value only if the event proves it. Where a value can be read in
 * several ways, the cell has them all. */
#ifndef TANDEM_FEEDS_CAPTURE_JSON_DECODER_H
#define TANDEM_FEEDS_CAPTURE_JSON_DECODER_H

#include "feeds/capture/json_value.h"
#include "feeds/rules/model.h"

typedef enum tandem_json_format {
    TANDEM_JSON_EITHER,
    TANDEM_JSON_DEBEZIUM,
    TANDEM_JSON_CANAL
} tandem_json_format;

/* "debezium", "canal", or NULL for either. */
tandem_status tandem_json_format_parse(const char *name, tandem_json_format *format);

typedef struct tandem_json_value {
    tandem_spelling likely;
    size_t first, count; /* if it has over one reading, where they all are in `readings` */
} tandem_json_value;

typedef struct tandem_json_column {
    tandem_bytes name;
    tandem_json_value before, after;
} tandem_json_column;

/* A table whose snapshot is being read. */
typedef struct tandem_json_snapshot {
    uint64_t hash, seen_ms;
} tandem_json_snapshot;

/* Set the first four members, and zero the rest. */
typedef struct tandem_json_decoder {
    const tandem_rules *rules;
    tandem_json_format format;
    /* Gets each change to a table of the rules. `committed_us` is 0 if it is not known. */
    tandem_status (*take)(void *context, const tandem_change *change, int64_t committed_us);
    void *context;

    const char *advice; /* on what made the last event's changes less exact, or NULL */
    tandem_json_parser parser;
    tandem_json_snapshot snapshots[256];

    /* The event being read. */
    tandem_bytes key, schema, table;
    int64_t committed_us;
    tandem_builder text;
    tandem_builder readings; /* an array of tandem_spelling */
    tandem_json_column *columns;
    size_t column_count, column_capacity;
    tandem_builder arrays; /* of the change that is given */
} tandem_json_decoder;

/* `key` is the message's key in Kafka, or empty.
 *
 * Returns TANDEM_OK; TANDEM_MISS, with the reason as the last error, if the event could not be read
 * and a change that covers it was given instead; or the error of `take`, or of memory. */
tandem_status tandem_json_decode(tandem_json_decoder *decoder, tandem_bytes key, tandem_bytes body);

void tandem_json_decoder_free(tandem_json_decoder *decoder);

/* ---- For the two formats ---- */

/* Each gives the event's changes, or returns TANDEM_MISS with the reason, having set `table` only
 * if the event can concern no other. */
tandem_status tandem_debezium_decode(tandem_json_decoder *decoder, const json_t *event);
tandem_status tandem_canal_decode(tandem_json_decoder *decoder, const json_t *event);

void tandem_json_set_time(tandem_json_decoder *decoder, const json_t *ms_since_1970);

/* Adds a column with unknown values to the row being read. NULL if memory ran out. */
tandem_json_column *tandem_json_add_column(tandem_json_decoder *decoder, tandem_bytes name);

/* Adds another way to read `value`, which is the last to have been read. An unknown one is none. */
void tandem_json_add_reading(tandem_json_decoder *decoder, tandem_json_value *value,
                             tandem_spelling reading);

/* Gives the row that has been read, or with no columns the whole table, and starts another. */
tandem_status tandem_json_give(tandem_json_decoder *decoder, tandem_change_kind kind);

/* Gives each table of the rules whose name is in `sql`, or all if it drops a database. */
tandem_status tandem_json_give_statement(tandem_json_decoder *decoder, tandem_bytes sql);

#endif
