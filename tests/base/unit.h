/* cmocka, with the headers that it needs first, for the tests of the parts behind the API. */
#ifndef TANDEM_TESTS_UNIT_H
#define TANDEM_TESTS_UNIT_H

#include "base/bytes.h"
#include "support/require.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

/* A string literal, which may hold NULs. */
#define BYTES(literal) ((tandem_bytes){literal, sizeof(literal) - 1})

static inline void assert_bytes_equal(tandem_bytes actual, tandem_bytes expected) {
    assert_int_equal(actual.size, expected.size);
    assert_memory_equal(actual.data, expected.data, expected.size);
}

#endif
