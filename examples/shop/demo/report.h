/* Prints what a run showed. */
#ifndef DEMO_REPORT_H
#define DEMO_REPORT_H

#include "check.h"

void report_print(const demo_traffic *traffic, const demo_journal *journal,
                  const demo_verdict *verdict);

#endif
