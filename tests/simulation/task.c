/* Steps an operation, and does what it asks. See world.h. */
#include "simulation/world.h"

static void wake(tandem_op *op) {
    sim_task *task = op->driver.context;
    task->woken = true;
    if (task->waits) sim_schedule_soon(&task->event);
}

static void step(sim_event *event) {
    sim_task *task = TANDEM_OWNER(event, sim_task, event);
    if (task->waits) task->waits = task->woken = false;
    tandem_need need = task->op->step(task->op, timeline.now_ms);
    if (need == TANDEM_NEED_REDIS) {
        sim_send(task);
    } else if (need == TANDEM_NEED_TRIP) {
        sim_request_trip(task);
    } else if (need == TANDEM_NEED_WAIT) {
        task->waits = true;
        sim_schedule(event, task->woken ? timeline.now_ms : task->op->wake_at_ms);
    } else {
        task->yield(task, need);
    }
}

void sim_task_start(sim_task *task, sim_instance *instance, tandem_op *op,
                    void (*yield)(sim_task *task, tandem_need need)) {
    *task = (sim_task){
        .event = sim_event_in(instance, step), .instance = instance, .op = op, .yield = yield};
    op->driver.context = task;
    op->wake = wake;
    sim_schedule_soon(&task->event);
}

void sim_end_background(sim_task *task, tandem_need need) {
    REQUIRE(need == TANDEM_NEED_NOTHING);
    DL_DELETE(task->instance->background, task);
    task->op->destroy(task->op);
    free(task);
}

void sim_spawn(tandem_engine *engine, tandem_op *op) {
    sim_instance *instance = TANDEM_OWNER(engine, sim_instance, engine);
    sim_task *task = allocate(sizeof *task);
    sim_task_start(task, instance, op, sim_end_background);
    DL_APPEND(instance->background, task);
}
