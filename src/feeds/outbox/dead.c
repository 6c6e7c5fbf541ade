/* Listing, retrying and dropping dead letters, a page at a time however many there are. */
#include "feeds/outbox/claim.h"
#include "feeds/outbox/row.h"

#include <stdlib.h>

enum { PAGE_SIZE = 1000 };

/* Those after `place` that had died by `until_us`, as {row} and then due_us. It moves `place`. */
static tandem_status read_page(tandem_table *table, tandem_place *place, int64_t until_us) {
    tandem_status status = tandem_table_query(
        table,
        "SELECT {row}, due_us FROM {by_state} WHERE state = 'dead' AND due_us BETWEEN $1 AND $3 "
        "AND (due_us > $1 OR id > $2) ORDER BY due_us, id LIMIT $4",
        NULL,
        TANDEM_DB_VALUES(tandem_db_number(place->due_us), tandem_db_number(place->id),
                         tandem_db_number(until_us), tandem_db_number(PAGE_SIZE)));
    const tandem_db_rows *rows = &table->rows;
    if (rows->count)
        *place = (tandem_place){tandem_db_cell_number(rows, rows->count - 1, TANDEM_ROW_COLUMNS),
                                tandem_db_cell_number(rows, rows->count - 1, TANDEM_ROW_ID)};
    return status;
}

static tandem_status show(const tandem_db_rows *rows, size_t row,
                          tandem_dead_letter_callback callback, void *context, bool *goes_on) {
    tandem_feeds_event event;
    void *memory;
    bool has_failed = tandem_row_read(rows, row, &event, &memory) == TANDEM_NO_MEMORY;
    const char *reason = tandem_db_cell(rows, row, TANDEM_ROW_LAST_ERROR).data;
    tandem_bytes kind = tandem_db_cell(rows, row, TANDEM_ROW_KIND);
    tandem_dead_letter letter = {.id = tandem_db_cell_number(rows, row, TANDEM_ROW_ID),
                                 .kind = kind.data ? kind : tandem_str(""),
                                 .target = event.target,
                                 .within = event.within,
                                 .depth = event.depth,
                                 .created_us =
                                     tandem_db_cell_number(rows, row, TANDEM_ROW_CREATED_US),
                                 .attempts = tandem_db_cell_number(rows, row, TANDEM_ROW_ATTEMPTS),
                                 .reason = reason ? reason : ""};
    if (!has_failed) *goes_on = callback(context, &letter);
    free(memory);
    return has_failed ? TANDEM_NO_MEMORY : TANDEM_OK;
}

tandem_status tandem_outbox_list_dead(const char *db_url, tandem_dead_letter_callback callback,
                                      void *context) {
    if (!callback) return tandem_fail(TANDEM_INVALID, "callback is NULL");
    tandem_table table;
    tandem_place place = TANDEM_FRONT;
    tandem_status status = tandem_table_open(&table, db_url, NULL);
    for (bool goes_on = true; goes_on && status == TANDEM_OK;) {
        status = read_page(&table, &place, INT64_MAX);
        for (size_t i = 0; i < table.rows.count && goes_on && status == TANDEM_OK; i++)
            status = show(&table.rows, i, callback, context, &goes_on);
        goes_on &= table.rows.count == PAGE_SIZE;
    }
    tandem_table_close(&table);
    return status;
}

static tandem_status change_page(tandem_table *table, const char *sql, uint64_t *changed) {
    tandem_status status = tandem_table_query(
        table, sql, NULL, TANDEM_DB_VALUES(tandem_db_number(TANDEM_STEP_DELAYED)));
    if (status == TANDEM_OK) *changed += table->rows.changed;
    return status;
}

/* Only those that are dead now: a row that is retried may die again before this ends. */
static tandem_status change_all(tandem_table *table, const char *sql, uint64_t *changed) {
    tandem_status status =
        tandem_table_run(table, "SELECT max(due_us) FROM {by_state} WHERE state = 'dead'");
    if (status != TANDEM_OK) return status;
    int64_t until_us = tandem_table_number(table, 0);
    for (tandem_place place = TANDEM_FRONT; status == TANDEM_OK;) {
        status = read_page(table, &place, until_us);
        if (!table->rows.count) break;
        tandem_table_take_ids(table);
        status = change_page(table, sql, changed);
    }
    return status;
}

static tandem_status change(const char *db_url, const char *sql, const int64_t *ids, size_t count,
                            uint64_t *changed) {
    if (!changed) return tandem_fail(TANDEM_INVALID, "changed is NULL");
    *changed = 0;
    tandem_table table;
    tandem_status status = tandem_table_open(&table, db_url, NULL);
    if (status == TANDEM_OK && !ids) status = change_all(&table, sql, changed);
    for (size_t first = 0; ids && first < count && status == TANDEM_OK; first += PAGE_SIZE) {
        tandem_table_clear_ids(&table);
        for (size_t i = first; i < count && i < first + PAGE_SIZE; i++)
            tandem_table_add_id(&table, ids[i]);
        status = change_page(&table, sql, changed);
    }
    tandem_table_close(&table);
    return status;
}

/* It starts again from the end of its delay, since it may have been corrected meanwhile. */
tandem_status tandem_outbox_retry_dead(const char *db_url, const int64_t *ids, size_t count,
                                       uint64_t *changed) {
    return change(db_url,
                  "UPDATE {by_id} SET state = 'pending', due_us = {now}, attempts = 0, "
                  "step = CASE WHEN step > $1 THEN $1 ELSE step END WHERE {ids} AND state = 'dead'",
                  ids, count, changed);
}

tandem_status tandem_outbox_drop_dead(const char *db_url, const int64_t *ids, size_t count,
                                      uint64_t *changed) {
    return change(db_url, "{delete} WHERE {ids} AND state = 'dead'", ids, count, changed);
}
