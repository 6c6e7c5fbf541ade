/* The tables that the stream has described, and their rows as the rules take them. */
#ifndef TANDEM_FEEDS_CAPTURE_POSTGRES_RELATION_H
#define TANDEM_FEEDS_CAPTURE_POSTGRES_RELATION_H

#include "feeds/capture/postgres/pgoutput.h"
#include "feeds/capture/postgres/server.h"

/* A table of them, which starts as NULL. */
typedef struct tandem_pg_relation tandem_pg_relation;

/* Adds or replaces one. It asks the server only about types that are not built in. */
tandem_status tandem_pg_relations_learn(tandem_pg_relation **relations, tandem_pg_server *server,
                                        const tandem_pg_message *message);

/* What an insert, update, delete or truncation did to the relation `oid`. It lasts until the next
 * call, and points into the message. False if that does not fit the description, or there is none.
 */
bool tandem_pg_relations_read(tandem_pg_relation *relations, uint32_t oid,
                              const tandem_pg_message *message, tandem_change *change);

void tandem_pg_relations_free(tandem_pg_relation **relations);

#endif
