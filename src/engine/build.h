/* Builds a filter here, and publishes it in one step.
 *
 * From before the first key is read, Redis logs every key that any instance adds. Publishing puts
 * those in too, and fails if the log has been lost. Without Redis, a recorder is the log. */
#ifndef TANDEM_ENGINE_BUILD_H
#define TANDEM_ENGINE_BUILD_H

#include "engine/sieve.h"

#define TANDEM_LOG_ID_SIZE (TANDEM_INCARNATION_SIZE + TANDEM_NONCE_SIZE)

typedef struct tandem_building {
    tandem_op op;
    tandem_status status; /* once the operation has ended */
    tandem_sieve *sieve;  /* borrowed */
    tandem_bloom bloom;
    tandem_recorder recorder;

    tandem_stamps root;
    char stamp[TANDEM_BLOOM_STAMP_SIZE], log_id[TANDEM_LOG_ID_SIZE];
    uint64_t log_size, ttl_ms;
    tandem_clock_gap clock;
} tandem_building;

/* Set `sieve` and `bloom`, and zero the rest. After each of these, run the operation. */
void tandem_building_begin(tandem_building *building);
void tandem_building_publish(tandem_building *building, uint64_t ttl_ms);

void tandem_building_free(tandem_building *building);

#endif
