#include "engine/stamps.h"

#include "base/hash.h"

#include <stdlib.h>

enum { FEW = 12 };

void tandem_stamps_free(tandem_stamps *stamps) {
    tandem_builder_free(&stamps->names);
    free(stamps->items);
    free(stamps->index);
    *stamps = (tandem_stamps){.seed = stamps->seed};
}

static bool is_at(const tandem_stamps *stamps, size_t position, tandem_bytes name, uint64_t hash) {
    return stamps->items[position].hash == hash &&
           tandem_bytes_equal(tandem_stamps_name(stamps, position), name);
}

static size_t find(const tandem_stamps *stamps, tandem_bytes name, uint64_t hash) {
    if (!stamps->index) {
        for (size_t i = 0; i < stamps->count; i++)
            if (is_at(stamps, i, name, hash)) return i;
        return TANDEM_NO_STAMP;
    }
    size_t mask = stamps->index_size - 1;
    for (size_t slot = hash & mask; stamps->index[slot]; slot = (slot + 1) & mask)
        if (is_at(stamps, stamps->index[slot] - 1, name, hash)) return stamps->index[slot] - 1;
    return TANDEM_NO_STAMP;
}

size_t tandem_stamps_find(const tandem_stamps *stamps, tandem_bytes name) {
    return stamps->count ? find(stamps, name, tandem_hash(name, stamps->seed)) : TANDEM_NO_STAMP;
}

static void enter(tandem_stamps *stamps, size_t position) {
    size_t mask = stamps->index_size - 1, slot = stamps->items[position].hash & mask;
    while (stamps->index[slot]) slot = (slot + 1) & mask;
    stamps->index[slot] = (uint32_t)position + 1;
}

static bool make_room(tandem_stamps *stamps) {
    tandem_stamp *items =
        tandem_array_grow(stamps->items, stamps->count, &stamps->capacity, sizeof *items);
    if (!items) return false;
    stamps->items = items;
    if (stamps->count < tandem_max(FEW, stamps->index_size / 2)) return true;

    size_t size = tandem_max(64, stamps->index_size * 4);
    uint32_t *index = calloc(size, sizeof *index);
    if (!index) return false;
    free(stamps->index);
    stamps->index = index;
    stamps->index_size = size;
    for (size_t i = 0; i < stamps->count; i++) enter(stamps, i);
    return true;
}

/* Takes the name that has just been written at `name_at`. */
static size_t add_written(tandem_stamps *stamps, size_t name_at) {
    if (tandem_stamps_failed(stamps)) return TANDEM_NO_STAMP;
    tandem_bytes name = tandem_bytes_after(tandem_builder_bytes(&stamps->names), name_at);
    uint64_t hash = tandem_hash(name, stamps->seed);
    size_t position = find(stamps, name, hash);
    if (position != TANDEM_NO_STAMP) {
        stamps->names.buffer.size = name_at;
        return position;
    }
    if (!make_room(stamps)) {
        stamps->names.failed = true;
        return TANDEM_NO_STAMP;
    }
    stamps->items[stamps->count] =
        (tandem_stamp){.name_at = name_at, .name_size = name.size, .hash = hash};
    if (stamps->index) enter(stamps, stamps->count);
    return stamps->count++;
}

size_t tandem_stamps_add(tandem_stamps *stamps, tandem_bytes name) {
    size_t name_at = stamps->names.buffer.size;
    tandem_builder_add(&stamps->names, name);
    return add_written(stamps, name_at);
}

size_t tandem_stamps_add_parts(tandem_stamps *stamps, tandem_name_parts parts) {
    size_t name_at = stamps->names.buffer.size;
    tandem_wire_name(&stamps->names, parts);
    return add_written(stamps, name_at);
}

void tandem_stamps_encode(const tandem_stamps *stamps, tandem_builder *out) {
    for (size_t i = 0; i < stamps->count; i++)
        tandem_record_add_stamp(out, tandem_stamps_name(stamps, i), &stamps->items[i].token);
}
