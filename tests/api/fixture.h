/* What each test is given: a Redis of its own, a database, and an owner for all that it starts.
 *
 * The cache is named "shop". Its timeouts and max_staleness_ms are far longer than any test, so
 * that a busy machine changes no outcome; a test about one of them shortens it before opening. */
#ifndef TANDEM_TESTS_FIXTURE_H
#define TANDEM_TESTS_FIXTURE_H

#include "support/call.h"
#include "support/child.h"
#include "support/proxy.h"
#include "support/require.h"
#include "support/server.h"
#include "support/wait.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    SHORT_MS = 300,              /* for a limit that the test waits out */
    NEVER_MS = 10 * PATIENCE_MS, /* for one that it must not reach */
    LEASE_MS = 3000,             /* how long a lease lasts unless it is renewed */
    KIB = 1024,
    MIB = 1024 * 1024
};

#ifdef __SANITIZE_THREAD__
#define UNDER_TSAN true
#else
#define UNDER_TSAN false
#endif

/* An amount of work, of which a sanitizer does a quarter. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define SCALED(amount) ((amount) / 4)
#else
#define SCALED(amount) (amount)
#endif

typedef struct fixture {
    tandem_config config; /* for the next open_cache() */
    test_server *redis;   /* NULL in a test of L1 alone */
    test_server *spare;   /* a second server: destroyed with the fixture, if the test made one */
    test_proxy *proxy;    /* NULL until open_behind_proxy() */
    bool on_cluster;      /* then `redis` is NULL too */
    test_database *db;
    test_row *row;       /* "user:1", in the scope that the test is run with */
    test_gate *gate;     /* for a test and its children to meet at */
    tandem_buffer value; /* for any read on the test's own thread */

    tandem_cache *handles[128];
    test_call *calls[64];
    pid_t children[8];
    size_t handle_count, call_count, child_count;

    pthread_mutex_t log_lock;
    char log[64 * KIB];
    int log_counts[TANDEM_LOG_ERROR + 1];
} fixture;

/* Each handle is closed when the test ends, unless close_cache() has closed it. */
tandem_cache *open_cache(fixture *f);
tandem_cache *open_behind_proxy(fixture *f);
tandem_cache *open_view(fixture *f, tandem_cache *parent, tandem_bytes name);
tandem_status close_cache(fixture *f, tandem_cache *cache);

/* Redis stays up, with its data, but the instances behind the proxy cannot reach it. */
void partition(fixture *f);
void heal(fixture *f);

/* A second instance or, with no Redis to share, `cache` itself. */
tandem_cache *open_peer(fixture *f, tandem_cache *cache);

/* Whether the log callback has had a line with `text`, and how many lines at `level`. */
bool logged(fixture *f, const char *text);
int log_count(fixture *f, tandem_log_level level);

/* Each starts a row_read() on another thread. The second returns once its loader has read the row
 * and stopped at the row's gate; the third once it has, very likely, begun to wait. */
test_call *start_read(fixture *f, tandem_cache *cache, test_row *row, tandem_options *options);
test_call *start_stalled_load(fixture *f, tandem_cache *cache, test_row *row);
test_call *start_waiting_read(fixture *f, tandem_cache *cache, test_row *row);

/* Each waits for the call's result. The second opens its row's gate first. */
int result_of(test_call *call);
int finish_load(test_call *call);

/* Runs `body` in a forked child, where a failed assertion aborts. Under TSan a child can start
 * threads only if its parent had none, so start it before opening any cache. */
pid_t start_child(fixture *f, void (*body)(fixture *f));
int status_of_child(fixture *f, pid_t child);
void kill_child(fixture *f, pid_t child);

/* ---- Listing tests ---- */

typedef struct variant {
    row_scope scope;
    const char *policy;
    bool has_redis;
} variant;

int fixture_set_up(void **state);
int fixture_tear_down(void **state);

#define VARIANT(test, name, ...)                                                                   \
    {                                                                                              \
        name, test, fixture_set_up, fixture_tear_down, &(variant) { __VA_ARGS__ }                  \
    }

#define EACH_SCOPE(test, name, ...)                                                                \
    VARIANT(test, name " key", BY_KEY, __VA_ARGS__),                                               \
        VARIANT(test, name " tag", BY_TAG, __VA_ARGS__),                                           \
        VARIANT(test, name " late tag", BY_LATE_TAG, __VA_ARGS__),                                 \
        VARIANT(test, name " namespace", BY_NAMESPACE, __VA_ARGS__),                               \
        VARIANT(test, name " outer namespace", BY_OUTER_NAMESPACE, __VA_ARGS__),                   \
        VARIANT(test, name " clear", BY_CLEAR, __VA_ARGS__),                                       \
        VARIANT(test, name " set", BY_SET, __VA_ARGS__)

/* With Redis: once; in one scope; in every scope. */
#define TEST(test) VARIANT(test, #test, BY_KEY, "default", true)
#define TEST_IN(test, scope) VARIANT(test, #test ": " #scope, scope, "default", true)
#define TEST_SCOPES(test) EACH_SCOPE(test, #test ":", "default", true)

/* On L1 alone: once; with each policy; with each policy in every scope. */
#define TEST_ALONE(test) VARIANT(test, #test ": L1 only", BY_KEY, "default", false)
#define TEST_LOCAL(test)                                                                           \
    TEST_ALONE(test), VARIANT(test, #test ": L1 only, lru", BY_KEY, "lru", false)
#define TEST_LOCAL_SCOPES(test)                                                                    \
    EACH_SCOPE(test, #test ": L1 only,", "default", false),                                        \
        EACH_SCOPE(test, #test ": L1 only, lru,", "lru", false)

#define TEST_BOTH(test) TEST(test), TEST_LOCAL(test)
#define TEST_BOTH_IN(test, scope)                                                                  \
    TEST_IN(test, scope), VARIANT(test, #test ": L1 only, " #scope, scope, "default", false)
#define TEST_BOTH_SCOPES(test) TEST_SCOPES(test), TEST_LOCAL_SCOPES(test)

/* On a Cluster, which the program's first such test starts. Then all three kinds of deployment. */
int cluster_set_up(void **state);
int cluster_tear_down(void **state);
void cluster_for_each_server(void (*action)(test_server *server));
#define TEST_CLUSTER_IN(test, scope)                                                               \
    {                                                                                              \
        #test ": Cluster, " #scope, test, cluster_set_up, cluster_tear_down, &(variant) {          \
            scope, "default", false                                                                \
        }                                                                                          \
    }
#define TEST_CLUSTER(test) TEST_CLUSTER_IN(test, BY_KEY)
#define TEST_ALL(test) TEST(test), TEST_ALONE(test), TEST_CLUSTER(test)

/* The program's argument, if any, picks tests by a pattern with * and ?. */
#define TEST_MAIN(...)                                                                             \
    int main(int argc, char **argv) {                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        if (argc > 1) cmocka_set_test_filter(argv[1]);                                             \
        return cmocka_run_group_tests(tests, NULL, NULL) != 0;                                     \
    }

#endif
