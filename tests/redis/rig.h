/* A client and its topology, with mocks for servers. The test plays the monitor's thread. */
#ifndef TANDEM_TESTS_REDIS_RIG_H
#define TANDEM_TESTS_REDIS_RIG_H

#include "redis/topology.h"
#include "support/require.h"
#include "support/wait.h"
#include "topology/mock.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

enum { MOCK_COUNT = 5 };

typedef struct rig {
    tandem_report report;
    tandem_config config;
    tandem_client client;
    tandem_topology topology;
    tandem_batch batch;
    test_mock *mocks[MOCK_COUNT]; /* each starts as a primary whose GET gives its index */
} rig;

int rig_set_up(void **state);
int rig_tear_down(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

void rig_open(rig *r, const char *url);
tandem_node *rig_node(rig *r, int mock);

/* tandem_topology_check(), as if every rest after a failure had ended. */
tandem_status rig_check(rig *r);

/* Runs one GET, and gives its integer reply or else -1. */
int rig_get(rig *r, const char *key);

/* Makes every mock a node of a Cluster at that epoch, in which `first` has the lower half of the
 * slots (LOW_KEY, and the watched one) and `second` the upper half (HIGH_KEY). */
void rig_cluster(rig *r, int epoch, int first, int second);
/* The same for one mock, which also lists `replica` under the first unless that is -1. */
void rig_map(rig *r, int mock, int epoch, int first, int second, int replica);
#define LOW_KEY "b"
#define HIGH_KEY "a"

#define assert_mentions(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part)) fail_msg("\"%s\" lacks \"%s\"", text, part);                      \
    } while (0)

#define assert_checks(r, status, reason)                                                           \
    do {                                                                                           \
        if (rig_check(r) != (status)) fail_msg("not %s: %s", #status, tandem_last_error());        \
        assert_mentions(tandem_last_error(), reason);                                              \
    } while (0)
#define assert_vouched(r) assert_checks(r, TANDEM_OK, "")

#endif
