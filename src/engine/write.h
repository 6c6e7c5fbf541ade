/* A caller's invalidation, or `set`: erase in Redis, queue what fails, apply here, and only then
 * store the value, under the lease that the erasing left. */
#ifndef TANDEM_ENGINE_WRITE_H
#define TANDEM_ENGINE_WRITE_H

#include "engine/erase.h"

typedef struct tandem_write {
    tandem_op op;
    tandem_erase erase;
    tandem_status status; /* once it has ended */
    tandem_step *then;    /* if given, it follows an invalidation's last step */

    const tandem_ask *ask; /* NULL unless it stores a value */
    tandem_bytes value;
    tandem_format format;
    tandem_claim claim;
    struct tandem_write *next;
} tandem_write;

/* Then add what it invalidates. It may not be moved. */
void tandem_write_init(tandem_write *write, tandem_engine *engine);
void tandem_write_free(tandem_write *write);

/* One to be spawned, or NULL if memory ran out. */
tandem_write *tandem_write_create(tandem_engine *engine);

/* Its first step. */
tandem_step tandem_write_run;

static inline tandem_write *tandem_write_of(tandem_op *op) {
    return TANDEM_OWNER(op, tandem_write, op);
}

static inline size_t tandem_write_add(tandem_write *write, tandem_name_parts name) {
    return tandem_erase_add(&write->erase, name, 0);
}

/* Makes a write of one key also store `value`. Both arguments are borrowed. */
static inline void tandem_write_store(tandem_write *write, const tandem_ask *ask,
                                      tandem_bytes value) {
    write->ask = ask;
    write->value = value;
}

/* Makes it a write of a guard's key, that first adds or removes the guard. */
static inline void tandem_write_guard(tandem_write *write, const tandem_hold *hold,
                                      tandem_guard_action action) {
    tandem_erase_add_name(&write->erase, tandem_builder_bytes(&hold->name), 0);
    write->erase.guard.action = action;
    write->erase.guard.owner = hold->owner;
}

/* TANDEM_OK or TANDEM_QUEUED, for the name at a position, once it has ended. */
tandem_status tandem_write_status(const tandem_write *write, size_t position);

#endif
