#include "drivers/loop.h"

static void push(tandem_op_queue *queue, tandem_op *op) {
    op->driver.next_ready = NULL;
    *(queue->first ? &queue->last->driver.next_ready : &queue->first) = op;
    queue->last = op;
}

static tandem_op *pop(tandem_op_queue *queue) {
    tandem_op *op = queue->first;
    if (op) queue->first = op->driver.next_ready;
    return op;
}

static void on_settled(tandem_lanes *lanes, tandem_op *op) {
    push(&TANDEM_OWNER(lanes, tandem_loop, lanes)->ready, op);
}

static void end(tandem_loop *loop, tandem_op *op) {
    pthread_mutex_lock(&loop->lock);
    DL_DELETE2(loop->live, op, driver.prev, driver.next);
    pthread_cond_broadcast(&loop->ended);
    pthread_mutex_unlock(&loop->lock);
    op->destroy(op);
}

static void advance(tandem_loop *loop, tandem_op *op) {
    tandem_need need = op->step(op, tandem_now_ms());
    if (need == TANDEM_NEED_REDIS) {
        tandem_lanes_add(&loop->lanes, op);
    } else if (need == TANDEM_NEED_TRIP) {
        op->driver.trip = tandem_bus_request_trip(loop->bus);
        push(&loop->on_trip, op);
    } else {
        end(loop, op);
    }
}

/* False if it is to stop. */
static bool take_arrivals(tandem_loop *loop, uint64_t *tick_at_ms) {
    pthread_mutex_lock(&loop->lock);
    for (tandem_op *op; (op = pop(&loop->arrived));) push(&loop->ready, op);
    if (loop->hurries) *tick_at_ms = 0;
    loop->hurries = false;
    bool stops = loop->stops;
    pthread_mutex_unlock(&loop->lock);
    while (loop->on_trip.first && loop->on_trip.first->driver.trip <= loop->bus->trips_made)
        push(&loop->ready, pop(&loop->on_trip));
    return !stops;
}

static void *run(void *argument) {
    tandem_loop *loop = argument;
    uint64_t tick_at_ms = 0;
    while (take_arrivals(loop, &tick_at_ms)) {
        for (tandem_op *op; (op = pop(&loop->ready));) advance(loop, op);
        uint64_t now_ms = tandem_now_ms();
        if (now_ms >= tick_at_ms) {
            tandem_engine_tick(loop->engine, now_ms);
            tick_at_ms = now_ms + TANDEM_TICK_MS;
        }
        if (tandem_lanes_turn(&loop->lanes, &loop->bell, tick_at_ms))
            tandem_bell_silence(&loop->bell);
    }
    return NULL;
}

tandem_status tandem_loop_start(tandem_loop *loop, tandem_engine *engine, tandem_client *client,
                                tandem_bus *bus) {
    loop->engine = engine;
    loop->bus = bus;
    loop->lanes = (tandem_lanes){.client = client, .settled = on_settled};
    pthread_mutex_init(&loop->lock, NULL);
    tandem_cond_init(&loop->ended);
    tandem_status status = tandem_bell_open(&loop->bell);
    if (status == TANDEM_OK) status = tandem_spawn(&loop->thread, "tandem-loop", run, loop);
    loop->started = status == TANDEM_OK;
    return status;
}

void tandem_loop_stop(tandem_loop *loop) {
    if (!loop->started) return;
    pthread_mutex_lock(&loop->lock);
    loop->stops = true;
    pthread_mutex_unlock(&loop->lock);
    tandem_bell_ring(&loop->bell);
    pthread_join(loop->thread, NULL);
    tandem_lanes_destroy(&loop->lanes);
    while (loop->live) end(loop, loop->live);
}

void tandem_loop_destroy(tandem_loop *loop) {
    tandem_bell_close(&loop->bell);
    pthread_cond_destroy(&loop->ended);
    pthread_mutex_destroy(&loop->lock);
}

void tandem_loop_submit(tandem_loop *loop, tandem_op *op) {
    pthread_mutex_lock(&loop->lock);
    bool was_empty = !loop->arrived.first;
    op->driver.ticket = ++loop->tickets;
    DL_APPEND2(loop->live, op, driver.prev, driver.next);
    push(&loop->arrived, op);
    pthread_mutex_unlock(&loop->lock);
    if (was_empty) tandem_bell_ring(&loop->bell);
}

static bool is_flushed(const tandem_loop *loop, uint64_t ticket) {
    return (!loop->live || loop->live->driver.ticket > ticket) && !loop->engine->queue.length;
}

bool tandem_loop_flush(tandem_loop *loop, uint64_t deadline_ms) {
    pthread_mutex_lock(&loop->lock);
    if (loop->engine->queue.length) {
        loop->engine->retry.due_ms = 0;
        loop->hurries = true;
        tandem_bell_ring(&loop->bell);
    }
    uint64_t ticket = loop->tickets;
    while (!is_flushed(loop, ticket))
        if (!tandem_cond_wait(&loop->ended, &loop->lock, deadline_ms)) break;
    bool flushed = is_flushed(loop, ticket);
    pthread_mutex_unlock(&loop->lock);
    return flushed;
}
