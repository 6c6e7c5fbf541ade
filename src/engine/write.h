/* A caller's invalidation, or `set`: erase in Redis, queue what fails, apply here, and only then
 * store the value, under the lease that the erasing left. */
#ifndef TANDEM_ENGINE_WRITE_H
#define TANDEM_ENGINE_WRITE_H

#include "engine/claim.h"
#include "engine/erase.h"

typedef struct tandem_write {
    tandem_op op;
    tandem_erase erase;
    tandem_status status; /* once it has ended */

    const tandem_ask *ask; /* NULL unless it stores a value */
    tandem_bytes value;
    tandem_claim claim;
    bool claimed;
    int attempts;
} tandem_write;

/* Then add what it invalidates. It may not be moved. */
void tandem_write_init(tandem_write *write, tandem_engine *engine);
void tandem_write_free(tandem_write *write);

static inline void tandem_write_add(tandem_write *write, tandem_name_parts name) {
    tandem_stamps_add_parts(&write->erase.names, name);
}

/* Makes a write of one key also store `value`. Both arguments are borrowed. */
static inline void tandem_write_store(tandem_write *write, const tandem_ask *ask,
                                      tandem_bytes value) {
    write->ask = ask;
    write->value = value;
}

#endif
