/* The framing of binary log events. No I/O.
 *
 * libmariadb has a parser too, but it trusts the sizes in an event, and knows neither MySQL's
 * compressed transactions nor its partial updates. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_EVENT_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_EVENT_H

#include "feeds/capture/mysql/cursor.h"

enum {
    BINLOG_QUERY = 2,
    BINLOG_STOP = 3,
    BINLOG_ROTATE = 4,
    BINLOG_FORMAT = 15,
    BINLOG_XID = 16,
    BINLOG_TABLE_MAP = 19,
    BINLOG_ROWS_V1 = 23, /* each kind of rows is three types: insert, update and delete */
    BINLOG_INCIDENT = 26,
    BINLOG_HEARTBEAT = 27,
    BINLOG_ROWS_V2 = 30,
    BINLOG_GTID = 33,
    BINLOG_ANONYMOUS_GTID = 34,
    BINLOG_XA_PREPARE = 38,
    BINLOG_PARTIAL_UPDATE = 39,
    BINLOG_PAYLOAD = 40,
    BINLOG_HEARTBEAT_V2 = 41,
    BINLOG_TAGGED_GTID = 42,
    BINLOG_MARIADB_GTID = 162,
    BINLOG_DEFLATED_QUERY = 165,
    BINLOG_DEFLATED_ROWS_V1 = 166,
    BINLOG_DEFLATED_ROWS_V2 = 169
};

enum { BINLOG_FIRST_OFFSET = 4 };

/* A point in the log. `file` is the number that ends the file's name. */
typedef struct binlog_place {
    uint64_t file, offset;
} binlog_place;

static inline bool binlog_is_before(binlog_place a, binlog_place b) {
    return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

/* The number that ends a file's name, or 0. */
uint64_t tandem_binlog_file_number(tandem_bytes name);

typedef struct binlog_event {
    uint8_t type;
    uint16_t flags;
    uint32_t time_s;
    uint32_t end; /* the low bits of the offset that follows it, or 0 */
    tandem_bytes whole, body;
} binlog_event;

/* False if its size or its checksum is wrong. A format event sets `*has_checksums`. */
bool tandem_binlog_event_parse(tandem_bytes whole, bool *has_checksums, binlog_event *event);

/* Whether it is known to change no rows and no state that matters here. */
bool tandem_binlog_event_is_inert(const binlog_event *event);

typedef struct binlog_query {
    tandem_bytes database, sql;
    unsigned collation; /* of `sql`, or 0 */
    bool has_escapes;   /* a backslash escapes in strings */
    bool has_ansi_quotes;
} binlog_query;

/* These three return TANDEM_INVALID, with no message, for bytes that are malformed. */

/* `query` may point into `scratch`. */
tandem_status tandem_binlog_query_parse(const binlog_event *event, tandem_builder *scratch,
                                        binlog_query *query);

/* Replaces `*bytes`, which MariaDB has compressed, with their contents, kept in `scratch`. */
tandem_status tandem_binlog_inflate(tandem_bytes *bytes, tandem_builder *scratch);

/* Gives `take` the events in one of MySQL's compressed transactions, holding one at a time. */
tandem_status tandem_binlog_unpack(const binlog_event *payload,
                                   tandem_status (*take)(void *context, const binlog_event *event),
                                   void *context);

#endif
