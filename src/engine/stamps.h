/* A set of names, in the order added, each perhaps with the token of its stamp. */
#ifndef TANDEM_ENGINE_STAMPS_H
#define TANDEM_ENGINE_STAMPS_H

#include "wire/names.h"
#include "wire/record.h"

#define TANDEM_NO_STAMP SIZE_MAX

typedef struct tandem_stamp {
    size_t name_at, name_size;
    uint64_t hash;
    tandem_token token; /* all zeros if it has none */
    size_t seen;        /* for whoever owns the set */
} tandem_stamp;

/* Zero it and set `seed`. After a failed allocation it ignores additions. */
typedef struct tandem_stamps {
    uint64_t seed;
    tandem_builder names;
    tandem_stamp *items;
    size_t count, capacity;
    uint32_t *index; /* positions plus one; NULL while there are few */
    size_t index_size;
} tandem_stamps;

void tandem_stamps_free(tandem_stamps *stamps);

/* Each gives the name's position, adding it if it is new; TANDEM_NO_STAMP if memory ran out. */
size_t tandem_stamps_add(tandem_stamps *stamps, tandem_bytes name);
size_t tandem_stamps_add_parts(tandem_stamps *stamps, tandem_name_parts parts);

size_t tandem_stamps_find(const tandem_stamps *stamps, tandem_bytes name);

/* Adds them all to what becomes a record's `stamps`. */
void tandem_stamps_encode(const tandem_stamps *stamps, tandem_builder *out);

static inline bool tandem_stamps_failed(const tandem_stamps *stamps) {
    return stamps->names.failed;
}

/* Valid until the next addition. */
static inline tandem_bytes tandem_stamps_name(const tandem_stamps *stamps, size_t position) {
    const tandem_stamp *stamp = &stamps->items[position];
    tandem_bytes names = tandem_builder_bytes(&stamps->names);
    return (tandem_bytes){(const char *)names.data + stamp->name_at, stamp->name_size};
}

static inline tandem_kind tandem_stamps_kind(const tandem_stamps *stamps, size_t position) {
    return tandem_name_kind(tandem_stamps_name(stamps, position));
}

static inline bool tandem_token_is_set(const tandem_token *token) {
    return !tandem_token_equal(token, &(tandem_token){{0}});
}

#endif
