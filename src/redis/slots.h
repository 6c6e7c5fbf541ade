/* Redis Cluster's mapping from keys to slots. No I/O. */
#ifndef TANDEM_REDIS_SLOTS_H
#define TANDEM_REDIS_SLOTS_H

#include "base/bytes.h"

#define TANDEM_SLOT_COUNT 16384

unsigned tandem_slot_of(tandem_bytes key);

/* Adds "{N}", where N is the smallest number that puts a key with no other braces in `slot`. */
void tandem_slot_add_tag(tandem_builder *out, unsigned slot);

#endif
