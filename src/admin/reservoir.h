/* Keeps a uniform sample of the names that it is offered, in random order: a reservoir. */
#ifndef TANDEM_ADMIN_RESERVOIR_H
#define TANDEM_ADMIN_RESERVOIR_H

#include "base/bytes.h"
#include "base/random.h"

/* Zero it, and set the first two. */
typedef struct tandem_reservoir {
    tandem_random *random;
    size_t most;
    tandem_bytes *names;
    size_t count, capacity;
    uint64_t offered;
} tandem_reservoir;

/* False if memory ran out. */
bool tandem_reservoir_offer(tandem_reservoir *reservoir, tandem_bytes name);
void tandem_reservoir_free(tandem_reservoir *reservoir);

#endif
