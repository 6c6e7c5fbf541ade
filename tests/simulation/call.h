/* What a service does with a cache: reads, loaders, and writes that commit and then invalidate.
 * The oracle judges every call. */
#ifndef TANDEM_TESTS_SIM_CALL_H
#define TANDEM_TESTS_SIM_CALL_H

#include "engine/read.h"
#include "engine/write.h"
#include "simulation/world.h"

/* All that can be invalidated. KEY_LISTED is in the namespace. */
typedef enum sim_name {
    KEY_K,
    KEY_INNER,
    KEY_LISTED,
    KEY_OTHER,
    TAG_T,
    TAG_U,
    NAMESPACE,
    EVERYTHING,
    SIM_NAMES,
    SIM_KEYS = TAG_T
} sim_name;

/* A set of names is a sum of these. */
#define WITH(name) (1U << (name))
#define SIM_TAGS (WITH(TAG_T) | WITH(TAG_U))
#define SIM_MAX_PARTS 4
#define SIM_MAX_BATCH 3
#define SIM_MAX_CALLS 1024

/* The database: how many commits each name has had. */
typedef struct sim_versions {
    uint32_t of[SIM_NAMES];
} sim_versions;

/* What a loader or a `set` made. */
typedef struct sim_value {
    unsigned names;    /* that cover it */
    sim_versions seen; /* when its load began, or its `set` returned */
    bool absent;
    bool vague;       /* it is built on a "not found", and so may have more tags than `names` */
    bool secret;      /* it is for its own caller alone */
    uint64_t version; /* that was stated for it, as in tandem_ask */
    const struct sim_call *parts[SIM_MAX_PARTS]; /* that made the values that it is built from */
    size_t part_count;
} sim_value;

typedef struct sim_ask {
    sim_name name; /* KEY_K unless it is given */
    unsigned tags, late_tags;
    uint32_t schema;
    bool fresh;
    bool no_loader;
    bool slow; /* its loader runs until sim_finish_load() */
    struct sim_call *inside;

    uint64_t ttl_ms, stale_ttl_ms; /* 0: the cache's */
    bool refreshes;
    bool skip_local, no_store, bypass, declines;
    bool versioned;    /* it states the row's version, which is its number of commits */
    uint32_t lag;      /* and its loader reads a row that is this many commits old */
    bool wants_latest; /* min_version is the row's */
    uint64_t repeat_after_ms;
    struct sim_call *guard; /* that a commit is made under, or that is ended */
} sim_ask;

/* Every write but CALL_COMMIT commits and then invalidates. */
typedef enum {
    CALL_READ,
    CALL_INVALIDATE,
    CALL_SET,
    CALL_INSERT, /* a new row, which it adds to the filter */
    CALL_GUARD,
    CALL_UNGUARD,
    CALL_COMMIT
} sim_verb;

typedef struct sim_call {
    sim_task task;
    sim_verb verb;
    sim_ask ask;
    uint32_t id;
    bool loading, loaded, ended, wants_refresh;
    tandem_status status, load_status;
    tandem_source source;
    tandem_db_route route; /* that its loader was given */
    sim_value made;
    const struct sim_call *maker; /* of the value that it read */

    sim_event loader; /* for whoever runs a slow one, or a transaction */
    struct sim_facts *facts;
    tandem_bytes tags[2];
    tandem_ask engine_ask;
    tandem_buffer value;
    tandem_hold hold;
    tandem_load *load, *outer;   /* while it is loading: its own, and the one for inner reads */
    const struct sim_call *lead; /* stands for its loader: itself, or the last key of a batch */
    struct sim_batch *batch;
    bool is_of_many; /* it has no operation of its own */
    union {
        tandem_read read;
        tandem_write write;
    };
} sim_call;

typedef struct sim_service {
    sim_call *calls[SIM_MAX_CALLS];
    size_t count;
    /* Each may be NULL. */
    void (*on_load)(sim_call *call), (*on_end)(sim_call *call);
} sim_service;

extern sim_service service;

const char *sim_text_of(sim_name name);

/* The call runs when the timeline does, and is kept until sim_forget_calls(). */
sim_call *sim_begin(sim_instance *instance, sim_verb verb, sim_ask ask);

/* Reads that begin with one survey of Redis. They are the next `count` of the service's calls. */
void sim_begin_survey(sim_instance *instance, const sim_ask *asks, size_t count);

/* The same for a set of keys of one namespace, which share their options and a loader. */
void sim_begin_many(sim_instance *instance, sim_ask ask, unsigned keys);

/* The key of the row that a call inserts. */
static inline tandem_bytes sim_row_of(const sim_call *call) {
    return (tandem_bytes){&call->id, sizeof call->id};
}

/* As if the guard's process had died: it is neither renewed nor ended. */
void sim_abandon_guard(sim_call *guard);

/* Ends a slow loader with a value, with TANDEM_NOT_FOUND or with an error. Of a batch, only
 * the lead is not found. */
void sim_finish_load(sim_call *call, tandem_status status);

/* Ended or not. */
void sim_forget_calls(void);

/* Between call.c and batch.c. */

sim_call *sim_create_call(sim_instance *instance, sim_verb verb, sim_ask ask);
tandem_request sim_request_of(sim_call *call);
tandem_op *sim_init_read(sim_call *call);
void sim_yield(sim_task *task, tandem_need need);
void sim_begin_load(sim_call *call, tandem_load *load, const sim_call *lead);
void sim_run_loader(sim_call *lead);
void sim_end_load(sim_call *call, tandem_status status);
void sim_finish_loads(sim_call *lead, tandem_status status);
void sim_end_read(sim_call *call, tandem_verdict verdict, const tandem_buffer *value);
void sim_forget_batch(sim_call *call);

#endif
