/* Counts each miss under its cause.
 *
 * A value that expires or is invalidated often leaves nothing behind, in either tier. So this
 * instance notes when each value that it has met will end, in a table where later keys overwrite
 * earlier ones. What has been overwritten counts as absent. Nothing but statistics rests on it. */
#ifndef TANDEM_ENGINE_MISS_H
#define TANDEM_ENGINE_MISS_H

#include "engine/fetch.h"

#define TANDEM_NOTED_ENDS 16384

/* Notes when the value of the key with this hash will expire. 0: it was not cached. */
void tandem_note_end(tandem_engine *engine, uint64_t key_hash, uint64_t ends_ms);

void tandem_count_miss(tandem_engine *engine, const tandem_sought *key, uint64_t now_ms);

#endif
