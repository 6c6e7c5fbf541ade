#include "feeds/capture/mysql/dump.h"

#include "base/clock.h"
#include "base/error.h"

#include <mysql.h>
#include <mysqld_error.h>

/* These need mysql.h. */
#include <ma_pvio.h>
#include <mariadb_rpl.h>

enum { SILENCE_MS = 10000 };

/* With NONE the server knows that checksums are understood, and puts none on the event that it
 * makes up before it has said whether it uses them. While Redis is down nothing is read, for any
 * time. */
#define HANDSHAKE                                                                                  \
    "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',"                      \
    " @master_heartbeat_period = 100000000, @source_heartbeat_period = 100000000,"                 \
    " @mariadb_slave_capability = 4, SESSION net_write_timeout = 3600"

tandem_status tandem_binlog_dump_open(binlog_dump *dump, tandem_worker *worker, const char *url,
                                      const binlog_server *server, binlog_place from) {
    *dump = (binlog_dump){.worker = worker, .heard_ms = tandem_now_ms()};
    tandem_db_options options = {
        .timeout_ms = SILENCE_MS, .stop_event = &worker->stop_event, .replication = true};
    tandem_status status = tandem_db_open(url, &options, &dump->db);
    if (status == TANDEM_OK) status = tandem_db_run(dump->db, HANDSHAKE);
    if (status != TANDEM_OK) return status;

    MARIADB_RPL *request = mariadb_rpl_init(tandem_db_mysql(dump->db));
    if (!request) return tandem_no_memory();
    char file[BINLOG_PATH_SIZE];
    tandem_binlog_server_file(server, from.file, file);
    /* The server hangs up on an earlier reader with the same id. */
    unsigned id = (unsigned)tandem_random_next(&worker->random) | 1U << 31;
    if (mariadb_rpl_optionsv(request, MARIADB_RPL_FILENAME, file, strlen(file)) ||
        mariadb_rpl_optionsv(request, MARIADB_RPL_START, (unsigned long)from.offset) ||
        mariadb_rpl_optionsv(request, MARIADB_RPL_SERVER_ID, id) || mariadb_rpl_open(request))
        status = tandem_db_mysql_fail(dump->db);
    mariadb_rpl_close(request);
    return status;
}

void tandem_binlog_dump_close(binlog_dump *dump) {
    tandem_db_close(dump->db);
    dump->db = NULL;
}

static bool has_read_ahead(binlog_dump *dump) {
    const MARIADB_PVIO *io = tandem_db_mysql(dump->db)->net.pvio;
    return io->cache && io->cache_pos < io->cache + io->cache_size;
}

bool tandem_binlog_dump_is_ready(binlog_dump *dump) {
    return has_read_ahead(dump) || tandem_worker_wait(dump->worker, tandem_db_socket(dump->db), 0);
}

tandem_status tandem_binlog_dump_wait(binlog_dump *dump, uint64_t timeout_ms) {
    if (dump->may_hide_more || has_read_ahead(dump) ||
        tandem_worker_wait(dump->worker, tandem_db_socket(dump->db), timeout_ms))
        return TANDEM_OK;
    if (dump->worker->is_stopping || tandem_now_ms() - dump->heard_ms < SILENCE_MS)
        return TANDEM_PENDING;
    return tandem_fail(TANDEM_UNAVAILABLE, "the server has sent no heartbeat for %d s",
                       SILENCE_MS / 1000);
}

static tandem_status explain_failure(binlog_dump *dump, unsigned code) {
    tandem_status status = tandem_db_mysql_fail(dump->db);
    if (code == ER_MASTER_FATAL_ERROR_READING_BINLOG) return TANDEM_NOT_FOUND;
    if (code == ER_SPECIFIC_ACCESS_DENIED_ERROR || code == ER_ACCESS_DENIED_ERROR)
        return tandem_binlog_lacks_rights();
    return status == TANDEM_REFUSED ? TANDEM_UNAVAILABLE : status;
}

tandem_status tandem_binlog_dump_next(binlog_dump *dump, binlog_event *event) {
    MYSQL *mysql = tandem_db_mysql(dump->db);
    unsigned long size = mysql_net_read_packet(mysql);
    if (size == packet_error) return explain_failure(dump, mysql_errno(mysql));
    dump->heard_ms = tandem_now_ms();
    /* Smaller reads go through the client's cache, which takes all of a TLS record. */
    dump->may_hide_more = size >= PVIO_READ_AHEAD_CACHE_MIN_SIZE && mysql->net.pvio->ctls;
    if (mysql->net.read_pos[0] != 0)
        return tandem_fail(TANDEM_UNAVAILABLE, "the server has stopped sending its log");
    tandem_bytes whole = {mysql->net.read_pos + 1, size - 1};
    if (tandem_binlog_event_parse(whole, &dump->has_checksums, event)) return TANDEM_OK;
    return tandem_fail(TANDEM_NOT_FOUND, "an event in the binary log is damaged");
}
