/* Takes a row change through the rules to the courier. */
#ifndef TANDEM_FEEDS_CAPTURE_ROUTE_H
#define TANDEM_FEEDS_CAPTURE_ROUTE_H

#include "feeds/core/stream.h"

#include <tandem/feeds/rules.h>

/* The commit must be visible to readers. `committed_us` is as in tandem_delivery. It counts the
 * change, and counts and logs any widening. */
tandem_status tandem_route_change(tandem_stream *stream, const tandem_rules *rules,
                                  const tandem_change *change, int64_t committed_us);

/* The same for a commit that readers may not see yet: each event is repeated after `repeat_ms`. */
tandem_status tandem_route_early_change(tandem_stream *stream, const tandem_rules *rules,
                                        const tandem_change *change, int64_t committed_us,
                                        int64_t repeat_ms);

#endif
