/* Sentinels and Cluster nodes name the servers' own ports, so no URL can put a proxy in the way.
 * This program replaces connect() instead, and so each worker has a network of its own to lose. */
#ifndef TANDEM_TESTS_TORTURE_DETOUR_H
#define TANDEM_TESTS_TORTURE_DETOUR_H

#include "torture/board.h"

/* Sends connections for each port of `from` to that of `to`. Call it before any thread starts. */
void detour(const int from[MAX_SERVERS], const int to[MAX_SERVERS]);

#endif
