/* The writer process: changes the products that the traffic asks for, at a steady rate, for as
 * long as the traffic lasts. */
#ifndef DEMO_WRITER_H
#define DEMO_WRITER_H

#include "client.h"

void writer_run(demo_client *client);

#endif
