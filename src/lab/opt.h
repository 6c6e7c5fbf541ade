/* Belady's policy: evict what is needed farthest in the future. As in any policy here, a miss
 * always stores its value. It is an exact bound for entries that do not expire; by bytes, or with
 * TTLs, finding the best is a harder problem, and this comes close.
 *
 * An instance's contents are a set of bits, one for each read that it will answer. So a hit is a
 * test of one bit, and the victim is the highest. */
#ifndef TANDEM_LAB_OPT_H
#define TANDEM_LAB_OPT_H

#include "lab/ledger.h"

typedef struct tandem_opt tandem_opt;

/* For all instances at once. Borrows `future`. NULL if memory ran out. */
tandem_opt *tandem_opt_create(const tandem_future *future, tandem_capacity capacity,
                              uint32_t instances);
void tandem_opt_destroy(tandem_opt *opt);

/* Give it each read that `future` saw, in order. Writes are already in `future`. */
bool tandem_opt_read(tandem_opt *opt, const tandem_request *request);

/* Stores the value of the read that has just missed. */
void tandem_opt_fill(tandem_opt *opt, const tandem_request *request, uint64_t ends_ms);

#endif
