/* The numbers by which JavaScript knows native things. See addon.h. */
#include "addon.h"

#include <utlist.h>

enum { FIRST_CAPACITY = 64 };

static bool grow(addon *state) {
    uint32_t old = state->capacity, capacity = old ? old * 2 : FIRST_CAPACITY;
    resource **table = realloc(state->table, capacity * sizeof(resource *));
    if (table) state->table = table;
    uint32_t *free_ids = table ? realloc(state->free_ids, capacity * sizeof *free_ids) : NULL;
    if (!free_ids) return false;
    state->free_ids = free_ids;
    state->capacity = capacity;
    for (uint32_t id = capacity; id-- > old;) {
        table[id] = NULL;
        if (id) free_ids[state->free_count++] = id;
    }
    return state->free_count != 0;
}

void *resource_create(addon *state, resource_kind *kind, size_t size) {
    resource *made = state->free_count || grow(state) ? calloc(1, size) : NULL;
    if (!made) return NULL;
    made->kind = kind;
    made->id = state->free_ids[--state->free_count];
    return state->table[made->id] = made;
}

void resource_adopt(instance *owner, resource *adopted) {
    adopted->owner = owner;
    DL_APPEND(owner->owned, adopted);
}

static void forget(addon *state, const resource *gone) {
    state->table[gone->id] = NULL;
    state->free_ids[state->free_count++] = gone->id;
    if ((const void *)state->spent == gone) state->spent = NULL;
}

void resource_destroy(addon *state, resource *doomed) {
    forget(state, doomed);
    if (doomed->prev) DL_DELETE(doomed->owner->owned, doomed);
    doomed->kind(doomed);
    free(doomed);
}

void *resource_find(const addon *state, uint32_t id, resource_kind *kind) {
    resource *found = id < state->capacity ? state->table[id] : NULL;
    return found && (!kind || found->kind == kind) ? found : NULL;
}

void *resource_pointer(const addon *state, uint32_t id, resource_kind *kind) {
    const resource *found = resource_find(state, id, kind);
    return found ? found->pointer : NULL;
}

void resources_withdraw(instance *owner) {
    for (const resource *owned = owner->owned; owned; owned = owned->next)
        forget(owner->addon, owned);
}

void resources_free(instance *owner) {
    for (resource *owned; (owned = owner->owned);) {
        owner->owned = owned->next;
        owned->kind(owned);
        free(owned);
    }
}

napi_value js_release(frame *f) {
    resource *found = resource_find(f->addon, to_id(f, f->args[0]), NULL);
    if (found) resource_destroy(f->addon, found);
    return NULL;
}
