/* Namespaces, and the names that a key and its options come to. */
#ifndef TANDEM_ENGINE_SCOPE_H
#define TANDEM_ENGINE_SCOPE_H

#include "engine/engine.h"

/* `scope` must be zeroed. Close it afterwards, whatever this returns. */
tandem_status tandem_scope_open(tandem_engine *engine, const tandem_scope *parent,
                                tandem_bytes name, tandem_scope *scope);
void tandem_scope_close(tandem_engine *engine, tandem_scope *scope);

static inline tandem_name_parts tandem_key_parts(const tandem_scope *scope, tandem_bytes key) {
    return (tandem_name_parts){TANDEM_KIND_KEY, tandem_scope_path(scope), key};
}

static inline tandem_name_parts tandem_tag_parts(tandem_bytes tag) {
    return (tandem_name_parts){.kind = TANDEM_KIND_TAG, .text = tag};
}

/* What clearing it invalidates. */
static inline tandem_name_parts tandem_scope_parts(const tandem_scope *scope) {
    return (tandem_name_parts){.kind = scope->depth ? TANDEM_KIND_NAMESPACE : TANDEM_KIND_ROOT,
                               .path = tandem_scope_path(scope)};
}

/* The user's key in the name of a key of `scope`. */
static inline tandem_bytes tandem_key_of(const tandem_scope *scope, tandem_bytes name) {
    return tandem_bytes_after(name, tandem_scope_path(scope).size + 2);
}

tandem_label tandem_label_of(const tandem_engine *engine, tandem_bytes name);

/* Adds the tags that the reader declares, then the namespaces that it is in. */
void tandem_declare(tandem_stamps *stamps, const tandem_ask *ask);

/* The same, telling `note` the position of each. */
void tandem_declare_each(tandem_stamps *stamps, const tandem_ask *ask,
                         void (*note)(void *context, size_t position), void *context);

/* Adds the root of the key `name`, and gives its position. On Cluster each slot has its own. */
size_t tandem_declare_root(const tandem_engine *engine, tandem_stamps *stamps, tandem_bytes name,
                           bool sharded);
void tandem_slot_root_name(tandem_builder *out, unsigned slot);

#endif
