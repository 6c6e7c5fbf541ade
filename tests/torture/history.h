/* All that happened in a run, in memory that its processes share.
 *
 * A cached value is the number of the event that made it, so each read names its value's origin.
 * An event begins before its call and ends after it, on one clock. So the recorded order can only
 * be weaker than the real one, and a stalled process cannot cause a false alarm.
 * Threads: any may append. An event is its appender's alone until the run is over. */
#ifndef TANDEM_TESTS_TORTURE_HISTORY_H
#define TANDEM_TESTS_TORTURE_HISTORY_H

#include "torture/keys.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <tandem.h>

#define MILLISECOND INT64_C(1000000)
#define NEVER INT64_MAX

typedef enum {
    EVENT_NONE, /* its process was killed while appending it */
    EVENT_READ,
    EVENT_LOAD,
    EVENT_INVALIDATION,
    EVENT_SET,
    EVENT_GUARD,   /* from the acknowledgement of tandem_write_begin() to the call of its end */
    EVENT_INSERT,  /* tandem_filter_add() of a row that is named after the event */
    EVENT_LOOKUP,  /* a read of such a row, through the filter */
    EVENT_FLUSH,   /* the supervisor's waits for the repeats that Redis held when it began */
    EVENT_TROUBLE, /* the instance's statistics show that Redis failed it, or a wait timed out */
    EVENT_FAULT    /* from its injection until all workers have recovered */
} event_kind;

typedef enum {
    READ_FRESH = 1 << 0,
    READ_NO_LOADER = 1 << 1,
    READ_SHORT_LIVED = 1 << 2, /* what it stores expires within the run */
    READ_TAKES_EXPIRED = 1 << 3,
    READ_REFRESHES_LATER = 1 << 4,
    READ_SKIPS_L1 = 1 << 5,
    READ_STORES_NOTHING = 1 << 6,
    READ_BYPASSES = 1 << 7,
    READ_MIN_VERSION = 1 << 8,
    READ_CANCELLED = 1 << 9,
    READ_SHIELDED = 1 << 10, /* by WORKER_THAT_SHIELDS */
    READ_FILTERED = 1 << 11, /* the filter was ready */
    READ_RESERVES = 1 << 12,
    READ_NESTED = 1 << 13,
    READ_ASYNC_BATCH = 1 << 14,

    LOAD_PRIVATE = 1 << 0,      /* its value is for its own read alone */
    LOAD_SHARES_TURN = 1 << 1,  /* with an outer load, or the first of its batch */
    LOAD_ROUTED_EARLY = 1 << 2, /* it chose a replica before it added its tags */

    WRITE_REPEATS = 1 << 15, /* after REPEAT_AFTER_MS */

    FLUSH_NEW_SESSION = 1 << 0, /* the instance's first since it subscribed again */

    FAULT_DEPOSES = 1 << 0,      /* a replaced primary goes on answering */
    FAULT_SPARES_LOADS = 1 << 1, /* no reason for a second load */
    FAULT_ON_SERVER = 1 << 2     /* it may lose a guard or a version */
} event_flag;

enum { REPEAT_AFTER_MS = 100, MOST_CONCURRENT_LOADS = 3 };

typedef uint32_t event_id; /* 0: none */

typedef struct event {
    int64_t began_ns, ended_ns; /* NEVER, if its process was killed first */
    group_set groups;           /* those that cover what it made, or must cover what it reads */
    event_id source;  /* a read: the load or set that made its value. A load: its inner read */
    event_id cause;   /* a load: the read that ran it. A lookup: the insert */
    uint32_t version; /* that it states, or for a read demands. 0: none */
    uint16_t name, instance, flags;
    uint16_t lag_ms; /* a load: how far behind the replica that it read was. 0: the primary */
    uint8_t kind, operation, status;
    uint8_t tier; /* a read: its tandem_source */
} event;

/* A line of an instance's log, or from the supervisor, which is instance 0. */
typedef struct note {
    int64_t at_ns;
    unsigned instance;
    char text[180];
} note;

enum { NOTE_CAPACITY = 1 << 16 };

typedef struct history {
    int64_t began_ns, max_staleness_ns;
    int64_t outage_staleness_ns, loads_per_second, replica_lag_ms; /* where a worker has them */
    size_t capacity;
    _Atomic size_t event_count, note_count;
    _Atomic unsigned instance_count;
    note notes[NOTE_CAPACITY];
    event events[];
} history;

int64_t now_ns(void);

/* The size of a history, which history_init() expects to be zeroed. */
size_t history_size(size_t capacity);
void history_init(history *past, size_t capacity, int64_t max_staleness_ms,
                  int64_t operations_per_second);

/* Appends `draft`, as beginning now. */
event *history_begin(history *past, event draft);
void history_end(event *begun, tandem_status status);

void history_note(history *past, unsigned instance, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline event_id id_of(const history *past, const event *appended) {
    return (event_id)(appended - past->events);
}

/* NULL if there is none. */
static inline const event *event_at(const history *past, event_id id) {
    return id && id < past->event_count ? &past->events[id] : NULL;
}

#define FOR_EACH_EVENT(each, past)                                                                 \
    for (const event *(each) = (past)->events + 1, *last = (past)->events + (past)->event_count;   \
         (each) < last; (each)++)

#endif
