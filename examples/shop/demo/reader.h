/* A reader process: sends its share of the traffic, and probes the writer's changes. */
#ifndef DEMO_READER_H
#define DEMO_READER_H

#include "client.h"

/** Returns once the traffic is sent, or cut off, and every change has been probed. */
void reader_run(demo_client *client);

#endif
