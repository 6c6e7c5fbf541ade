/* A filter of the rows "id:0" and up. */
#ifndef TANDEM_TESTS_FILTER_RIG_H
#define TANDEM_TESTS_FILTER_RIG_H

#include "checks.h"

#include <tandem/filter.h>

enum { ROWS = 100 };

/* An instance or namespace, and its filter. */
typedef struct shield {
    tandem_cache *cache;
    tandem_filter *filter;
} shield;

/* A shield that is closed at the end of its block. */
#define SHIELD __attribute__((cleanup(close_shield))) shield

static inline void close_shield(shield *s) { tandem_filter_close(s->filter); }

static inline shield open_shield(tandem_cache *cache) {
    shield s = {.cache = cache};
    assert_ok(tandem_filter_open(cache, &s.filter));
    return s;
}

static inline bool denies(shield s, tandem_bytes key) {
    tandem_buffer value = {0};
    tandem_info info;
    tandem_status status =
        tandem_get(s.cache, key, OPTIONS(.filter = s.filter, .info = &info), &value);
    tandem_buffer_free(&value);
    return status == TANDEM_NOT_FOUND && info.source == TANDEM_FROM_FILTER;
}

static inline int count_denied(shield s, const char *prefix, int count) {
    int denied = 0;
    for (int i = 0; i < count; i++) denied += denies(s, numbered(prefix, i));
    return denied;
}

static inline tandem_build *begin_sized(shield s, int rows, int64_t capacity, double error_rate) {
    tandem_build *build;
    assert_ok(tandem_build_begin(s.filter, capacity, error_rate, &build));
    for (int i = 0; i < rows; i++) assert_ok(tandem_build_put(build, numbered("id", i)));
    return build;
}

/* So roomy that no key which a test tries gets through by chance. */
static inline tandem_build *begin_build(shield s) { return begin_sized(s, ROWS, 10000, 0.001); }

static inline void build_filter(shield s) {
    assert_ok(tandem_build_publish(begin_build(s), NEVER_MS));
}

static inline tandem_status add_row(tandem_cache *cache, tandem_bytes key) {
    return tandem_filter_add(cache, &key, 1);
}

/* Waits until it denies what is absent, and checks that it denies none of the built rows. */
static inline void await_shielding(shield s) {
    assert_eventually(denies(s, tandem_str("absent")));
    assert_int_equal(count_denied(s, "id", ROWS), 0);
}

#endif
