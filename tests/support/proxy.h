/* A TCP proxy in front of a loopback port, which misbehaves on request.
 *
 * Any thread may call. A change holds for present and future connections once its call returns. */
#ifndef TANDEM_TESTS_PROXY_H
#define TANDEM_TESTS_PROXY_H

#include <stddef.h>

typedef struct test_proxy test_proxy;

/* A connection is a subscriber from its SUBSCRIBE or SSUBSCRIBE on, which TLS hides. */
typedef enum {
    PROXY_COMMANDS = 1,
    PROXY_SUBSCRIBERS = 2,
    PROXY_ALL = PROXY_COMMANDS | PROXY_SUBSCRIBERS
} proxy_target;

typedef enum {
    PROXY_PASS,         /* also releases, in order, whatever was held */
    PROXY_HOLD,         /* delays both directions */
    PROXY_HOLD_REPLIES, /* the server acts, but the client does not hear of it yet */
    PROXY_BLACK_HOLE    /* drops bytes and closes nothing; a connection that lost any stays mute */
} proxy_mode;

test_proxy *proxy_create(int server_port);
void proxy_destroy(test_proxy *proxy);

int proxy_port(const test_proxy *proxy);
const char *proxy_url(const test_proxy *proxy);

void proxy_set(test_proxy *proxy, proxy_target target, proxy_mode mode);

/* Closes the present connections, and drops what they held. */
void proxy_cut(test_proxy *proxy, proxy_target target);

/* Limits each direction of each connection. 0: no limit. */
void proxy_throttle(test_proxy *proxy, size_t bytes_per_second);

/* Sends future connections to another port, as a moved DNS name or virtual address would. */
void proxy_redirect(test_proxy *proxy, int server_port);

/* The connections accepted so far. */
size_t proxy_accepted(test_proxy *proxy);

/* The bytes that it has read and not yet passed on. */
size_t proxy_held_bytes(test_proxy *proxy, proxy_target target);

#endif
