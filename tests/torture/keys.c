#include "torture/keys.h"

#include "support/require.h"
#include "torture/draw.h"

#include <pthread.h>

enum { ROWS = KEY_COUNT / SHAPE_COUNT, OUTER_NAMESPACES = NAMESPACE_COUNT / 2 };

unsigned draw_key(uint64_t *random, key_shape shape) {
    return draw(random, ROWS >> 2 * draw(random, 4)) * SHAPE_COUNT + shape;
}

unsigned draw_any_key(uint64_t *random) { return draw_key(random, draw(random, SHAPE_COUNT)); }

unsigned draw_important_key(uint64_t *random) {
    unsigned key;
    do key = draw_any_key(random);
    while (!is_important(key));
    return key;
}

unsigned draw_tag(uint64_t *random) {
    return FIRST_TAG + draw(random, TAG_COUNT >> 2 * draw(random, 3));
}

unsigned home_of(unsigned name) {
    if (name >= KEY_COUNT)
        return name >= FIRST_NAMESPACE + OUTER_NAMESPACES ? name - OUTER_NAMESPACES : WHOLE_CACHE;
    unsigned outer = FIRST_NAMESPACE + name / SHAPE_COUNT % OUTER_NAMESPACES;
    if (shape_of(name) == SHAPE_IN_INNER_NAMESPACE) return outer + OUTER_NAMESPACES;
    return shape_of(name) == SHAPE_IN_NAMESPACE ? outer : WHOLE_CACHE;
}

group_set groups_of(unsigned key) {
    group_set groups = group_of(WHOLE_CACHE);
    for (unsigned home = home_of(key); home != WHOLE_CACHE; home = home_of(home))
        groups |= group_of(home);
    if (shape_of(key) == SHAPE_TAGGED)
        groups |= group_of(FIRST_TAG + key / SHAPE_COUNT % TAG_COUNT);
    return groups;
}

static char texts[NAME_COUNT][16];

static void write_texts(void) {
    static const char *const stems[SHAPE_COUNT] = {"row", "tagged",  "late", "row",
                                                   "row", "derived", "twice"};
    for (unsigned key = 0; key < KEY_COUNT; key++)
        FORMAT(texts[key], "%s:%u", stems[shape_of(key)], key / SHAPE_COUNT);
    for (unsigned i = 0; i < TAG_COUNT; i++) FORMAT(texts[FIRST_TAG + i], "tag:%u", i);
    for (unsigned i = 0; i < NAMESPACE_COUNT; i++)
        FORMAT(texts[FIRST_NAMESPACE + i], "space:%u", i);
    FORMAT(texts[WHOLE_CACHE], "everything");
}

const char *name_text(unsigned name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, write_texts);
    return texts[name];
}
