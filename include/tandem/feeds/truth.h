/* Where tandem_admin_audit() gets the truth: a database, or a command. See docs/audit.md. */
#ifndef TANDEM_FEEDS_TRUTH_H
#define TANDEM_FEEDS_TRUTH_H

#include <tandem/admin.h>
#include <tandem/feeds/rules.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One thread at a time. */
typedef struct tandem_truth tandem_truth;

/** Connects, read-only, to run the query of each key's pattern with bound parameters. A key that
 * has no query is skipped. `rules` is borrowed until it is closed. A `timeout_ms` of 0 is 30 s. */
TANDEM_API tandem_status tandem_truth_open_sql(const tandem_rules *rules, const char *db_url,
                                               int64_t timeout_ms, tandem_truth **truth);

#define TANDEM_EXIT_NOT_FOUND 44 /**< A command's status for a row that does not exist. */
#define TANDEM_EXIT_SKIP 45      /**< And for a key that it does not know about. */

/** Runs `words`, which ends with NULL, once for each key and with no shell. The key is its standard
 * input, and takes the place of each argument that is "{}". It prints the value and exits 0.
 * `words` is borrowed until it is closed. SIGCHLD must not be ignored. */
TANDEM_API tandem_status tandem_truth_open_command(const char *const *words, int64_t timeout_ms,
                                                   tandem_truth **truth);

/** Has a query or a command that is hanging, now or later, end with TANDEM_CANCELLED. Any thread,
 * or a signal handler. NULL is ignored. */
TANDEM_API void tandem_truth_stop(tandem_truth *truth);

/** NULL is ignored. */
TANDEM_API void tandem_truth_close(tandem_truth *truth);

/** For tandem_audit.truth, with a tandem_truth as its context. */
TANDEM_API tandem_status tandem_truth_read(void *truth, const tandem_cached *cached,
                                           tandem_bytes *value);

/** For tandem_audit.means_the_same: JSON is equal whatever its spacing, the order of its members
 * and the spelling of its numbers and strings. */
TANDEM_API bool tandem_truth_means_the_same(const tandem_cached *cached, tandem_bytes truth);

#ifdef __cplusplus
}
#endif

#endif
