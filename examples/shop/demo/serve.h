/* --serve: keeps the shop running, unchecked, for trying the operator's commands on. */
#ifndef DEMO_SERVE_H
#define DEMO_SERVE_H

#include "client.h"

/** Returns after SIGINT or SIGTERM. */
void serve_until_stopped(demo_run *run);

#endif
