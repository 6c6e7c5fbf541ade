/* The check of the rules that a capture makes when it first reaches its database. */
#ifndef TANDEM_FEEDS_CAPTURE_CHECK_H
#define TANDEM_FEEDS_CAPTURE_CHECK_H

#include <tandem/feeds/capture.h>

/* tandem_rules_check(), with its warnings and errors in the worker's log. */
tandem_status tandem_capture_check_rules(tandem_worker *worker,
                                         const tandem_capture_config *config);

#endif
