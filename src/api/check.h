/* Checks what callers pass. Each error names the option or the limit. */
#ifndef TANDEM_API_CHECK_H
#define TANDEM_API_CHECK_H

#include "api/cache.h"

/* `what` is the argument's name. */
tandem_status tandem_check_pointer(const void *pointer, const char *what);
tandem_status tandem_check_bytes(tandem_bytes bytes, size_t limit, const char *what);
tandem_status tandem_check_range(int64_t value, int64_t least, int64_t most, const char *what);

static inline tandem_status tandem_check_name(tandem_bytes name, const char *what) {
    return tandem_check_bytes(name, TANDEM_MAX_KEY_SIZE, what);
}

/* Copies a struct that starts with its size over `full`, which holds the defaults. An older program
 * has a smaller one, down to `oldest_size`; a newer one, with a larger, needs a newer library. */
tandem_status tandem_check_struct(const void *given, void *full, size_t oldest_size,
                                  const char *initializer);

/* Gives `config` with the fields that its program did not know, and the engine's share of it. */
tandem_status tandem_check_config(const tandem_config *given, tandem_config *config,
                                  tandem_settings *settings);

/* `options` may be NULL. */
tandem_status tandem_check_options(const tandem_cache *cache, const tandem_options *options,
                                   tandem_ask *ask);

#endif
