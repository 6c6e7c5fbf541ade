/* The JSON in which events cross a broker: see docs/relay.md. No I/O. */
#ifndef TANDEM_FEEDS_RELAY_MESSAGE_H
#define TANDEM_FEEDS_RELAY_MESSAGE_H

#include "base/bytes.h"

#include <tandem/feeds/event.h>

/* Adds an event to `message`, which starts empty, and leaves it complete. TANDEM_LIMIT or
 * TANDEM_INVALID, with nothing added, for an event that no cache could take. */
tandem_status tandem_message_add(tandem_builder *message, const tandem_feeds_event *event,
                                 int64_t committed_us);

/* A message with no events. */
extern const char tandem_empty_message[];

/* The event lasts for the call. Anything but TANDEM_OK ends the reading. */
typedef tandem_status (*tandem_message_callback)(void *context, const tandem_feeds_event *event,
                                                 int64_t committed_us);

/* Gives `take` each event. TANDEM_INVALID, perhaps after some, if any part is not understood. */
tandem_status tandem_message_read(tandem_bytes message, tandem_message_callback take,
                                  void *context);

#endif
