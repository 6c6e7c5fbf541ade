/* What the tests of deployments share. */
#ifndef TANDEM_TESTS_DEPLOYMENT_H
#define TANDEM_TESTS_DEPLOYMENT_H

#include "api/checks.h"
#include "topology/mock.h"
#include "topology/topology.h"

#define CHANNEL "shop:@bus:0"
#define SECRET "hunter2" /* part of every password, right or wrong */

/* Server arguments for TLS with one of certificates.sh's certificates. */
#define TLS_AS(name)                                                                               \
    "--tls-cert-file", CERTIFICATES name ".crt", "--tls-key-file", CERTIFICATES name ".key",       \
        "--tls-ca-cert-file", CERTIFICATES "ca.crt"

/* Sets the redis_url of the next open_cache(). */
void use_url(fixture *f, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Two new instances share values through Redis, and hear each other's invalidations. */
void assert_usable(fixture *f);

/* tandem_open() fails with an error that holds `text`, in any case, and shows no password. */
void assert_open_fails(fixture *f, tandem_status status, const char *text);
#define assert_refused(f, text) assert_open_fails(f, TANDEM_REFUSED, text)

/* Waits until the instance is subscribed, and both tiers work for the row. */
void await_caching(tandem_cache *cache, test_row *row);

/* Whether a fresh read gives the row's present version, and from Redis. */
bool redis_answers(tandem_cache *cache, test_row *row);

/* ---- acl.c ---- */

/* Gives the user "tandem" on `servers` the ACL that the manual shows under `title`, and checks that
 * it is enough and that each of its rules is needed. The URL must log in with SECRET. */
void assert_smallest_acl(fixture *f, const char *title, test_server *const *servers, size_t count);

/* ---- Tests that share one topology, since it is slow to start ---- */

extern test_topology *topology;

/* The URL names the topology. Afterwards all its servers are running, empty and settled again. */
int topology_set_up(void **state);
int topology_tear_down(void **state);
#define SHARED_IN(test, scope)                                                                     \
    {                                                                                              \
        #test ": " #scope, test, topology_set_up, topology_tear_down, &(variant) {                 \
            scope, "default", false                                                                \
        }                                                                                          \
    }
#define SHARED(test) SHARED_IN(test, BY_KEY)

/* Runs those of `tests` that the program's argument picks. Non-zero if any failed. */
int run_on_topology(topology_kind kind, const struct CMUnitTest *tests, size_t count, char **argv);

/* The slot of a Redis key or channel; 0 without a Cluster. */
int slot_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A primary of the Cluster that does not have the slot. */
test_server *another_primary(int slot);

/* Waits until that many instances listen on the channel's primary. */
void await_subscribers(int count);

#endif
