/* Tells the user of a cached value that was wrong. The value itself is never shown. */
#ifndef TANDEM_ENGINE_MISMATCH_H
#define TANDEM_ENGINE_MISMATCH_H

#include "base/report.h"

/* Logs and counts one. `name` is its key's, and `stamps` are as in its record. */
void tandem_report_mismatch(tandem_report *report, tandem_bytes name, tandem_bytes stamps,
                            uint64_t age_ms);

#endif
