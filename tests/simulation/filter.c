/* Filters that are built again and again while rows are inserted. Every instance is asked, many
 * times a second, about each row that it is bound to know of. */
#include "engine/build.h"
#include "simulation/oracle.h"
#include "simulation/scenario.h"

enum { BUILDERS = 2, CAPACITY = 64, LONGEST_GAP_MS = 40 };

typedef struct builder {
    sim_task task;
    sim_event pause;
    tandem_building building; /* its sieve is NULL between builds */
} builder;

typedef struct user {
    sim_event event;
    sim_instance *instance;
    tandem_sieve *sieve; /* NULL in a run with no filter */
} user;

static builder builders[BUILDERS];
static user users[SIM_INSTANCES];

uint64_t filter_denials;

/* ---- Building ---- */

static void begin_build(sim_event *event);

static void pause_before(builder *self, void (*next)(sim_event *event)) {
    self->pause = sim_event_in(self->task.instance, next);
    sim_schedule(&self->pause, timeline.now_ms + any_duration() / 4);
}

static void drop_build(builder *self) {
    if (self->building.sieve) tandem_building_free(&self->building);
    self->building = (tandem_building){0};
}

static void end_build(sim_task *task, tandem_need need) {
    REQUIRE(need == TANDEM_NEED_NOTHING);
    builder *self = TANDEM_OWNER(task, builder, task);
    sim_trace("%c's build ends: %s", task->instance->letter,
              tandem_status_text(self->building.status));
    if (self->building.status == TANDEM_OK) {
        tandem_write *write = tandem_write_create(&task->instance->engine);
        REQUIRE(write);
        tandem_write_add(write, (tandem_name_parts){.kind = TANDEM_KIND_BUILT});
        sim_spawn(&task->instance->engine, &write->op);
    }
    drop_build(self);
    self->task.instance = any_instance();
    if (!workload_has_begun_all()) pause_before(self, begin_build);
}

static void publish(sim_event *event) {
    builder *self = TANDEM_OWNER(event, builder, pause);
    tandem_building_publish(&self->building, sim_chance(80) ? 60000 : 1 + any_duration());
    sim_task_start(&self->task, self->task.instance, &self->building.op, end_build);
}

static void scan_rows(sim_task *task, tandem_need need) {
    builder *self = TANDEM_OWNER(task, builder, task);
    if (self->building.status != TANDEM_OK) {
        end_build(task, need);
        return;
    }
    sim_trace("%c's build reads the rows", task->instance->letter);
    for (size_t i = 0; i < service.count; i++)
        if (service.calls[i]->verb == CALL_INSERT)
            tandem_bloom_put(&self->building.bloom,
                             tandem_bloom_hash(sim_row_of(service.calls[i])));
    pause_before(self, publish);
}

static void begin_build(sim_event *event) {
    builder *self = TANDEM_OWNER(event, builder, pause);
    self->building.sieve = users[self->task.instance->index].sieve;
    tandem_building_begin(&self->building);
    REQUIRE(tandem_bloom_create(&self->building.bloom, CAPACITY, 0.01) == TANDEM_OK);
    sim_task_start(&self->task, self->task.instance, &self->building.op, scan_rows);
}

/* ---- Asking ---- */

static void ask_about_rows(sim_event *event) {
    const user *self = TANDEM_OWNER(event, user, event);
    oracle_notice_retries();
    for (size_t i = 0; i < service.count; i++) {
        const sim_call *call = service.calls[i];
        if (call->verb == CALL_INSERT && oracle_binds(call, self->instance) &&
            tandem_sieve_denies(self->sieve, sim_row_of(call), timeline.now_ms))
            sim_fail("%c's filter denies the row of #%u", self->instance->letter, call->id);
    }
    filter_denials += tandem_sieve_denies(self->sieve, tandem_str("no such row"), timeline.now_ms);
    sim_schedule(event, timeline.now_ms + 1 + sim_draw(LONGEST_GAP_MS));
}

void filter_start(void) {
    for (size_t i = 0; i < SIM_INSTANCES; i++) {
        sim_instance *instance = world.instances[i];
        users[i] = (user){sim_event_in(instance, ask_about_rows), instance,
                          tandem_sieve_open(&instance->engine, tandem_str(""))};
        REQUIRE(users[i].sieve);
        sim_schedule_soon(&users[i].event);
    }
    for (size_t i = 0, count = 1 + sim_draw(BUILDERS); i < count; i++) {
        builders[i].task.instance = any_instance();
        pause_before(&builders[i], begin_build);
    }
}

void filter_forget(void) {
    for (builder *each = builders; each < builders + BUILDERS; each++) {
        sim_cancel(&each->pause);
        sim_cancel(&each->task.event);
        drop_build(each);
    }
    for (user *each = users; each < users + SIM_INSTANCES; each++) {
        sim_cancel(&each->event);
        if (each->sieve) tandem_sieve_release(each->sieve);
        each->sieve = NULL;
    }
}
