/* An outcome, for people and for programs. The caller checks the stream for errors. */
#ifndef TANDEM_LAB_REPORT_H
#define TANDEM_LAB_REPORT_H

#include "lab/simulate.h"

typedef tandem_status tandem_reporter(const tandem_results *outcome, FILE *out);

tandem_reporter tandem_report_table, tandem_report_json, tandem_report_csv, tandem_report_html;

static inline double tandem_ratio(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

/* Of all the traffic, where the trace is a sample of it. */
static inline double tandem_per_second(const tandem_traffic *traffic, uint64_t count) {
    return (double)count * traffic->facts.one_key_in / traffic->seconds;
}

#endif
