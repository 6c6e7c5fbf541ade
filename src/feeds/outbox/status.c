#include "feeds/outbox/status.h"

enum { PRUNED_AT_ONCE = 1000 };

static tandem_db_value amount(uint64_t number) { return tandem_db_number((int64_t)number); }

static uint64_t total(const tandem_table *table, size_t column) {
    int64_t number = tandem_table_number(table, column);
    return number > 0 ? (uint64_t)number : 0;
}

tandem_status tandem_activity_save(tandem_table *table, int64_t token, tandem_activity *activity) {
    tandem_activity saved = *activity;
    *activity = (tandem_activity){0};
    return tandem_table_query(
        table, "INSERT INTO tandem_outbox_activity VALUES ({now}, $1, $2, $3, $4, $5, $6, $7)",
        NULL,
        TANDEM_DB_VALUES(tandem_db_number(token), amount(saved.delivered), amount(saved.retries),
                         amount(saved.rejected), amount(saved.delays), amount(saved.delay_sum_us),
                         amount(saved.delay_max_us)));
}

#define WINDOW amount((uint64_t)TANDEM_OUTBOX_WINDOW_MS * 1000)

tandem_status tandem_activity_prune(tandem_table *table, bool *has_more) {
    tandem_status status = tandem_table_query(
        table,
        "SELECT count(*), max(at_us) FROM (SELECT at_us FROM tandem_outbox_activity "
        "WHERE at_us < {now} - $1 ORDER BY at_us LIMIT $2) AS oldest",
        NULL, TANDEM_DB_VALUES(WINDOW, amount(PRUNED_AT_ONCE)));
    if (status != TANDEM_OK) return status;
    *has_more = total(table, 0) == PRUNED_AT_ONCE;
    if (!total(table, 0)) return TANDEM_OK;
    const tandem_db_value last = tandem_db_number(tandem_table_number(table, 1));
    return tandem_table_query(table, "DELETE FROM tandem_outbox_activity WHERE at_us <= $1", NULL,
                              &last, 1);
}

tandem_status tandem_outbox_count(tandem_table *table, tandem_outbox_status *status) {
    enum { DUE, DUE_AGE, BEGUN, BEGUN_AGE, CLAIMED, EXPIRED, RETRYING, DEAD };
    tandem_status result = tandem_table_run(
        table,
        "SELECT * FROM (SELECT count(*) AS due, {now} - min(due_us) AS due_age FROM {by_state} "
        "WHERE state = 'pending' AND due_us <= {now}) AS fresh, "
        "(SELECT count(*) AS begun, {now} - min({ready}) AS begun_age, "
        "count(CASE WHEN state = 'claimed' THEN 1 END) AS claimed, "
        "count(CASE WHEN state = 'claimed' AND due_us <= {now} THEN 1 END) AS expired, "
        "count(CASE WHEN attempts > 0 THEN 1 END) AS retrying FROM {by_state} "
        "WHERE state IN ('claimed', 'retry', 'gated', 'purge')) AS under_way, "
        "(SELECT count(*) AS dead FROM {by_state} WHERE state = 'dead') AS letters");
    if (result != TANDEM_OK) return result;
    status->pending = total(table, DUE) + total(table, BEGUN);
    status->oldest_ms = tandem_max(total(table, DUE_AGE), total(table, BEGUN_AGE)) / 1000;
    status->claimed = total(table, CLAIMED);
    status->expired_leases = total(table, EXPIRED);
    status->retrying = total(table, RETRYING);
    status->dead_letters = total(table, DEAD);
    return TANDEM_OK;
}

static tandem_status read_the_rest(tandem_table *table, tandem_outbox_status *status) {
    enum { DELAYED, DELIVERED, RETRIES, REJECTED, MEAN, LONGEST };
    tandem_status result = tandem_table_query(
        table,
        "SELECT (SELECT count(*) FROM {by_state} WHERE state = 'pending' AND due_us > {now}), "
        "sum(delivered), sum(retries), sum(rejected), sum(delay_sum_us) / nullif(sum(delays), 0), "
        "max(delay_max_us) FROM tandem_outbox_activity WHERE at_us >= {now} - $1",
        NULL, TANDEM_DB_VALUES(WINDOW));
    if (result != TANDEM_OK) return result;
    status->delayed = total(table, DELAYED);
    status->delivered = total(table, DELIVERED);
    status->retries = total(table, RETRIES);
    status->rejected = total(table, REJECTED);
    status->mean_delay_us = total(table, MEAN);
    status->longest_delay_us = total(table, LONGEST);
    uint64_t failures = status->retries + status->rejected;
    if (failures) status->failure_rate = (double)failures / (double)(failures + status->delivered);
    return TANDEM_OK;
}

tandem_status tandem_outbox_read_status(const char *db_url, tandem_outbox_status *status,
                                        size_t size) {
    if (!status) return tandem_fail(TANDEM_INVALID, "status is NULL");
    tandem_outbox_status all = {0};
    tandem_table table;
    tandem_status result = tandem_table_open(&table, db_url, NULL);
    if (result == TANDEM_OK) result = tandem_outbox_count(&table, &all);
    if (result == TANDEM_OK) result = read_the_rest(&table, &all);
    tandem_table_close(&table);
    memcpy(memset(status, 0, size), &all, tandem_min(size, sizeof all));
    return result;
}
