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

/* reads.c. A batch's flags are those of each of its reads. */
void read_shape(actor *self, unsigned shape);
void read_any(actor *self, unsigned flags);
void read_batch(actor *self, unsigned flags);
void reserve_and_fill(actor *self, unsigned flags);

/* writes.c. `first` is the first name of a kind: 0 for keys. `read_flags` are for reading back. */
void invalidate(actor *self, unsigned first);
void invalidate_batch(actor *self, unsigned most);
void invalidate_version(actor *self, unsigned flags);
void set_any(actor *self, unsigned read_flags);
void write_under_guard(actor *self, unsigned read_flags);

/* async_calls.c: several reads at once, with this many writes among them. */
void call_async(actor *self, unsigned writes);

/* filter_calls.c */
void insert_row(actor *self, unsigned read_flags);
void look_up_row(actor *self, unsigned flags);
void look_up_absent_row(actor *self, unsigned row_count);
void build_filter(actor *self, unsigned percent_if_ready);

/* plain.c: GET, then on a miss load and SET; and DEL. It is there for the judge to catch. */
void plain_read(actor *self);
void plain_invalidate(actor *self);

#endif
