/* Keeps the capture's publication holding just the tables that the rules cover, and tells what the
 * catalog says of them.
 *
 * Invariant: it adds no table that lacks a replica identity, and removes one that loses it, since
 * PostgreSQL refuses UPDATE and DELETE on such a table while it is published. */
#ifndef TANDEM_FEEDS_CAPTURE_POSTGRES_PUBLICATION_H
#define TANDEM_FEEDS_CAPTURE_POSTGRES_PUBLICATION_H

#include "base/error.h"
#include "feeds/capture/postgres/server.h"

/* A table that the rules cover, with one that holds its rows: itself, a partition or a child. */
typedef struct tandem_pg_member {
    const char *schema, *table; /* of the first */
    uint32_t relation;          /* the second */
    uint64_t fingerprint;       /* changes with any DDL on it, or on how it is published */
    bool is_dark;               /* its changes do not reach the stream */
} tandem_pg_member;

typedef struct tandem_pg_publication {
    tandem_pg_server *server;
    char *wanted;              /* the rules' tables, as JSON */
    tandem_pg_member *members; /* in the order of `relation` */
    size_t count;
    tandem_db_rows rows;               /* which they point into */
    char problem[TANDEM_MESSAGE_SIZE]; /* what to change, if one will stay dark until then */
} tandem_pg_publication;

/* Creates it, if it is missing, and gives its comment, which lasts until the next statement. */
tandem_status tandem_pg_publication_open(tandem_pg_publication *publication, const char **comment);

/* Brings it into line with the rules and the schema, and lists the members. */
tandem_status tandem_pg_publication_update(tandem_pg_publication *publication);

/* An empty comment removes it. */
tandem_status tandem_pg_publication_comment(tandem_pg_publication *publication,
                                            const char *comment);

/* The members whose rows are in `relation`. They last until the next update. */
const tandem_pg_member *tandem_pg_publication_find(const tandem_pg_publication *publication,
                                                   uint32_t relation, size_t *count);

void tandem_pg_publication_free(tandem_pg_publication *publication);

#endif
