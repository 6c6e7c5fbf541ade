/* The clock of the simulation, and all that is waiting to happen. There is one thread: events run
 * one at a time, and the time moves only when none is due. */
#ifndef TANDEM_TESTS_EVENTS_H
#define TANDEM_TESTS_EVENTS_H

#include "base/error.h"

#include <pthread.h>

typedef struct sim_event {
    void (*run)(struct sim_event *event);
    const uint64_t *paused_until_ms; /* of the process that it happens in, or NULL */
    uint64_t due_ms;
    bool held; /* it waits, due or not */
    struct sim_event *prev, *next;
} sim_event;

typedef struct sim_timeline {
    uint64_t now_ms;
    uint64_t seed;
    sim_event *events;
    bool shuffles;           /* otherwise events that are due run in the order scheduled */
    uint64_t (*delay)(void); /* of a hop, or of a thread's waking; NULL for none */

    /* Called before each lock that the engine takes and after each that it releases, which is where
     * another thread could get in. It may run other events, if they need no lock that is held. */
    void (*between_locks)(void);
    size_t locks_held;
    const pthread_mutex_t *first_lock;

    bool traces;
    char failure[TANDEM_MESSAGE_SIZE]; /* nothing runs once there is one */
} sim_timeline;

extern sim_timeline timeline;

/* Each moves an event that is already scheduled. */
void sim_schedule(sim_event *event, uint64_t due_ms);
void sim_schedule_soon(sim_event *event);
void sim_cancel(sim_event *event);

/* With 0, runs all that can happen without the time moving. */
void sim_run_for(uint64_t duration_ms);

/* A number below `bound`. */
unsigned sim_draw(size_t bound);
static inline bool sim_chance(unsigned percent) { return sim_draw(100) < percent; }

void sim_trace(const char *format, ...) TANDEM_PRINTF(1, 2);
void sim_fail(const char *format, ...) TANDEM_PRINTF(1, 2);

#endif
