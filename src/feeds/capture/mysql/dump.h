/* The connection on which the server sends its log. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_DUMP_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_DUMP_H

#include "feeds/capture/mysql/server.h"

typedef struct binlog_dump {
    tandem_db *db;
    tandem_worker *worker;
    bool has_checksums;
    bool may_hide_more; /* TLS may hold bytes that neither the client nor the socket shows */
    uint64_t heard_ms;
} binlog_dump;

/* Close it after an error too. */
tandem_status tandem_binlog_dump_open(binlog_dump *dump, tandem_worker *worker, const char *url,
                                      const binlog_server *server, binlog_place from);
void tandem_binlog_dump_close(binlog_dump *dump);

/* Whether an event has begun to arrive. */
bool tandem_binlog_dump_is_ready(binlog_dump *dump);

/* Waits for that. TANDEM_PENDING if it has not, and TANDEM_UNAVAILABLE if the server is silent. */
tandem_status tandem_binlog_dump_wait(binlog_dump *dump, uint64_t timeout_ms);

/* Blocks, at most until the next heartbeat. The event lasts until the next call. TANDEM_NOT_FOUND,
 * with a message, if the log is gone or damaged at this point. */
tandem_status tandem_binlog_dump_next(binlog_dump *dump, binlog_event *event);

#endif
