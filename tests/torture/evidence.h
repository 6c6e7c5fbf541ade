/* Prints parts of a history. Times are in seconds since the run began. */
#ifndef TANDEM_TESTS_TORTURE_EVIDENCE_H
#define TANDEM_TESTS_TORTURE_EVIDENCE_H

#include "torture/judge.h"

#include <stdio.h>

extern const char *const promise_names[PROMISE_COUNT];

/* The first few of each promise, with the events that prove them and the notes of that time. */
void print_violations(const verdict *found);

void print_notes(const history *past, int64_t since_ns, int64_t until_ns);

#endif
