/* Stands in for a database's asynchronous driver: replace it with yours. A row is a file in the
 * current directory, so that several instances of the service can share them. */
#ifndef DATABASE_H
#define DATABASE_H

#include <event2/event.h>
#include <tandem.h>

enum { MAX_ID_SIZE = 20, MAX_ROW_SIZE = 65536 };

/* Finishes `load` with the row whose id is its key, in a later turn of the loop. */
void database_read(struct event_base *base, tandem_load *load);

/* True once the row is committed. */
bool database_write(const char *id, tandem_bytes row);

#endif
