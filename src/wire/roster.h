/* What an instance tells operators about itself. docs/wire.md is the contract.
 *
 *     TI1
 *     process:web-3:4711      a fact
 *     +local_hits:900,40      a counter, and how much of it came within the last window_ms
 *     =queue_length:0         a gauge
 *
 * A reader needs no list of the statistics, so it shows those of a newer instance too. */
#ifndef TANDEM_WIRE_ROSTER_H
#define TANDEM_WIRE_ROSTER_H

#include "base/bytes.h"

#define TANDEM_ROSTER_MAGIC "TI1\n"

/* An instance reports about this often, and stays listed for this long after its last report. */
#define TANDEM_ROSTER_EVERY_MS 2000
#define TANDEM_ROSTER_LIFE_MS 60000

/* "host:pid", with room for the longest of each. */
typedef struct tandem_process_name {
    char text[80];
} tandem_process_name;

/* Any byte of `host` but a letter, a digit, '.', '-' or '_' becomes '_'. */
tandem_process_name tandem_wire_process(const char *host, uint64_t pid);

/* `value` ends at a newline, if it has one. */
void tandem_roster_add_text(tandem_builder *out, const char *name, const char *value);
void tandem_roster_add_number(tandem_builder *out, const char *name, uint64_t value);
void tandem_roster_add_stats(tandem_builder *out, const tandem_stats *now,
                             const tandem_stats *before);

#endif
