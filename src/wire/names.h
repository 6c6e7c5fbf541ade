/* The names of records and stamps, and the messages that carry them. docs/wire.md is the contract.
 *
 * A name is a kind, a path of namespaces, and perhaps ':' and the user's bytes:
 *
 *     k/5/lists:page:1    the key "page:1" in the namespace "lists"
 *     n/5/lists           that namespace
 *     t:team:8            the tag "team:8"
 *     r                   the root, which every record depends on
 *
 * Each namespace is preceded by its length, so no bytes need escaping and no two names are alike. A
 * Redis key is the cache's prefix and a name; an announcement is a version and a name. */
#ifndef TANDEM_WIRE_NAMES_H
#define TANDEM_WIRE_NAMES_H

#include "base/bytes.h"

typedef enum tandem_kind {
    TANDEM_KIND_KEY = 'k',
    TANDEM_KIND_KEY_STAMP = 'd', /* only in Redis keys: the stamp of what is derived from a key */
    TANDEM_KIND_TAG = 't',
    TANDEM_KIND_NAMESPACE = 'n',
    TANDEM_KIND_ROOT = 'r',
    TANDEM_KIND_WAKE = 'w', /* only in messages: a key's lease was freed */
} tandem_kind;

#define TANDEM_MESSAGE_VERSION '1'
#define TANDEM_ROOT_NAME ((tandem_bytes){"r", 1})

typedef struct tandem_name_parts {
    tandem_kind kind;
    tandem_bytes path; /* empty outside any namespace */
    tandem_bytes text; /* the key, the tag, or the hash tag of a root */
} tandem_name_parts;

static inline tandem_kind tandem_name_kind(tandem_bytes name) {
    return (tandem_kind)(*(const unsigned char *)name.data);
}

/* What every Redis key of the cache starts with, and its channel. */
void tandem_wire_prefix(tandem_builder *out, const char *cache_name);
void tandem_wire_channel(tandem_builder *out, tandem_bytes prefix, unsigned database);

void tandem_wire_path_step(tandem_builder *out, tandem_bytes namespace_name);
void tandem_wire_name(tandem_builder *out, tandem_name_parts parts);

/* The size of the first namespace of `path`, with its length; 0 if there is none. */
size_t tandem_wire_step_size(tandem_bytes path);

/* False unless `name` is a well-formed key, wake, tag, namespace or root. */
bool tandem_wire_parse_name(tandem_bytes name, tandem_name_parts *parts);

#endif
