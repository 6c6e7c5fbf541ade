/* The reads of a batch that L1 and the survey did not answer. See many.h. */
#include "api/many.h"
#include "drivers/group.h"
#include "engine/read.h"

typedef struct tandem_straggler {
    tandem_read read;
    size_t index;
    bool is_in_group;
    struct tandem_straggler *prev, *next;
} straggler;

typedef struct convoy {
    tandem_group group;
    tandem_many *many;
    tandem_thread *thread;
    tandem_load *running; /* on that thread before */
    tandem_buffer unwanted;

    tandem_op waiter; /* these four are of one call of the loader */
    tandem_turn turn;
    tandem_load *common, **loads;
} convoy;

static straggler *straggler_of(tandem_op *op) { return TANDEM_OWNER(op, straggler, read.op); }

void tandem_convoy_add(tandem_many *many, size_t index, bool refreshes,
                       const tandem_sought *surveyed) {
    straggler *added = malloc(sizeof *added);
    if (!added) {
        if (!refreshes)
            tandem_many_settle(many, index, (tandem_verdict){.status = tandem_no_memory()});
        return;
    }
    tandem_request request = many->request;
    request.refreshes = refreshes;
    request.has_turn = true;
    request.value = many->values ? &many->values[index] : NULL;
    tandem_read_init(&added->read, tandem_engine_of(many->cache), &request, many->keys[index]);
    if (surveyed) tandem_read_hint(&added->read, surveyed);
    added->index = index;
    added->is_in_group = false;
    DL_APPEND(many->stragglers, added);
    many->straggler_count++;
}

/* A refresh that comes to nothing leaves the answer that the key has. */
static void on_ended(tandem_group *group, tandem_op *op) {
    straggler *ended = straggler_of(op);
    tandem_status status = ended->read.status;
    if (!ended->read.request.refreshes || status == TANDEM_OK || status == TANDEM_NOT_FOUND)
        tandem_many_settle(TANDEM_OWNER(group, convoy, group)->many, ended->index,
                           ended->read.verdict);
}

/* The whole batch takes one turn, and only for as long as its reads would wait. */
static tandem_status take_turn(convoy *reads, tandem_op *loading) {
    tandem_engine *engine = tandem_engine_of(reads->many->cache);
    uint64_t deadline_ms = 0;
    for (tandem_op *op = loading; op; op = op->driver.next)
        deadline_ms = tandem_max(deadline_ms, straggler_of(op)->read.deadline_ms);
    bool nested = straggler_of(loading)->read.dependent != NULL;
    tandem_status status;
    while ((status = tandem_limiter_ask(&engine->limiter, &reads->turn, nested, deadline_ms,
                                        tandem_now_ms())) == TANDEM_PENDING)
        tandem_sleeper_sleep(&reads->group.sleeper, reads->waiter.wake_at_ms);
    if (status != TANDEM_OK) tandem_count(&engine->report, overloads);
    return status;
}

static tandem_status gather(convoy *reads, tandem_op *loading, size_t *count) {
    const tandem_many *many = reads->many;
    reads->loads = (tandem_load **)calloc(many->straggler_count, sizeof(tandem_load *));
    reads->common = tandem_load_create_batch(tandem_engine_of(many->cache), &many->request.ask,
                                             many->request.outer);
    if (!reads->loads || !reads->common) return tandem_no_memory();
    for (tandem_op *op = loading; op; op = op->driver.next) {
        reads->loads[(*count)++] = straggler_of(op)->read.load;
        tandem_stamps_add(&reads->common->members, straggler_of(op)->read.sought.name);
    }
    return TANDEM_OK;
}

static void end_loading(convoy *reads) {
    reads->thread->load = reads->running;
    tandem_limiter_leave(&tandem_engine_of(reads->many->cache)->limiter, &reads->turn);
    if (reads->common) tandem_load_seal(reads->common);
    tandem_load_release(reads->common);
    free((void *)reads->loads);
    reads->common = NULL;
    reads->loads = NULL;
}

static void tell(tandem_read *read, tandem_status status) {
    tandem_load_note_error(read->load, status);
    if (status != TANDEM_OK && status != TANDEM_NOT_FOUND)
        read->status = status;
    else if (read->load->has_failed)
        read->status = TANDEM_LOAD_FAILED;
    else
        read->status = read->load->has_value ? TANDEM_OK : TANDEM_NOT_FOUND;
}

static void load(convoy *reads, tandem_op *loading, int *cancel_state) {
    const tandem_supplier *supplier = &reads->many->supplier;
    size_t count = 0;
    tandem_status status = gather(reads, loading, &count);
    if (status == TANDEM_OK) status = take_turn(reads, loading);
    if (status == TANDEM_OK) {
        reads->thread->load = reads->common;
        tandem_explain("%s", "");
        tandem_restore_cancellation(cancel_state);
        status = supplier->many(reads->loads, count, supplier->context);
        *cancel_state = tandem_hold_cancellation();
        tandem_load_seal(reads->common);
    }
    for (tandem_op *op = loading; op; op = op->driver.next) tell(&straggler_of(op)->read, status);
    for (size_t i = 0; i < count; i++) tandem_load_inherit_load(reads->loads[i], reads->common);
    end_loading(reads);
}

/* A loader may throw, or its thread be cancelled. */
static void end_convoy(convoy *reads) {
    tandem_hold_cancellation();
    end_loading(reads);
    straggler *each, *next;
    DL_FOREACH_SAFE (reads->many->stragglers, each, next) {
        tandem_read_free(&each->read);
        free(each);
    }
    reads->many->stragglers = NULL;
    tandem_sleeper_destroy(&reads->group.sleeper);
    tandem_buffer_free(&reads->unwanted);
}

/* True if there were any: a read that ends may have added its own refresh. */
static bool enlist(convoy *reads) {
    bool any = false;
    for (straggler *each = reads->many->stragglers; each; each = each->next) {
        if (each->is_in_group) continue;
        if (!each->read.request.value) each->read.request.value = &reads->unwanted;
        tandem_group_add(&reads->group, &each->read.op);
        any = each->is_in_group = true;
    }
    return any;
}

void tandem_convoy_run(tandem_many *many) {
    if (!many->stragglers) return;
    TANDEM_UNCANCELLABLE;
    __attribute__((cleanup(end_convoy))) convoy reads = {
        .group = {&many->cache->core->runtime, TANDEM_SLEEPER_INIT, .ended = on_ended},
        .many = many,
        .thread = tandem_this_thread,
        .running = tandem_this_thread->load,
        .turn.op = &reads.waiter};
    tandem_sleeper_adopt(&reads.group.sleeper, &reads.waiter);
    while (enlist(&reads))
        for (tandem_op *loading; (loading = tandem_group_run(&reads.group));)
            load(&reads, loading, &cancel_state);
}
