/* Checking the rules as a capture starts. */
#ifndef TANDEM_FEEDS_RULES_CHECK_H
#define TANDEM_FEEDS_RULES_CHECK_H

#include "feeds/core/worker.h"

#include <tandem/feeds/rules.h>

/* tandem_rules_check(), which logs warnings and errors, and gives up if the worker is stopped. It
 * leaves the patterns' queries out: a capture's user need not be able to run them. Nor does it ask
 * for `cascades_from`. */
tandem_status tandem_rules_check_for(tandem_worker *worker, const tandem_rules *rules,
                                     const char *db_url);

#endif
