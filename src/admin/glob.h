/* Globs over any bytes, in the syntax of Redis: * ? [abc] [a-z] [^a] and a backslash to quote. */
#ifndef TANDEM_ADMIN_GLOB_H
#define TANDEM_ADMIN_GLOB_H

#include "base/bytes.h"

/* TANDEM_INVALID for a bracket that is not closed, or a backslash at the end. */
tandem_status tandem_glob_check(tandem_bytes glob);

/* `glob` has been checked. It takes no longer than the product of the two sizes. */
bool tandem_glob_matches(tandem_bytes glob, tandem_bytes text);

/* Some bytes that all its matches start with. */
tandem_bytes tandem_glob_lead(tandem_bytes glob);

/* Adds the glob that matches only `text`. */
void tandem_glob_quote(tandem_builder *out, tandem_bytes text);

#endif
