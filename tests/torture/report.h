#ifndef TANDEM_TESTS_TORTURE_REPORT_H
#define TANDEM_TESTS_TORTURE_REPORT_H

#include "torture/judge.h"
#include "torture/schedule.h"

/* What a run did, and what was judged. */
void print_report(const board *shared, const schedule *plan, const verdict *found);

#endif
