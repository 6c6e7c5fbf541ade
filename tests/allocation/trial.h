/* Runs a scenario once for each allocation that it makes: failing that one alone, and then failing
 * all from that one on. AddressSanitizer finds what leaks.
 *
 * Each trial has a new instance and a row of its own. Once memory is back, the instance, Redis and
 * a second instance must all come to give the row's present version. */
#ifndef TANDEM_TESTS_TRIAL_H
#define TANDEM_TESTS_TRIAL_H

#include "base/unit.h"
#include "failing.h"
#include "support/server.h"
#include "support/wait.h"

#include <stdatomic.h>
#include <tandem/async.h>
#include <tandem/filter.h>

/* What the row's value depends on, and so what its writer invalidates. */
typedef enum { ON_KEY, ON_TAG, ON_LATE_TAG, ON_INNER_KEY, ON_NAMESPACE, ON_ROOT } dependency;

typedef struct trial {
    tandem_config config;
    tandem_cache *cache;
    tandem_cache *home; /* the row's: the cache or a namespace of it */
    dependency on;
    tandem_bytes key, group; /* the group is its tag, namespace or inner key */
    tandem_options options;  /* of its reads. The filter is closed with the trial */
    tandem_buffer value;
    tandem_async *async;
    tandem_guard *guard;
    tandem_load *load;
} trial;

typedef struct scenario {
    void (*prepare)(trial *t); /* may be NULL */
    void (*act)(trial *t);     /* while allocations fail */
    dependency on;
    bool has_redis;
} scenario;

/* The database, which has one version for all its rows. */
extern atomic_int row_version;
extern test_server *redis;

/* A row's value, valid until the thread's next call. */
tandem_bytes row_text(tandem_bytes key);

/* Their context is the trial. */
tandem_status load_row(tandem_load *load, void *context);
tandem_status load_rows(tandem_load *const *loads, size_t count, void *context);

tandem_target target_of(const trial *t);

/* True if `status` is `expected`. Otherwise memory must have run out, and it must say so. */
bool succeeded(tandem_status status, tandem_status expected);

/* The read gave the key's present value, or ran out of memory. */
void check_read(tandem_status status, tandem_bytes key, const void *data, size_t size);

/* The write was acknowledged or, for lack of memory, queued. */
void check_write(tandem_status status);

/* Each is a step of a scenario. The second puts the row in both tiers, of both instances. */
void read_row(trial *t);
void warm(trial *t);

/* Waits for the next event, and plays the loader for any load that comes first. */
tandem_event await_event(trial *t);

void run_trials(void **state);
int start_redis(void **state);
int stop_redis(void **state);

#define SCENARIO(prepare, act, on, has_redis, label)                                               \
    {                                                                                              \
        #act ": " #on label, run_trials, NULL, NULL, &(scenario) { prepare, act, on, has_redis }   \
    }
#define WITH_REDIS(prepare, act, on) SCENARIO(prepare, act, on, true, "")
#define BOTH_WAYS(prepare, act, on)                                                                \
    WITH_REDIS(prepare, act, on), SCENARIO(prepare, act, on, false, ", L1 only")

/* The program's argument, if any, picks scenarios by a pattern with * and ?. */
#define SCENARIOS(...)                                                                             \
    int main(int argc, char **argv) {                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        if (argc > 1) cmocka_set_test_filter(argv[1]);                                             \
        return cmocka_run_group_tests(tests, start_redis, stop_redis) != 0;                        \
    }

#endif
