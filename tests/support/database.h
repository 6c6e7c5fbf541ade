/* A fake database, and the calls that a service in front of it would make to its cache.
 *
 * A row is only a version number, so a read tells exactly how old its value is. Rows live in shared
 * memory: a forked child sees its parent's commits, and the parent counts the child's loads. */
#ifndef TANDEM_TESTS_DATABASE_H
#define TANDEM_TESTS_DATABASE_H

#include <stdatomic.h>
#include <tandem.h>

/* Stops threads, of any process, at a chosen point. It starts open. */
typedef struct test_gate {
    atomic_int to_stop; /* how many of the next arrivals are stopped */
    atomic_int stopped; /* how many have been, since it was closed */
    atomic_bool closed;
} test_gate;

void gate_close(test_gate *gate, int arrivals);
void gate_open(test_gate *gate);
void gate_pass(test_gate *gate); /* a cancellation point */

/* How a row is cached, and so how its writer invalidates it. */
typedef enum {
    BY_KEY,
    BY_TAG,             /* readers declare the tag */
    BY_LATE_TAG,        /* the loader adds it, after reading */
    BY_NAMESPACE,       /* it lives in "outer", then `group`; the inner one is cleared */
    BY_OUTER_NAMESPACE, /* likewise, but "outer" is cleared */
    BY_CLEAR,
    BY_SET
} row_scope;

typedef enum { LOAD_RETURNS, LOAD_FAILS, LOAD_EXITS_THREAD } load_ending;

#define ROW_FAILURE "the database is on fire"

typedef struct test_row {
    char key[32];
    char group[40]; /* its tag or namespace: "group:KEY" */
    row_scope scope;
    size_t padding;          /* bytes added to the value */
    struct test_row *source; /* the loader reads it through the cache, and takes its version */
    atomic_int version;      /* 1 at first. 0: there is no such row */
    atomic_int loads;
    _Atomic load_ending ending; /* as it stands when a load begins */
    test_gate gate;             /* loaders pass it after reading the row */
    /* Loaders call it, if it is set, before the gate, with the version that they read. */
    void (*_Atomic on_load)(tandem_load *load, int version);
    atomic_int retained, released; /* by row_retain() and row_release() */
} test_row;

typedef struct test_database test_database;

test_database *database_create(void);
void database_destroy(test_database *database);
test_row *database_insert(test_database *database, const char *key, row_scope scope);
void database_open_gates(test_database *database);

/* A read gives the version that it saw, or else its status negated. */
enum {
    READ_MISS = -TANDEM_MISS,
    READ_NOT_FOUND = -TANDEM_NOT_FOUND,
    READ_FAILED = -TANDEM_LOAD_FAILED,
    READ_CYCLE = -TANDEM_CYCLE,
    READ_LIMIT = -TANDEM_LIMIT,
    READ_GARBAGE = -1000 /* the value was damaged, or another row's */
};

#define OPTIONS(...) (&(tandem_options){.size = sizeof(tandem_options), __VA_ARGS__})
#define TAGGED(tag) OPTIONS(.tags = (tandem_bytes[]){tandem_str(tag)}, .tag_count = 1)
#define FRESH OPTIONS(.fresh = true)

/* Lets a row_read() refresh in the background. */
#define IN_BACKGROUND OPTIONS(.retain = row_retain, .release = row_release)
void *row_retain(void *context);
void row_release(void *context);

/* An `on_load` that states the row's version. */
void state_version(tandem_load *load, int version);

/* tandem_get_or_load(), tandem_get() and tandem_set(), with the row's own tag or namespace. */
int row_read(tandem_cache *cache, test_row *row, const tandem_options *options);
int row_get(tandem_cache *cache, test_row *row, const tandem_options *options);
tandem_status row_set(tandem_cache *cache, test_row *row, const tandem_options *options);

/* Invalidates as the row's scope says. */
tandem_status row_invalidate(tandem_cache *cache, test_row *row);

/* The same through tandem_invalidate_many(), or tandem_set(), with options. */
tandem_status row_invalidate_with(tandem_cache *cache, test_row *row,
                                  const tandem_options *options);

/* Commits the next version, then invalidates. */
tandem_status row_update(tandem_cache *cache, test_row *row);

#endif
