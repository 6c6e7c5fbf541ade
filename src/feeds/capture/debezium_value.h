/* Reads one value of a Debezium event. */
#ifndef TANDEM_FEEDS_CAPTURE_DEBEZIUM_VALUE_H
#define TANDEM_FEEDS_CAPTURE_DEBEZIUM_VALUE_H

#include "feeds/capture/json_decoder.h"

typedef struct tandem_debezium_type {
    const json_t *field;       /* the column in the event's schema, or NULL */
    tandem_rule_column column; /* and in the rules */
    bool is_mysql, is_key;
} tandem_debezium_type;

/* `value` is NULL if the row lacks it. */
tandem_json_value tandem_debezium_value(tandem_json_decoder *decoder, const json_t *value,
                                        const tandem_debezium_type *type);

/* By default Kafka Connect's converter writes NULL as the column's default. */
bool tandem_debezium_may_hide_null(const json_t *value, const tandem_debezium_type *type);

/* Whether it is something that Debezium puts in place of a value that the log lacks: NULL, the
 * column's default, its type's zero, or the mark of a large value. */
bool tandem_debezium_may_be_filler(const json_t *value, const json_t *field);

#endif
