#include "base/error.h"

#include <tandem/feeds/event.h>

#define KIND_TEXT(name, text) text,
static const char *const names[] = {TANDEM_FEEDS_KINDS(KIND_TEXT)};

const char *tandem_feeds_kind_name(tandem_feeds_kind kind) {
    return (size_t)kind < TANDEM_COUNT(names) ? names[kind] : NULL;
}

tandem_status tandem_feeds_kind_parse(tandem_bytes name, tandem_feeds_kind *kind) {
    for (size_t i = 0; i < TANDEM_COUNT(names); i++)
        if (tandem_bytes_equal(name, tandem_str(names[i]))) {
            *kind = (tandem_feeds_kind)i;
            return TANDEM_OK;
        }
#define LISTED(name, text) ", " text
    return tandem_fail(TANDEM_INVALID, "unknown kind '%.*s'; the kinds are %s",
                       (int)tandem_min(name.size, 64), (const char *)name.data,
                       &TANDEM_FEEDS_KINDS(LISTED)[2]);
}
