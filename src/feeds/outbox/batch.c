#include "feeds/outbox/batch.h"

#include "feeds/outbox/claim.h"
#include "feeds/outbox/row.h"

#include <stdlib.h>

enum { LONGEST_BACKOFF_MS = 5000, REJECTIONS_LOGGED = 10 };

/* What becomes of a row. Those with the same outcome share a statement. */
typedef struct outcome {
    bool is_done;
    tandem_state state;
    int64_t step;
    uint64_t wait_ms; /* but a pending row waits for its own delay */
    char *error;      /* of a failure */
} outcome;

typedef struct item {
    int64_t id;
    size_t row;
    uint64_t attempts;
    void *memory;
    outcome next;
    bool is_settled;
} item;

typedef struct batch {
    tandem_worker *worker;
    tandem_activity *activity;
    tandem_batch_result *result;
    item *items;
    size_t count;
    tandem_delivery *deliveries;
    item **owners; /* of each delivery */
    size_t delivery_count, bad_count;
    int64_t clock_offset_us; /* from the database's clock to this host's */
} batch;

/* A reason may quote a name, which the database's character set may not be able to hold. */
static tandem_status note_error(outcome *next, const char *error) {
    next->error = strndup(error ? error : "no acknowledgement", TANDEM_MESSAGE_SIZE);
    if (!next->error) return tandem_no_memory();
    for (char *at = next->error; *at; at++)
        if ((unsigned char)*at < ' ' || (unsigned char)*at > '~') *at = '?';
    return TANDEM_OK;
}

static tandem_status reject(batch *self, item *each) {
    self->worker->tally.rejected++;
    self->activity->rejected++;
    each->next.state = TANDEM_STATE_DEAD;
    tandem_status status = note_error(&each->next, tandem_last_error());
    if (status == TANDEM_OK && self->bad_count++ < REJECTIONS_LOGGED)
        tandem_worker_log(self->worker, TANDEM_LOG_ERROR, "row %lld is a dead letter: %s",
                          (long long)each->id, each->next.error);
    return status;
}

/* A delay starts when a worker first sees the row, since only that is known to follow its commit.
 * A purge waits at the gate for the rows that were committed with it or before; and if it has a
 * delay, first for theirs to begin. */
static bool must_wait(const tandem_feeds_event *event, outcome *next) {
    bool is_purge = tandem_is_for_gateway(event->kind);
    if (event->delay_ms && is_purge && next->step < TANDEM_STEP_SEEN)
        *next = (outcome){.state = TANDEM_STATE_GATED, .step = TANDEM_STEP_SEEN};
    else if (event->delay_ms && next->step < TANDEM_STEP_DELAYED)
        *next = (outcome){.state = TANDEM_STATE_PENDING, .step = TANDEM_STEP_DELAYED};
    else if (is_purge && next->step < TANDEM_STEP_PURGING)
        *next = (outcome){.state = TANDEM_STATE_GATED, .step = TANDEM_STEP_PURGING};
    else
        return false;
    return true;
}

static tandem_status take(batch *self, const tandem_db_rows *rows, item *each) {
    each->attempts = (uint64_t)tandem_db_cell_number(rows, each->row, TANDEM_ROW_ATTEMPTS);
    int64_t step = each->next.step = tandem_db_cell_number(rows, each->row, TANDEM_ROW_STEP);
    tandem_feeds_event event;
    tandem_status status = tandem_row_read(rows, each->row, &event, &each->memory);
    if (status == TANDEM_INVALID || status == TANDEM_LIMIT) return reject(self, each);
    if (status != TANDEM_OK || must_wait(&event, &each->next)) return status;
    self->owners[self->delivery_count] = each;
    self->deliveries[self->delivery_count++] = (tandem_delivery){
        .event = event,
        .committed_us =
            tandem_db_cell_number(rows, each->row, TANDEM_ROW_CREATED_US) + self->clock_offset_us,
        .stage = step > TANDEM_STEP_PURGING ? (int)(step - TANDEM_STEP_PURGING) : 0};
    return TANDEM_OK;
}

static int compare_ids(const void *a, const void *b) {
    int64_t first = ((const item *)a)->id, second = ((const item *)b)->id;
    return (first > second) - (first < second);
}

static tandem_status take_all(batch *self, const tandem_db_rows *rows) {
    self->clock_offset_us = tandem_wall_us() - tandem_db_cell_number(rows, 0, TANDEM_ROW_COLUMNS);
    for (size_t i = 0; i < self->count; i++)
        self->items[i] = (item){.id = tandem_db_cell_number(rows, i, TANDEM_ROW_ID), .row = i};
    qsort(self->items, self->count, sizeof(item), compare_ids);
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; i < self->count && status == TANDEM_OK; i++)
        status = take(self, rows, &self->items[i]);
    return status;
}

static void count_delay(tandem_activity *activity, const tandem_delivery *delivery,
                        int64_t now_us) {
    uint64_t delay_us = tandem_delivery_delay_us(delivery, now_us);
    activity->delays++;
    activity->delay_sum_us += delay_us;
    activity->delay_max_us = tandem_max(activity->delay_max_us, delay_us);
}

static tandem_status note_fate(batch *self, const tandem_delivery *delivery, outcome *next,
                               uint64_t backoff_ms) {
    if (delivery->stage || delivery->fate == TANDEM_FATE_LATER)
        next->step = TANDEM_STEP_PURGING + delivery->stage;
    next->state = next->step < TANDEM_STEP_PURGING ? TANDEM_STATE_RETRY : TANDEM_STATE_PURGE;
    switch (delivery->fate) {
    case TANDEM_FATE_DONE:
        *next = (outcome){.is_done = true};
        self->result->done++;
        self->activity->delivered++;
        return TANDEM_OK;
    case TANDEM_FATE_LATER:
        next->wait_ms = delivery->again_ms;
        return TANDEM_OK;
    case TANDEM_FATE_RETRY:
        next->wait_ms = backoff_ms;
        self->result->failed++;
        self->activity->retries++;
        return note_error(next, delivery->error);
    default:
        next->state = TANDEM_STATE_DEAD;
        self->activity->rejected++;
        return note_error(next, delivery->error);
    }
}

/* Rows that fail together are due again together, and at once if this worker is leaving. */
static uint64_t choose_backoff_ms(batch *self) {
    uint64_t fewest = UINT64_MAX - 1;
    for (size_t i = 0; i < self->delivery_count; i++)
        fewest = tandem_min(fewest, self->owners[i]->attempts);
    if (self->worker->is_stopping) return 0;
    return tandem_worker_backoff_ms(self->worker, fewest + 1, LONGEST_BACKOFF_MS);
}

static tandem_status deliver(batch *self) {
    bool is_fine = tandem_worker_deliver(self->worker, self->deliveries, self->delivery_count);
    uint64_t backoff_ms = is_fine ? 0 : choose_backoff_ms(self);
    int64_t now_us = tandem_wall_us();
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; i < self->delivery_count && status == TANDEM_OK; i++) {
        const tandem_delivery *delivery = &self->deliveries[i];
        outcome *next = &self->owners[i]->next;
        if (next->step < TANDEM_STEP_PURGING &&
            (delivery->fate == TANDEM_FATE_DONE || delivery->fate == TANDEM_FATE_LATER))
            count_delay(self->activity, delivery, now_us);
        status = note_fate(self, delivery, next, backoff_ms);
    }
    return status;
}

static bool is_same(const outcome *a, const outcome *b) {
    return a->is_done == b->is_done && a->state == b->state && a->step == b->step &&
           a->wait_ms == b->wait_ms &&
           tandem_bytes_equal(tandem_str(a->error), tandem_str(b->error));
}

#define MOVE "UPDATE {by_id} SET state = '{1}', step = $2, due_us = {now} + $3{2}, claim = NULL"
#define IS_OURS " WHERE {ids} AND claim = $1"

static tandem_status apply(tandem_table *table, int64_t token, const outcome *next) {
    const tandem_db_value values[] = {tandem_db_number(token), tandem_db_number(next->step),
                                      tandem_db_number((int64_t)next->wait_ms * 1000),
                                      tandem_db_text(tandem_str(next->error))};
    if (next->is_done) return tandem_table_query(table, "{delete}" IS_OURS, NULL, values, 1);
    const char *words[] = {tandem_state_names[next->state],
                           next->state == TANDEM_STATE_PENDING ? " + delay_ms * 1000" : ""};
    if (!next->error) return tandem_table_query(table, MOVE IS_OURS, words, values, 3);
    return tandem_table_query(table, MOVE ", attempts = attempts + 1, last_error = $4" IS_OURS,
                              words, values, 4);
}

static tandem_status settle(batch *self, tandem_table *table, int64_t token) {
    tandem_status status = TANDEM_OK;
    const item *end = self->items + self->count;
    for (item *first = self->items; first < end && status == TANDEM_OK; first++) {
        self->result->kept += !first->next.is_done;
        if (first->is_settled) continue;
        tandem_table_clear_ids(table);
        for (item *each = first; each < end; each++) {
            if (each->is_settled || !is_same(&first->next, &each->next)) continue;
            each->is_settled = true;
            tandem_table_add_id(table, each->id);
        }
        status = apply(table, token, &first->next);
    }
    return status;
}

tandem_status tandem_outbox_serve(tandem_worker *worker, tandem_table *table, int64_t token,
                                  tandem_activity *activity, tandem_batch_result *result) {
    *result = (tandem_batch_result){0};
    size_t count = table->rows.count;
    if (!count) return TANDEM_OK;
    batch self = {.worker = worker,
                  .activity = activity,
                  .result = result,
                  .items = calloc(count, sizeof(item)),
                  .count = count,
                  .deliveries = calloc(count, sizeof(tandem_delivery)),
                  .owners = calloc(count, sizeof(item *))};
    tandem_status status = self.items && self.deliveries && self.owners
                               ? take_all(&self, &table->rows)
                               : tandem_no_memory();
    if (status == TANDEM_OK) status = deliver(&self);
    if (status == TANDEM_OK) status = settle(&self, table, token);
    for (size_t i = 0; self.items && i < count; i++) {
        free(self.items[i].memory);
        free(self.items[i].next.error);
    }
    free(self.items);
    free(self.deliveries);
    free(self.owners);
    return status;
}
