/* As in libpq-fe.h, which is not on the default path. */
extern struct pg_conn *connection;
extern struct pg_result *result;
struct pg_result *PQexec(struct pg_conn *conn, const char *query);
