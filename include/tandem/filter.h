/* A Bloom filter of the keys that exist in a namespace, or in the cache itself. Reads that name it
 * in their options answer TANDEM_NOT_FOUND for most other keys, without Redis or the loader.
 *
 * It is shared through Redis, and each instance reads a copy of its own. It never denies a key that
 * was built into it or added: one that is missing, expired, cleared or unproven denies none. */
#ifndef TANDEM_FILTER_H
#define TANDEM_FILTER_H

#include <tandem.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Opens the filter of this handle's keys, and fetches it if there is one. It follows later builds
 * by itself, and keeps the cache open until it is closed. */
TANDEM_API tandem_status tandem_filter_open(tandem_cache *cache, tandem_filter **filter);

/** NULL is ignored. No call that names the filter may be running. */
TANDEM_API void tandem_filter_close(tandem_filter *filter);

/** Whether it is ruling keys out now. If not, and Redis is up, it needs building. */
TANDEM_API bool tandem_filter_ready(tandem_filter *filter);

/** Call after committing new rows, in place of tandem_invalidate(): it does that too, and has the
 * same promises. A writer need not open the filter. Returns as tandem_invalidate_many() does. */
TANDEM_API tandem_status tandem_filter_add(tandem_cache *cache, const tandem_bytes *keys,
                                           size_t count);

/** The next filter, while it is being made. The present one serves until it is published. */
typedef struct tandem_build tandem_build;

/** Starts a build for about `capacity` keys. Begin reading the keys only afterwards, from the
 * primary. Rows added meanwhile, by any instance, are included.
 *
 * Returns: TANDEM_LIMIT if the filter would pass TANDEM_MAX_VALUE_SIZE; TANDEM_UNAVAILABLE. */
TANDEM_API tandem_status tandem_build_begin(tandem_filter *filter, int64_t capacity,
                                            double error_rate, tandem_build **build);

/** Does no I/O. One thread at a time. After an error the build cannot be published. */
TANDEM_API tandem_status tandem_build_put(tandem_build *build, tandem_bytes key);

/** Makes it the filter of every instance for `ttl_ms`, and frees `build` whatever it returns.
 *
 * Returns: TANDEM_UNAVAILABLE if Redis failed, or lost track of the rows added meanwhile: it keeps
 *   100,000 of them, for an hour. Build again. */
TANDEM_API tandem_status tandem_build_publish(tandem_build *build, int64_t ttl_ms);

/** Frees `build` and changes nothing. NULL is ignored. */
TANDEM_API void tandem_build_abandon(tandem_build *build);

#ifdef __cplusplus
}
#endif

#endif
