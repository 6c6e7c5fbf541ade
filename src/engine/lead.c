/* The read that asks Redis, takes or waits for the lease, and runs the loader. See read.h. */
#include "engine/commands.h"
#include "engine/fill.h"
#include "engine/read.h"
#include "engine/renew.h"
#include "wire/scripts.h"

/* Waiters are woken through the bus. They poll in case it is down, or the holder has died. */
enum { FIRST_POLL_MS = 20, LONGEST_POLL_MS = 250 };

/* The answers of lease.lua. */
enum { LEASE_IS_TAKEN = 0, LEASE_GRANTED = 1 };

static tandem_step ask_lease;

/* Each attempt begins anew, so that older invalidations cost it nothing. */
static tandem_start restart(tandem_read *read, uint64_t now_ms) {
    tandem_start start = tandem_engine_start(read->engine, now_ms);
    tandem_flight_restart(&read->engine->flights, &read->seat, &start);
    return start;
}

static bool make_load(tandem_read *read) {
    if (!read->load)
        read->load = tandem_load_create(read->engine, &read->request.ask, read->sought.name,
                                        read->op.batch.sharded);
    return read->load != NULL;
}

/* ---- The loader ---- */

static tandem_status verdict_on(const tandem_load *load, tandem_status status) {
    if (status == TANDEM_OK && !load->has_value)
        return tandem_fail(TANDEM_INVALID,
                           "the loader returned TANDEM_OK without calling tandem_load_set_value()");
    if (status == TANDEM_MISS || status == TANDEM_QUEUED)
        return tandem_fail(TANDEM_LOAD_FAILED, "the loader returned \"%s\"",
                           tandem_status_text(status));
    if (tandem_is_error(status) && !*tandem_last_error())
        tandem_explain("the loader returned \"%s\"", tandem_status_text(status));
    return status;
}

static tandem_need take_value(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    tandem_load *load = read->load;
    tandem_status status = verdict_on(load, read->status);
    if (read->dependent) read->dependent->torn |= load->torn;
    if (tandem_is_error(status)) {
        tandem_count(&read->engine->report, load_errors);
        tandem_read_end(read, status);
    } else {
        tandem_result result = tandem_load_result(load, status == TANDEM_NOT_FOUND, now_ms);
        tandem_read_deliver(read, &result);
    }
    read->load = NULL;
    tandem_fill(load);
    return TANDEM_NEED_NOTHING;
}

tandem_need tandem_lead_load(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    tandem_count(&read->engine->report, misses);
    if (!read->request.loads) return tandem_read_end(read, TANDEM_MISS);
    if (!make_load(read)) return tandem_read_end(read, tandem_no_memory());
    tandem_count(&read->engine->report, loads);
    read->load->outer = read->request.outer;
    read->load->start = restart(read, now_ms);
    if (read->load->claim.held) tandem_claim_start_renewing(&read->load->claim, now_ms);
    return tandem_op_await(op, TANDEM_NEED_LOAD, take_value);
}

/* ---- The lease ---- */

static tandem_need wait_for_lease(tandem_read *read, uint64_t now_ms) {
    if (!read->poll_ms) tandem_count(&read->engine->report, lease_waits);
    read->poll_ms = tandem_min(tandem_max(read->poll_ms * 2, FIRST_POLL_MS), LONGEST_POLL_MS);
    read->op.wake_at_ms =
        tandem_min(now_ms + tandem_random_shorten(&read->engine->random, read->poll_ms, 50),
                   read->deadline_ms);
    return tandem_op_await(&read->op, TANDEM_NEED_WAIT, tandem_lead);
}

static tandem_need take_lease(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    const tandem_batch *batch = &op->batch;
    const tandem_command *command = batch->bytes.failed ? NULL : &batch->commands[batch->count - 1];
    const redisReply *reply = command ? command->reply : NULL;
    bool granted = reply && (reply->type == REDIS_REPLY_STATUS || reply->integer == LEASE_GRANTED);
    tandem_claim_take(&read->load->claim, batch, granted ? command : NULL);
    if (granted || !reply) return tandem_lead_load(op, now_ms);
    if (reply->type == REDIS_REPLY_NIL) {
        read->sought.finding = TANDEM_FOUND_OTHER;
        return ask_lease(op, now_ms);
    }
    if (now_ms >= read->deadline_ms) {
        tandem_count(&read->engine->report, wait_timeouts);
        return tandem_lead_load(op, now_ms);
    }
    return reply->integer == LEASE_IS_TAKEN ? wait_for_lease(read, now_ms)
                                            : tandem_lead(op, now_ms);
}

/* An empty key needs no script. */
static tandem_need ask_lease(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    if (!make_load(read)) return tandem_read_end(read, tandem_no_memory());
    tandem_claim *claim = &read->load->claim;
    tandem_batch *batch = tandem_op_batch(op);
    bool is_empty = read->sought.finding == TANDEM_FOUND_NOTHING;
    tandem_claim_begin(claim, batch, now_ms);
    if (is_empty)
        tandem_batch_command(batch, "SET");
    else
        tandem_batch_script(batch, &tandem_script_lease, 1);
    tandem_add_record_key(read->engine, batch, read->sought.name);
    tandem_batch_argument(batch, tandem_claim_lease(claim));
    if (is_empty) tandem_batch_argument(batch, tandem_str("PX"));
    tandem_batch_number(batch, tandem_min(TANDEM_LEASE_MS, read->engine->settings.max_load_ms));
    tandem_batch_argument(batch, is_empty ? tandem_str("NX") : read->sought.head);
    return tandem_op_await(op, TANDEM_NEED_REDIS, take_lease);
}

/* ---- The record ---- */

static tandem_need take_record(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    if (!tandem_fetch_advance(&read->fetch, &op->batch, now_ms)) return TANDEM_NEED_REDIS;
    if (read->sought.finding == TANDEM_FOUND_VALUE) {
        tandem_count(&read->engine->report, redis_hits);
        return tandem_read_deliver(read, &read->sought.result);
    }
    bool leases = read->request.loads && read->sought.finding != TANDEM_FOUND_UNKNOWN;
    return leases ? ask_lease(op, now_ms) : tandem_lead_load(op, now_ms);
}

tandem_need tandem_lead(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    if (!read->engine->settings.has_redis) return tandem_lead_load(op, now_ms);
    tandem_start start = restart(read, now_ms);
    tandem_fetch_free(&read->fetch);
    tandem_fetch_begin(&read->fetch, read->engine, &read->request.ask, &read->sought, 1, &start,
                       tandem_op_batch(op));
    return tandem_op_await(op, TANDEM_NEED_REDIS, take_record);
}
