/* Tells when readers see what the log shows. A server sends a transaction before it commits it in
 * the tables, and semi-synchronous replication can hold it there for any length of time.
 *
 * Invariant: every transaction that has an event ending at or before `visible` has committed. */
#ifndef TANDEM_FEEDS_CAPTURE_MYSQL_HORIZON_H
#define TANDEM_FEEDS_CAPTURE_MYSQL_HORIZON_H

#include "feeds/capture/mysql/server.h"
#include "feeds/core/stream.h"

/* Start it zeroed but for the first two. */
typedef struct binlog_horizon {
    tandem_stream *stream;
    binlog_server *server;
    binlog_place visible;
    char gtid[64];       /* of MySQL's transaction that is being read, or empty */
    uint64_t settled_ms; /* MariaDB: when the rotation to the file of `visible` is surely over */
} binlog_horizon;

/* Waits until `visible` reaches `end`, the end of an event. It flushes the courier first. */
tandem_status tandem_binlog_await(binlog_horizon *horizon, binlog_place end);

/* Moves `visible` to about the end of the log, between two transactions. */
tandem_status tandem_binlog_await_present(binlog_horizon *horizon);

/* For an XA COMMIT that ends at `end`. `id` is as the log spells it. */
tandem_status tandem_binlog_await_xa(binlog_horizon *horizon, binlog_place end, tandem_bytes id);

#endif
