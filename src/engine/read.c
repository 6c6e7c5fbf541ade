#include "engine/read.h"

#include "engine/apply.h"
#include "engine/commands.h"
#include "engine/fill.h"
#include "engine/scope.h"
#include "local/lookup.h"

static tandem_step board;

tandem_need tandem_read_end(tandem_read *read, tandem_status status) {
    tandem_flight_land(&read->engine->flights, &read->seat,
                       tandem_is_error(status) ? status : TANDEM_MISS, NULL);
    read->status = status;
    return TANDEM_NEED_NOTHING;
}

static tandem_status hand_over(tandem_read *read, const tandem_result *result) {
    if (read->dependent) tandem_load_inherit(read->dependent, result);
    if (result->record.not_found) return TANDEM_NOT_FOUND;
    return tandem_buffer_assign(read->request.value, result->record.value) ? TANDEM_OK
                                                                           : tandem_no_memory();
}

/* L1 comes before the landing, so that a caller who finds no flight finds the entry. */
tandem_need tandem_read_deliver(tandem_read *read, const tandem_result *result) {
    tandem_keep(read->engine, read->request.ask.scope, read->sought.name, read->sought.hash,
                result);
    tandem_flight_land(&read->engine->flights, &read->seat, tandem_result_status(result), result);
    read->status = hand_over(read, result);
    return TANDEM_NEED_NOTHING;
}

/* ---- As a passenger ---- */

/* Whether a flight is proven is judged now: a later confirmation would say nothing of what was
 * invalidated before this call. The position is read after it, so that it includes all of that. */
static bool suits(tandem_seat *seat, const tandem_start *start, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(seat->op);
    tandem_engine *engine = read->engine;
    if (read->request.ask.fresh || now_ms >= start->began_ms + engine->settings.max_load_ms ||
        !tandem_local_proves(&engine->local, start->era, start->began_ms, now_ms))
        return false;
    tandem_span span = tandem_journal_since(&engine->journal, start->position);
    read->boarded_ms = now_ms;
    read->boarded_position = span.last;
    return !tandem_journal_holds(&engine->journal, span, read->sought.hash) &&
           !tandem_journal_holds(&engine->journal, span, engine->root_hash);
}

static bool has_declared_tags(const tandem_read *read, const tandem_record *record) {
    if (!read->request.ask.tag_count) return true;
    tandem_stamps listed = tandem_no_stamps(read->engine);
    tandem_bytes rest = record->stamps, name;
    for (tandem_token token; tandem_record_next_stamp(&rest, &name, &token);)
        tandem_stamps_add(&listed, name);
    size_t count = listed.count;
    tandem_declare(&listed, &read->request.ask);
    bool has_all = listed.count == count && !tandem_stamps_failed(&listed);
    tandem_stamps_free(&listed);
    return has_all;
}

static bool may_share(tandem_read *read, const tandem_result *result) {
    tandem_engine *engine = read->engine;
    tandem_span span = {result->start.position, read->boarded_position};
    if (!result->trusted &&
        read->boarded_ms >= result->start.began_ms + engine->local.max_staleness_ms)
        return false;
    if (result->partial && !tandem_span_is_empty(span)) return false;
    return !tandem_covered(engine, span, read->sought.hash, &result->record) &&
           has_declared_tags(read, &result->record);
}

/* TANDEM_MISS if the flight brought nothing that this caller may use. */
static tandem_status share(tandem_read *read, const tandem_flight *flight) {
    if (tandem_is_error(flight->status))
        return tandem_fail(flight->status, "%s", flight->cargo.buffer.data);
    if (flight->status == TANDEM_MISS || !may_share(read, &flight->result)) return TANDEM_MISS;
    tandem_count(&read->engine->report, shared_hits);
    return hand_over(read, &flight->result);
}

static tandem_need await_landing(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    const tandem_flight *flight = read->seat.flight;
    bool landed = flight->landed;
    op->wake_at_ms = read->deadline_ms;
    if (!landed && now_ms < read->deadline_ms)
        return tandem_op_await(op, TANDEM_NEED_WAIT, await_landing);
    read->status = landed ? share(read, flight) : TANDEM_MISS;
    tandem_flight_leave(&read->engine->flights, &read->seat);
    if (read->status != TANDEM_MISS) return TANDEM_NEED_NOTHING;
    if (now_ms < read->deadline_ms) return board(op, now_ms);
    tandem_count(&read->engine->report, wait_timeouts);
    return tandem_lead_load(op, now_ms);
}

/* ---- Choosing ---- */

static bool inherit_if_timely(void *dependent, const tandem_sighting *entry) {
    if (tandem_now_ms() >= entry->expires_ms) return false;
    for (size_t i = 0; i < entry->mark_count; i++)
        tandem_load_inherit_mark(dependent, entry->marks[i]);
    return true;
}

static bool is_in_l1(tandem_read *read, uint64_t now_ms) {
    tandem_engine *engine = read->engine;
    const tandem_ask *ask = &read->request.ask;
    if (ask->fresh) return false;
    tandem_query query = tandem_query_of(engine, ask, tandem_key_of(ask->scope, read->sought.name));
    read->status = tandem_local_get(&engine->local, &query, now_ms, read->request.value,
                                    read->dependent ? inherit_if_timely : NULL, read->dependent);
    if (read->status == TANDEM_NO_MEMORY) read->status = tandem_no_memory();
    if (read->status != TANDEM_MISS) tandem_count(&engine->report, local_hits);
    return read->status != TANDEM_MISS;
}

/* L1 is tried after boarding, since a flight may have landed just before. */
static tandem_need board(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    tandem_flights *flights = &read->engine->flights;
    tandem_boarding boarding = {read->sought.name, read->request.ask.schema,
                                tandem_engine_start(read->engine, now_ms), suits};
    if (read->request.loads && !tandem_flight_board(flights, &boarding, &read->seat))
        return tandem_read_end(read, tandem_no_memory());
    bool is_passenger = read->seat.flight && !read->seat.leads;
    if (!is_in_l1(read, now_ms))
        return is_passenger ? await_landing(op, now_ms) : tandem_lead(op, now_ms);
    if (is_passenger) tandem_flight_leave(flights, &read->seat);
    return tandem_read_end(read, read->status);
}

static tandem_need take_dependencies(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    tandem_take_stamps(read->engine, &op->batch, &read->dependencies);
    tandem_load_inherit_stamps(read->dependent, &read->dependencies);
    if (read->engine->settings.has_redis)
        read->dependent->untrusted |= op->batch.generation != read->engine->session.generation;
    return board(op, now_ms);
}

/* The outer value depends on this key however the read ends, under a token from before it. */
static tandem_need obtain_dependencies(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    tandem_engine *engine = read->engine;
    tandem_stamps_add(&read->dependencies, read->sought.name);
    tandem_declare(&read->dependencies, &read->request.ask);
    tandem_declare_root(engine, &read->dependencies, read->sought.name, op->batch.sharded);
    if (!engine->settings.has_redis) return take_dependencies(op, now_ms);
    tandem_obtain_stamps(engine, &op->batch, &read->dependencies,
                         tandem_claim_stamp_life(&read->dependent->claim));
    return tandem_op_await(op, TANDEM_NEED_REDIS, take_dependencies);
}

static tandem_need begin(tandem_op *op, uint64_t now_ms) {
    tandem_read *read = tandem_read_of(op);
    tandem_engine *engine = read->engine;
    if (read->name.failed) {
        if (read->dependent) read->dependent->partial = true;
        return tandem_read_end(read, tandem_no_memory());
    }
    read->sought.name = tandem_builder_bytes(&read->name);
    read->sought.hash = tandem_name_hash(engine, read->sought.name);
    read->deadline_ms = now_ms + engine->settings.wait_timeout_ms;
    tandem_status status = tandem_load_admits(read->request.outer, engine, read->sought.name);
    if (status != TANDEM_OK) return tandem_read_end(read, status);
    return read->dependent ? obtain_dependencies(op, now_ms) : board(op, now_ms);
}

void tandem_read_init(tandem_read *read, tandem_engine *engine, const tandem_request *request,
                      tandem_bytes key) {
    *read = (tandem_read){.op = {.step = begin, .batch.sharded = engine->sharded},
                          .engine = engine,
                          .request = *request,
                          .dependent = request->outer,
                          .dependencies = tandem_no_stamps(engine),
                          .seat.op = &read->op};
    while (read->dependent && read->dependent->claim.engine != engine)
        read->dependent = read->dependent->outer;
    /* A stale L1 entry would become a stale record. Without Redis, none is stale. */
    read->request.ask.fresh = engine->settings.has_redis && (request->ask.fresh || read->dependent);
    tandem_wire_name(&read->name, tandem_key_parts(request->ask.scope, key));
}

void tandem_read_free(tandem_read *read) {
    tandem_flights *flights = &read->engine->flights;
    if (read->seat.flight && !read->seat.leads) tandem_flight_leave(flights, &read->seat);
    tandem_flight_land(flights, &read->seat, TANDEM_MISS, NULL);
    if (read->load) tandem_fill(read->load);
    tandem_fetch_free(&read->fetch);
    tandem_stamps_free(&read->dependencies);
    tandem_builder_free(&read->name);
    tandem_batch_free(&read->op.batch);
}
