/* One cached value in one allocation, with the parts in brackets only if it is marked:
 *
 *     header (24 bytes) | [extras (32)] | key | value | made (0 to 6) | [marks] | [details]
 *
 * An entry is marked if it has a mark, a schema or details.
 * `made` tells when its value was made. Once in a table it does not change, except for its links,
 * its count of uses, the epoch at which it was last found alive, and `next_refresh_ms`. */
#ifndef TANDEM_LOCAL_ENTRY_H
#define TANDEM_LOCAL_ENTRY_H

#include "local/marks.h"

#include <endian.h>

/* The longest life that an entry can record, and so still be proven by its age: 2.3 hours. */
#define TANDEM_LONGEST_LIFE_MS ((UINT64_C(1) << 23) - 2)
#define TANDEM_LATEST_EXPIRY_MS ((UINT64_C(1) << 40) - 1)
#define TANDEM_NOT_FOUND_SIZE ((UINT32_C(1) << 27) - 1)
#define TANDEM_MAX_USES 3

typedef struct tandem_entry {
    union { /* guarded by the shard's lock */
        struct {
            uint32_t newer; /* neighbours in a queue, as slots of the table: half a pointer each */
            uint32_t older : 30;
            uint32_t queue : 2;
        };
        struct tandem_entry *next_retired;
    };
    uint64_t expires_ms : 40;
    uint64_t life_ms : 23; /* from when its read began; past TANDEM_LONGEST_LIFE_MS, unknown */
    uint64_t marked : 1;
    _Atomic uint64_t shape; /* a tandem_shape */
} tandem_entry;

/* Only `uses` ever changes, so a racing store of the whole word loses a use at worst. */
typedef union tandem_shape {
    uint64_t word;
    struct {
        uint64_t uses : 3;
        uint64_t format : 2;
        uint64_t made_size : 3;
        uint64_t value_size : 27; /* or TANDEM_NOT_FOUND_SIZE */
        uint64_t key_size : 13;
        uint64_t era : 16;
    };
} tandem_shape;

typedef struct tandem_extras {
    const tandem_mark *scope; /* the namespace that holds the key; it is one of the marks */
    _Atomic uint64_t alive_at;
    uint64_t tags_digest; /* of the tags that its marks start with */
    uint16_t mark_count;
    bool has_details;
    uint32_t schema;
} tandem_extras;

/* Of an entry that has a version, or is of use after plain hits on it have ended. */
typedef struct tandem_details {
    uint64_t version;
    uint64_t ends_ms;         /* when its value expires */
    uint64_t local_until_ms;  /* when local_ttl ends */
    uint64_t kept_until_ms;   /* when nobody can want it any more */
    uint64_t next_refresh_ms; /* guarded by the shard's lock */
} tandem_details;

TANDEM_ALWAYS_INLINE tandem_shape tandem_entry_shape(const tandem_entry *entry) {
    return (tandem_shape){.word = atomic_load_explicit(&entry->shape, memory_order_relaxed)};
}

TANDEM_ALWAYS_INLINE void tandem_entry_set_uses(tandem_entry *entry, unsigned uses) {
    tandem_shape shape = tandem_entry_shape(entry);
    shape.uses = uses & TANDEM_MAX_USES;
    atomic_store_explicit(&entry->shape, shape.word, memory_order_relaxed);
}

TANDEM_ALWAYS_INLINE tandem_extras *tandem_entry_extras(tandem_entry *entry) {
    return (tandem_extras *)(entry + 1);
}

TANDEM_ALWAYS_INLINE const tandem_mark *tandem_entry_scope(tandem_entry *entry) {
    return entry->marked ? tandem_entry_extras(entry)->scope : NULL;
}

TANDEM_ALWAYS_INLINE size_t tandem_entry_mark_count(tandem_entry *entry) {
    return entry->marked ? tandem_entry_extras(entry)->mark_count : 0;
}

TANDEM_ALWAYS_INLINE char *tandem_entry_key(tandem_entry *entry) {
    return (char *)(entry + 1) + (entry->marked ? sizeof(tandem_extras) : 0);
}

/* The size of an entry with this many bytes of key, value and `made`. */
static inline size_t tandem_entry_size(bool marked, size_t bytes, size_t mark_count) {
    if (!marked) return sizeof(tandem_entry) + bytes;
    size_t words = (bytes + sizeof(void *) - 1) / sizeof(void *);
    return sizeof(tandem_entry) + sizeof(tandem_extras) + (words + mark_count) * sizeof(void *);
}

static inline size_t tandem_entry_bytes(const tandem_entry *entry) {
    tandem_shape shape = tandem_entry_shape(entry);
    size_t value_size = shape.value_size == TANDEM_NOT_FOUND_SIZE ? 0 : shape.value_size;
    return value_size + shape.key_size + shape.made_size;
}

static inline tandem_mark **tandem_entry_marks(tandem_entry *entry) {
    return (tandem_mark **)((char *)entry + tandem_entry_size(true, tandem_entry_bytes(entry), 0));
}

static inline char *tandem_entry_made(tandem_entry *entry) {
    size_t made_size = tandem_entry_shape(entry).made_size;
    return tandem_entry_key(entry) + tandem_entry_bytes(entry) - made_size;
}

/* `made` is the time from when the entry's read began to when its value was made, with the sign in
 * the lowest bit, in as few bytes as it takes: mostly none or one for a load, three from Redis. */
static inline uint64_t tandem_made_encode(uint64_t life_ms, uint64_t span_ms) {
    return life_ms >= span_ms ? (life_ms - span_ms) * 2 : (span_ms - life_ms) * 2 - 1;
}

static inline uint64_t tandem_entry_made_ms(tandem_entry *entry) {
    uint64_t code = 0, expires_ms = entry->expires_ms, life_ms = entry->life_ms;
    memcpy(&code, tandem_entry_made(entry), tandem_entry_shape(entry).made_size);
    code = le64toh(code);
    return expires_ms - life_ms + (code % 2 ? ~(code / 2) : code / 2);
}

/* NULL if it has none. */
static inline tandem_details *tandem_entry_details(tandem_entry *entry) {
    if (!entry->marked || !tandem_entry_extras(entry)->has_details) return NULL;
    return (tandem_details *)(tandem_entry_marks(entry) + tandem_entry_mark_count(entry));
}

static inline size_t tandem_entry_whole_size(tandem_entry *entry) {
    size_t size =
        tandem_entry_size(entry->marked, tandem_entry_bytes(entry), tandem_entry_mark_count(entry));
    return size + (tandem_entry_details(entry) ? sizeof(tandem_details) : 0);
}

/* The memory that it takes, without its marks, which are shared. */
static inline size_t tandem_entry_cost(tandem_entry *entry) {
    return tandem_heap_size(tandem_entry_whole_size(entry));
}

/* Whether none of the marks of a marked entry has been killed since it was made. */
static inline bool tandem_entry_marks_live(tandem_entry *entry) {
    tandem_extras *extras = tandem_entry_extras(entry);
    uint64_t alive_at = atomic_load_explicit(&extras->alive_at, memory_order_relaxed);
    tandem_mark **marks = tandem_entry_marks(entry);
    for (size_t i = 0; i < extras->mark_count; i++)
        if (atomic_load_explicit(&marks[i]->killed_at, memory_order_relaxed) > alive_at)
            return false;
    return true;
}

#endif
