#include "feeds/outbox/claim.h"

#include "feeds/outbox/row.h"

enum { RECOVERED_AT_ONCE = 4000 };

const char *const tandem_state_names[] = {"retry", "pending", "gated", "purge", "claimed", "dead"};

static int64_t earlier(int64_t a, int64_t b) { return a < b ? a : b; }

static int64_t time_or_never(const tandem_table *table, size_t column) {
    return tandem_db_cell(&table->rows, 0, column).data ? tandem_table_number(table, column)
                                                        : INT64_MAX;
}

#define EARLIEST(state) "(SELECT min(due_us) FROM {by_state} WHERE state = '" state "'), "

/* One statement, and so one snapshot: a row that moves between states is seen in one of them. */
static tandem_status read_horizon(tandem_table *table, tandem_look *look) {
    tandem_status status =
        tandem_table_query(table,
                           "SELECT " EARLIEST("pending") "min({ready}) FROM {by_state} "
                                                         "WHERE state IN ('claimed', 'retry') "
                                                         "AND step < $1",
                           NULL, TANDEM_DB_VALUES(tandem_db_number(TANDEM_STEP_PURGING)));
    if (status != TANDEM_OK) return status;
    look->horizon_us =
        earlier(look->now_us, earlier(time_or_never(table, 0), time_or_never(table, 1)));
    return TANDEM_OK;
}

tandem_status tandem_outbox_look(tandem_table *table, tandem_look *look) {
    /* clang-format off */
    tandem_status status = tandem_table_run(table,
        "SELECT " EARLIEST("retry") EARLIEST("pending") EARLIEST("gated") EARLIEST("purge")
        EARLIEST("claimed") EARLIEST("dead") "{now}, (SELECT max(version) FROM tandem_outbox_format)");
    /* clang-format on */
    if (status != TANDEM_OK) return status;
    for (size_t i = 0; i < TANDEM_STATES; i++) look->due_us[i] = time_or_never(table, i);
    look->now_us = tandem_table_number(table, TANDEM_STATES);
    look->horizon_us = 0;
    status = tandem_table_check_format(tandem_table_number(table, TANDEM_STATES + 1));
    if (status != TANDEM_OK || look->due_us[TANDEM_STATE_GATED] == INT64_MAX) return status;
    return read_horizon(table, look);
}

#define IS_DUE "state = '{1}' AND due_us <= CASE WHEN $4 > 0 THEN $4 - 1 ELSE {now} END"
#define TAKE "SET state = 'claimed', claim = $1, due_us = {now} + $2"
#define FIRST_DUE "FROM {by_state} WHERE " IS_DUE " AND due_us >= $5 ORDER BY due_us, id LIMIT $3"

static tandem_status run(tandem_table *table, const tandem_claim *claim, const char *sql) {
    int64_t horizon_us = claim->queue == TANDEM_STATE_GATED ? claim->horizon_us : 0;
    return tandem_table_query(
        table, sql, TANDEM_WORDS(tandem_state_names[claim->queue]),
        TANDEM_DB_VALUES(tandem_db_number(claim->token), tandem_db_number(claim->lease_us),
                         tandem_db_number(claim->limit), tandem_db_number(horizon_us),
                         tandem_db_number(claim->place.due_us), tandem_db_number(claim->place.id)));
}

/* The search takes no locks, which would fall on writers' rows and on the gaps between them. */
static tandem_status claim_in_steps(tandem_table *table, tandem_claim *claim) {
    tandem_status status = run(table, claim,
                               "SELECT id, due_us FROM {by_state} WHERE " IS_DUE
                               " AND (due_us > $5 OR (due_us = $5 AND id > $6)) "
                               "ORDER BY due_us, id LIMIT $3");
    size_t found = table->rows.count;
    if (status != TANDEM_OK || !found) return status;
    claim->has_more = found == (size_t)claim->limit;
    claim->place = (tandem_place){tandem_db_cell_number(&table->rows, found - 1, 1),
                                  tandem_db_cell_number(&table->rows, found - 1, 0)};
    tandem_table_take_ids(table);
    status = run(table, claim, "UPDATE {by_id} " TAKE " WHERE {ids} AND " IS_DUE);
    if (status != TANDEM_OK || !table->rows.changed) return status;
    return run(table, claim, "SELECT {row}, {now} FROM {by_id} WHERE {ids} AND claim = $1");
}

static tandem_status claim_at_once(tandem_table *table, tandem_claim *claim, const char *sql) {
    tandem_status status = run(table, claim, sql);
    claim->has_more = table->rows.count == (size_t)claim->limit;
    /* A row is never due before it was created. */
    for (size_t i = 0; i < table->rows.count; i++) {
        int64_t created_us = tandem_db_cell_number(&table->rows, i, TANDEM_ROW_CREATED_US);
        if (created_us > claim->place.due_us) claim->place.due_us = created_us;
    }
    return status;
}

tandem_status tandem_outbox_claim(tandem_table *table, tandem_claim *claim) {
    claim->has_more = false;
    switch (tandem_db_dialect(table->db)) {
    case TANDEM_POSTGRES:
        return claim_at_once(table, claim,
                             "UPDATE {by_id} " TAKE " WHERE id = ANY(ARRAY(SELECT id " FIRST_DUE
                             " FOR UPDATE SKIP LOCKED)) RETURNING {row}, {now}");
    case TANDEM_SQLITE:
        return claim_at_once(table, claim,
                             "UPDATE {by_id} " TAKE " WHERE id IN (SELECT id " FIRST_DUE
                             ") RETURNING {row}, {now}");
    default:
        return claim_in_steps(table, claim);
    }
}

#define IS_LOST "state = 'claimed' AND (claim = $1 OR ($1 = 0 AND due_us <= {now}))"

tandem_status tandem_outbox_recover(tandem_table *table, int64_t token, uint64_t *count) {
    const tandem_db_value values[] = {tandem_db_number(token), tandem_db_number(RECOVERED_AT_ONCE),
                                      tandem_db_number(TANDEM_STEP_PURGING)};
    tandem_status status = tandem_table_query(
        table, "SELECT id FROM {by_state} WHERE " IS_LOST " LIMIT $2", NULL, values, 2);
    if (status != TANDEM_OK || !table->rows.count) return status;
    tandem_table_take_ids(table);
    status = tandem_table_query(table,
                                "UPDATE {by_id} SET claim = NULL, due_us = {now}, state = "
                                "CASE WHEN step < $3 THEN 'retry' ELSE 'purge' END "
                                "WHERE {ids} AND " IS_LOST,
                                NULL, values, TANDEM_COUNT(values));
    if (status == TANDEM_OK) *count += table->rows.changed;
    return status;
}
