/* Keeps a shard's entries in its heap, and the heap within the budget and a margin for holes. Where
 * no hole fits, entries are moved to make one. Readers see a move as a replacement.
 *
 * Locks: every function that is given a shard needs its lock. */
#ifndef TANDEM_LOCAL_LODGE_H
#define TANDEM_LOCAL_LODGE_H

#include "local/shard.h"

/* Of the heap of a shard with this budget. */
size_t tandem_lodge_capacity(size_t budget);

/* Before storing an entry from malloc(): moves it to the heap if a hole fits, and writes its value.
 * Gives its address. */
tandem_entry *tandem_lodge_new(tandem_shard *shard, tandem_entry *entry, tandem_bytes value,
                               size_t budget);

/* After storing it, which has evicted enough: makes a hole for it if need be. Entries may be moved,
 * evicted and freed. It stays outside if a reader holds the room that it needs. */
void tandem_lodge_settle(tandem_shard *shard, const tandem_place *place, tandem_entry *entry,
                         size_t budget);

/* Gives back memory that the heap does not need. */
void tandem_lodge_tidy(tandem_shard *shard, size_t budget);

#endif
