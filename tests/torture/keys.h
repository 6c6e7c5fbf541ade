/* The names that the workers use: keys, and the groups that invalidate many keys at once. */
#ifndef TANDEM_TESTS_TORTURE_KEYS_H
#define TANDEM_TESTS_TORTURE_KEYS_H

#include <stdbool.h>
#include <stdint.h>

#define CACHE_NAME "shop"

/* How a key is cached: its number, modulo SHAPE_COUNT. */
typedef enum {
    SHAPE_PLAIN,
    SHAPE_TAGGED,      /* readers declare a tag, and some declare two */
    SHAPE_LATE_TAGGED, /* the loader adds tags, others each time */
    SHAPE_IN_NAMESPACE,
    SHAPE_IN_INNER_NAMESPACE,
    SHAPE_DERIVED,       /* the loader reads a key of an earlier shape */
    SHAPE_TWICE_DERIVED, /* the loader reads a derived key */
    SHAPE_COUNT
} key_shape;

enum { KEY_COUNT = 64 * SHAPE_COUNT, TAG_COUNT = 32, NAMESPACE_COUNT = 8 };

/* A name is a key's number, or one of these. The namespaces' second half lies inside the first. */
enum {
    FIRST_TAG = KEY_COUNT,
    FIRST_NAMESPACE = FIRST_TAG + TAG_COUNT,
    WHOLE_CACHE = FIRST_NAMESPACE + NAMESPACE_COUNT,
    NAME_COUNT
};

/* One bit for each name that is not a key. */
typedef uint64_t group_set;

static inline group_set group_of(unsigned name) { return (group_set)1 << (name - KEY_COUNT); }

/* Removes one name from a set that is not empty. */
static inline unsigned take_group(group_set *groups) {
    unsigned name = KEY_COUNT + (unsigned)__builtin_ctzll(*groups);
    *groups &= *groups - 1;
    return name;
}

static inline key_shape shape_of(unsigned key) { return (key_shape)(key % SHAPE_COUNT); }

/* One row in four has versions, write guards and repeated invalidations. */
static inline bool is_important(unsigned key) { return key / SHAPE_COUNT % 4 == 1; }

/* One hot row's loaders give it a short TTL, so that it is often refreshed early. */
static inline bool is_brief(unsigned key) { return key / SHAPE_COUNT == 3; }

/* A few keys take most of the draws, so that operations race. The rest sit in L1 for long. */
unsigned draw_key(uint64_t *random, key_shape shape);
unsigned draw_any_key(uint64_t *random);
unsigned draw_important_key(uint64_t *random);
unsigned draw_tag(uint64_t *random);

/* The namespace that directly holds a key or a namespace, or else WHOLE_CACHE. */
unsigned home_of(unsigned name);

/* The groups that cover a value of `key` whoever stores it. */
group_set groups_of(unsigned key);

/* The name as the cache is given it, in static storage. Keys in different homes share texts. */
const char *name_text(unsigned name);

#endif
