/* How an event's bytes are spelt in a request, so that they can only ever be text. No I/O. */
#ifndef TANDEM_FEEDS_PURGE_SPELLING_H
#define TANDEM_FEEDS_PURGE_SPELLING_H

#include "base/bytes.h"

enum { TANDEM_LONGEST_SURROGATE_KEY = 1024 }; /* Fastly's limit */

/* Percent-encodes all but letters, digits and "-._~:/@=", and cuts it at the limit. */
void tandem_spell_key(tandem_builder *text, tandem_bytes key);

/* Splits "/path" or "http(s)://host/path". `host` is empty in the first case. Returns NULL, or why
 * it cannot be purged. */
const char *tandem_split_url(tandem_bytes url, tandem_bytes *host, tandem_bytes *path);

/* Percent-encodes the bytes that a request's first line cannot hold, and leaves the others. */
void tandem_spell_path(tandem_builder *text, tandem_bytes path);

#endif
