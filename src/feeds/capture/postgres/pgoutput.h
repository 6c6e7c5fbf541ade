/* Reads PostgreSQL's replication messages, and those of pgoutput's version 1 inside them. No I/O.
 * The formats are in its manual, under "Frontend/Backend Protocol". */
#ifndef TANDEM_FEEDS_CAPTURE_POSTGRES_PGOUTPUT_H
#define TANDEM_FEEDS_CAPTURE_POSTGRES_PGOUTPUT_H

#include "base/bytes.h"

#include <tandem/feeds/rules.h>

/* PostgreSQL counts from the year 2000. */
#define TANDEM_PG_EPOCH_US INT64_C(946684800000000)

enum {
    TANDEM_PG_KEEPALIVE = 'k',
    TANDEM_PG_BEGIN = 'B',
    TANDEM_PG_COMMIT = 'C',
    TANDEM_PG_RELATION = 'R',
    TANDEM_PG_INSERT = 'I',
    TANDEM_PG_UPDATE = 'U',
    TANDEM_PG_DELETE = 'D',
    TANDEM_PG_TRUNCATE = 'T',
    TANDEM_PG_TYPE = 'Y',
    TANDEM_PG_ORIGIN = 'O'
};

/* Items that are known to be whole, and have yet to be taken. */
typedef struct tandem_pg_list {
    size_t count;
    tandem_bytes rest;
} tandem_pg_list;

typedef struct tandem_pg_message {
    char kind;             /* one of those */
    uint64_t lsn;          /* where a commit ends, or how far the server has read at a keepalive */
    bool wants_reply;      /* of a keepalive */
    uint32_t xid;          /* of a begin */
    uint64_t committed_us; /* of a begin, since TANDEM_PG_EPOCH_US */
    uint32_t relation;
    tandem_bytes schema, table;
    tandem_pg_list items; /* a relation's columns, or the relations that were truncated */
    char old_kind;        /* 'O' for a whole old row, 'K' for its key alone, or 0 for none */
    tandem_pg_list old_row, new_row;
} tandem_pg_message;

typedef struct tandem_pg_column {
    tandem_bytes name;
    uint32_t type;
    bool is_key; /* part of the replica identity */
} tandem_pg_column;

/* False if it is malformed or of an unknown kind. `message` points into `bytes`. */
bool tandem_pg_decode(tandem_bytes bytes, tandem_pg_message *message);

/* Each takes the next of `count` items. A cell's text is as PostgreSQL prints it. */
tandem_pg_column tandem_pg_take_column(tandem_pg_list *columns);
tandem_cell tandem_pg_take_cell(tandem_pg_list *row);
uint32_t tandem_pg_take_relation(tandem_pg_list *relations);

#endif
