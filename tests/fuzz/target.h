/* What a fuzz target defines. It aborts, through REQUIRE, on an input that breaks its rules. */
#ifndef TANDEM_TESTS_FUZZ_TARGET_H
#define TANDEM_TESTS_FUZZ_TARGET_H

#include "base/bytes.h"
#include "support/require.h"

#include <stdlib.h>

/* Good inputs to start from, and then NULL. */
extern const char *const fuzz_examples[];

/* Returns whether the parser took the input. */
bool fuzz_one(tandem_bytes input);

#endif
