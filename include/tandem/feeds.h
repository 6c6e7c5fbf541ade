/* libtandem-feeds: invalidations that come from the database, so that none is lost when a writer
 * dies or SQL bypasses the service. The rules at the top of tandem.h hold here too.
 *
 * Link with pkg-config's tandem-feeds, or CMake's tandem::feeds. See docs/feeds.md. */
#ifndef TANDEM_FEEDS_H
#define TANDEM_FEEDS_H

#include <tandem/feeds/capture.h>
#include <tandem/feeds/event.h>
#include <tandem/feeds/outbox.h>
#include <tandem/feeds/relay.h>
#include <tandem/feeds/rules.h>
#include <tandem/feeds/truth.h>
#include <tandem/feeds/worker.h>

#endif
