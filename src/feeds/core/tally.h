/* A worker's statistics. Its own thread writes them, and any thread may read them. */
#ifndef TANDEM_FEEDS_CORE_TALLY_H
#define TANDEM_FEEDS_CORE_TALLY_H

#include "base/bytes.h"

#include <stdatomic.h>
#include <tandem/feeds/worker.h>

#define TANDEM_DELAY_BUCKETS 15

typedef struct tandem_tally {
#define TANDEM_TALLY_FIELD(name, help) _Atomic uint64_t name;
    TANDEM_WORKER_STATS(TANDEM_TALLY_FIELD, TANDEM_TALLY_FIELD)
#undef TANDEM_TALLY_FIELD
    _Atomic uint64_t delays[TANDEM_DELAY_BUCKETS], delay_sum_us;
} tandem_tally;

/* Microseconds since 1970. */
int64_t tandem_wall_us(void);

void tandem_tally_delay(tandem_tally *tally, uint64_t delay_us);

/* Adds it all as Prometheus text. */
void tandem_tally_write(const tandem_tally *tally, tandem_builder *text);

#endif
