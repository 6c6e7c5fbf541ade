/* Loopback ports that no other test can take. */
#ifndef TANDEM_TESTS_PORT_H
#define TANDEM_TESTS_PORT_H

/* Binds a socket to a free port and returns it; the port is reserved until it is closed.
 *
 * A server that sets SO_REUSEADDR, as Redis does, can still listen there, but the kernel gives the
 * port to nobody who asks for a free one. So while that server is down its clients are refused,
 * and never reach the server of a test that runs in parallel. */
int port_reserve(int *port);

/* A socket connected to the port, or -1. */
int port_connect(int port);

#endif
