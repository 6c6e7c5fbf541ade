/* What the workers do. To add an operation, write its function and give it a row in the table. */
#ifndef TANDEM_TESTS_TORTURE_OPERATIONS_H
#define TANDEM_TESTS_TORTURE_OPERATIONS_H

#include "torture/actor.h"

typedef struct operation {
    const char *name;
    void (*run)(actor *self, unsigned argument);
    unsigned argument;
    unsigned weight;
    /* A write is left out of some rounds, or it would hide what the others fail to invalidate. 0
     * marks a read, which is in all of them. */
    unsigned write_rounds_percent;
    void (*run_plain)(actor *self); /* the same on the plain cache, if that has it */
} operation;

extern const operation operations[];
extern const size_t operation_count;

/* plain.c: GET, then on a miss load and SET; and DEL. It is there for the judge to catch. */
void plain_read(actor *self);
void plain_invalidate(actor *self);

#endif
