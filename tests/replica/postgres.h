/* A private PostgreSQL server. It listens only on a Unix socket, in a directory of its own. */
#ifndef TANDEM_TESTS_POSTGRES_H
#define TANDEM_TESTS_POSTGRES_H

#include <libpq-fe.h>
#include <sys/types.h>

typedef struct test_postgres {
    char directory[64];
    pid_t pid;
    PGconn *connection;
} test_postgres;

/* Each returns once the server answers. It dies with the calling thread. */
test_postgres *postgres_start_primary(void);
test_postgres *postgres_start_replica(const test_postgres *primary, const char *apply_delay);

void postgres_destroy(test_postgres *server);

/* Runs a statement that must succeed. Gives its first value, or "", until the next call. */
const char *postgres_ask(test_postgres *server, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
