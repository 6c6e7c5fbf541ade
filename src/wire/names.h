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
 * Redis key is the cache's prefix and a name;
 * message.h describes announcements. */
#ifndef TANDEM_WIRE_NAMES_H
#define TANDEM_WIRE_NAMES_H

#include "base/bytes.h"

typedef enum tandem_kind {
    TANDEM_KIND_KEY = 'k',
    TANDEM_KIND_TAG = 't',
    TANDEM_KIND_NAMESPACE = 'n',
    TANDEM_KIND_ROOT = 'r',

    /* Only in messages. */
    TANDEM_KIND_WAKE = 'w',   /* a key's lease was freed */
    TANDEM_KIND_MEMBER = 'a', /* a key was added to its namespace's filter */
    TANDEM_KIND_BUILT = 'b',  /* a namespace has a new filter */
    TANDEM_KIND_LOCAL = 'l',  /* every L1 is emptied, and Redis keeps its values */

    /* Only in Redis keys. */
    TANDEM_KIND_KEY_STAMP = 'd',  /* the stamp of what is derived from a key */
    TANDEM_KIND_FLOOR = 'v',      /* the highest version stated for a key */
    TANDEM_KIND_REFRESH = 'f',    /* the lease on refreshing one record */
    TANDEM_KIND_FILTER = 'B',     /* a namespace's filter */
    TANDEM_KIND_FILTER_LOG = 'A', /* what has been added to it while one is being built */
    TANDEM_KIND_ROSTER = 'i',     /* the instances that are running, or the report of one */
} tandem_kind;

static inline bool tandem_kind_has_stamp(tandem_kind kind) {
    return kind == TANDEM_KIND_KEY || kind == TANDEM_KIND_TAG || kind == TANDEM_KIND_NAMESPACE ||
           kind == TANDEM_KIND_ROOT;
}

/* The sorted set of invalidations to be repeated. */
#define TANDEM_LATER_NAME ((tandem_bytes){"later", 5})
#define TANDEM_LOCAL_NAME ((tandem_bytes){"l", 1})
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

/* False unless `name` is well formed, and of a kind that a message may have. */
bool tandem_wire_parse_name(tandem_bytes name, tandem_name_parts *parts);

#endif
