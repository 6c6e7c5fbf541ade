#include "feeds/capture/mysql/horizon.h"

#include "base/clock.h"
#include "base/error.h"

#include <inttypes.h>
#include <mysql.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { LONGEST_PAUSE_MS = 50, FIRST_OFFSET = 4 };

/* Most commits are visible within a round trip, so the first attempts come at once. */
static tandem_status pause_before(binlog_horizon *self, uint64_t attempt) {
    tandem_worker *worker = self->stream->worker;
    if (attempt > 2) tandem_worker_wait(worker, -1, tandem_min(attempt / 4 + 1, LONGEST_PAUSE_MS));
    if (attempt == 100)
        tandem_worker_log(worker, TANDEM_LOG_WARNING,
                          "waiting for readers to see a commit that is in the binary log. Is a "
                          "semi-synchronous replica slow?");
    return worker->is_stopping ? TANDEM_CANCELLED : tandem_courier_flush(self->stream->courier);
}

static void advance(binlog_horizon *self, binlog_place visible) {
    if (binlog_is_before(self->visible, visible)) self->visible = visible;
}

static uint64_t number_of(const binlog_server *server, const char *name) {
    return strtoull(tandem_binlog_server_value(server, name), NULL, 10);
}

/* ---- MariaDB ----
 *
 * Binlog_snapshot_position is set, and read, under the lock in which a group commits. But a
 * rotation moves it too, as does the checkpoint that follows within a second, even past a group
 * that is held. Near a rotation it therefore counts only while nothing is held, or while it is
 * short of the end of the log. */

enum { SETTLING_MS = 5000, QUIET_MS = 20 };

typedef struct sample {
    binlog_place snapshot;
    uint64_t groups;
    bool is_holding;
} sample;

static tandem_status take_sample(binlog_server *server, bool is_whole, sample *now) {
    tandem_status status = binlog_ask(server, "SHOW GLOBAL STATUS LIKE 'Binlog\\_%'");
    if (status != TANDEM_OK) return status;
    const char *file = tandem_binlog_server_value(server, "Binlog_snapshot_file");
    *now = (sample){{tandem_binlog_file_number(tandem_str(file)),
                     number_of(server, "Binlog_snapshot_position")},
                    .groups = number_of(server, "Binlog_group_commits")};
    if (!is_whole) return TANDEM_OK;
    status = binlog_ask(server, "SHOW GLOBAL STATUS LIKE 'Rpl\\_semi\\_sync\\_master\\_wait\\_s%'");
    if (status != TANDEM_OK || !number_of(server, "Rpl_semi_sync_master_wait_sessions"))
        return status;
    status = binlog_ask(server, "SELECT @@rpl_semi_sync_master_wait_point = 'AFTER_SYNC'");
    now->is_holding = status == TANDEM_OK && tandem_db_cell_number(&server->rows, 0, 0);
    return status;
}

/* Asking for the log's end waits for any rotation, and leaves at most one group uncommitted. */
static tandem_status await_near_rotation(binlog_horizon *self, binlog_place target) {
    binlog_place end;
    sample first = {0}, now;
    uint64_t busy_ms = 0;
    tandem_status status = tandem_binlog_server_end(self->server, &end);
    for (uint64_t attempt = 0; status == TANDEM_OK; status = pause_before(self, ++attempt)) {
        status = take_sample(self->server, true, &now);
        if (status != TANDEM_OK) break;
        if (!attempt) first = now;
        if (!attempt || now.is_holding) busy_ms = tandem_now_ms();
        bool is_done = now.groups != first.groups;
        bool is_trusted = !now.is_holding || binlog_is_before(now.snapshot, end);
        bool is_past = now.snapshot.file == target.file
                           ? is_trusted && now.snapshot.offset >= target.offset
                           : tandem_now_ms() - busy_ms >= QUIET_MS;
        if (!is_done && !is_past) continue;
        if (!is_done && binlog_is_before(now.snapshot, end)) end = now.snapshot;
        if (end.file != self->visible.file) self->settled_ms = tandem_now_ms() + SETTLING_MS;
        advance(self, end);
        break;
    }
    return status;
}

static tandem_status await_mariadb(binlog_horizon *self, binlog_place target) {
    tandem_status status = TANDEM_OK;
    bool is_settled = target.file == self->visible.file && tandem_now_ms() >= self->settled_ms;
    for (uint64_t attempt = 0; is_settled && status == TANDEM_OK;
         status = pause_before(self, ++attempt)) {
        sample now;
        status = take_sample(self->server, false, &now);
        if (status != TANDEM_OK || now.snapshot.file != target.file) break;
        advance(self, now.snapshot);
        if (now.snapshot.offset >= target.offset) return TANDEM_OK;
    }
    return status == TANDEM_OK ? await_near_rotation(self, target) : status;
}

/* ---- MySQL ----
 *
 * A transaction owns a GTID, or counts as anonymous, from before it is logged until it has
 * committed. They commit in the log's order, so if N are under way, all but the last N in the log
 * are visible. On a busy server N is never 0, and the log is listed to find those N. */

enum { PAGE_EVENTS = 512, KEPT_STARTS = 4096 };

typedef struct listing {
    binlog_place next;
    binlog_place starts[KEPT_STARTS]; /* of the latest transactions after the target, as a ring */
    binlog_place first;
    uint64_t count;
    bool has_more;
} listing;

static tandem_status count_under_way(binlog_server *server, uint64_t *count) {
    tandem_status status =
        binlog_ask(server, "SHOW STATUS LIKE 'Ongoing\\_anonymous\\_transaction\\_count'");
    if (status != TANDEM_OK) return status;
    *count = number_of(server, "Ongoing_anonymous_transaction_count");
    status = binlog_ask(server, "SELECT @@global.gtid_owned");
    if (status != TANDEM_OK) return status;
    tandem_bytes owners = tandem_db_cell(&server->rows, 0, 0);
    for (size_t i = 0; i < owners.size; i++) *count += binlog_byte(owners, i) == '#';
    return TANDEM_OK;
}

static tandem_status list_page(binlog_server *server, binlog_place end, listing *list) {
    enum { OFFSET = 1, TYPE = 2, END = 4 };
    char file[BINLOG_PATH_SIZE], escaped[2 * BINLOG_PATH_SIZE], sql[3 * BINLOG_PATH_SIZE];
    tandem_binlog_server_file(server, list->next.file, file);
    mysql_real_escape_string(tandem_db_mysql(server->db), escaped, file, strlen(file));
    snprintf(sql, sizeof sql, "SHOW BINLOG EVENTS IN '%s' FROM %" PRIu64 " LIMIT %d", escaped,
             list->next.offset, PAGE_EVENTS);
    tandem_status status = binlog_ask(server, sql);
    /* The file may just have been purged. */
    if (status != TANDEM_OK) return status == TANDEM_REFUSED ? TANDEM_UNAVAILABLE : status;
    const tandem_db_rows *rows = &server->rows;
    for (size_t row = 0; row < rows->count; row++) {
        uint64_t offset = (uint64_t)tandem_db_cell_number(rows, row, OFFSET);
        /* The end has only 32 bits. */
        list->next.offset =
            offset + (uint32_t)((uint64_t)tandem_db_cell_number(rows, row, END) - offset);
        const char *type = tandem_db_cell(rows, row, TYPE).data;
        if (strncmp(type, "Gtid", 4) != 0 && strcmp(type, "Anonymous_Gtid") != 0) continue;
        binlog_place start = {list->next.file, offset};
        if (!list->count) list->first = start;
        list->starts[list->count++ % KEPT_STARTS] = start;
    }
    list->has_more = rows->count >= PAGE_EVENTS || list->next.file < end.file;
    if (rows->count < PAGE_EVENTS && list->has_more)
        list->next = (binlog_place){list->next.file + 1, FIRST_OFFSET};
    return TANDEM_OK;
}

/* A replica also counts what it is still applying, which may take long. A GTID need not wait. */
static tandem_status check_gtid(binlog_horizon *self, const listing *list) {
    if (!*self->gtid) return TANDEM_OK;
    tandem_db_rows *rows = &self->server->rows;
    tandem_status status =
        tandem_db_query(self->server->db, "SELECT GTID_SUBSET($1, @@global.gtid_executed)",
                        TANDEM_DB_VALUES(tandem_db_text(tandem_str(self->gtid))), rows);
    if (status == TANDEM_OK && tandem_db_cell_number(rows, 0, 0))
        advance(self, list->count ? list->first : list->next);
    return status;
}

static tandem_status probe_mysql(binlog_horizon *self, binlog_place target, listing *list,
                                 bool should_list) {
    binlog_place end;
    uint64_t count;
    tandem_status status = tandem_binlog_server_end(self->server, &end);
    if (status == TANDEM_OK && should_list) status = list_page(self->server, end, list);
    if (status == TANDEM_OK) status = count_under_way(self->server, &count);
    if (status != TANDEM_OK) return status;
    if (!count)
        advance(self, end);
    else if (count <= tandem_min(list->count, KEPT_STARTS))
        advance(self, list->starts[(list->count - count) % KEPT_STARTS]);
    else if (should_list)
        return check_gtid(self, list);
    if (binlog_is_before(end, target))
        return tandem_fail(TANDEM_UNAVAILABLE, "the binary log has been reset");
    return TANDEM_OK;
}

static tandem_status await_mysql(binlog_horizon *self, binlog_place target) {
    listing *list = malloc(sizeof *list);
    if (!list) return tandem_no_memory();
    list->next = target;
    list->count = list->has_more = 0;
    tandem_status status = probe_mysql(self, target, list, false);
    for (uint64_t attempt = 0; status == TANDEM_OK && binlog_is_before(self->visible, target);) {
        status = pause_before(self, list->has_more ? 0 : ++attempt);
        if (status == TANDEM_OK) status = probe_mysql(self, target, list, true);
    }
    free(list);
    return status;
}

tandem_status tandem_binlog_await(binlog_horizon *horizon, binlog_place end) {
    tandem_status status = TANDEM_OK;
    while (status == TANDEM_OK && binlog_is_before(horizon->visible, end)) {
        status = pause_before(horizon, 0);
        if (status != TANDEM_OK) break;
        status = (horizon->server->is_mariadb ? await_mariadb : await_mysql)(horizon, end);
    }
    return status;
}

tandem_status tandem_binlog_await_present(binlog_horizon *horizon) {
    binlog_place end = {0};
    *horizon->gtid = '\0';
    if (horizon->server->is_mariadb) return await_near_rotation(horizon, end);
    tandem_status status = tandem_binlog_server_end(horizon->server, &end);
    return status == TANDEM_OK ? await_mysql(horizon, end) : status;
}

static bool is_listed(const tandem_db_rows *rows, tandem_bytes id) {
    enum { FORMAT, FIRST_SIZE, SECOND_SIZE, DATA, LONGEST_DATA = 128 };
    for (size_t row = 0; row < rows->count; row++) {
        tandem_bytes data = tandem_db_cell(rows, row, DATA);
        char hex[2 * LONGEST_DATA + 1], spelled[sizeof hex + 40];
        if (data.size > LONGEST_DATA) continue;
        size_t size = mysql_hex_string(hex, data.data, data.size);
        size_t split = tandem_min(2 * (uint64_t)tandem_db_cell_number(rows, row, FIRST_SIZE), size);
        snprintf(spelled, sizeof spelled, "X'%.*s',X'%s',%" PRId64, (int)split, hex, hex + split,
                 tandem_db_cell_number(rows, row, FORMAT));
        if (strlen(spelled) == id.size && !strncasecmp(spelled, id.data, id.size)) return true;
    }
    return false;
}

/* MariaDB commits it just after its group, and only then stops listing it. Nothing holds it there,
 * so one that stays listed for seconds is a later transaction with the same id. */
tandem_status tandem_binlog_await_xa(binlog_horizon *horizon, binlog_place end, tandem_bytes id) {
    enum { ATTEMPTS = 99 };
    tandem_status status = tandem_binlog_await(horizon, end);
    for (uint64_t attempt = 1;
         status == TANDEM_OK && horizon->server->is_mariadb && attempt < ATTEMPTS; attempt++) {
        status = binlog_ask(horizon->server, "XA RECOVER");
        if (status != TANDEM_OK || !is_listed(&horizon->server->rows, id)) break;
        status = pause_before(horizon, attempt);
    }
    return status;
}
