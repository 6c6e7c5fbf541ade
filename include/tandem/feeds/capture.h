/* Change capture: invalidates what the rules say of each change in a database's own log. */
#ifndef TANDEM_FEEDS_CAPTURE_H
#define TANDEM_FEEDS_CAPTURE_H

#include <tandem/feeds/rules.h>
#include <tandem/feeds/worker.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Start from TANDEM_CAPTURE_CONFIG_INIT. Give `rules`, `name`, and `db_url` or `from`. */
typedef struct tandem_capture_config {
    size_t size; /**< Set by TANDEM_CAPTURE_CONFIG_INIT, so that fields can be added. */
    const tandem_rules *rules;

    /** Names its saved position: use the cache's name. On PostgreSQL, two with one take turns. */
    const char *name;
    const char *db_url;        /**< postgresql:// or mysql://, of the primary. */
    const char *position_file; /**< For MySQL: in place of the default in docs/binlog.md. */
    /** For MySQL: tells apart the positions of caches with one name. Use the URL of the Redis or
     * the broker. Only its hash is kept. */
    const char *destination;

    const char *from; /**< Reads JSON events instead: a kafka:// URL, or "-" for standard input. */
    const char *format; /**< Of those: "debezium" or "canal". NULL: each is recognized. */
    /** They cannot tell when readers see a commit, so each invalidation is made again after this
     * long. 0: 1,000. TANDEM_NONE: never. From Kafka, `name` is the consumer group. */
    int64_t repeat_after_ms;
} tandem_capture_config;

#define TANDEM_CAPTURE_CONFIG_INIT TANDEM_SIZED(tandem_capture_config)

/** Follows the log until tandem_worker_stop(), or the end of standard input. It waits out a
 * database, broker or Redis that is down. See docs/change-capture.md.
 *
 * Ownership: `config` is borrowed until the call returns.
 * Returns: TANDEM_OK; or an error that says what to change, in the config or on the server. */
TANDEM_API tandem_status tandem_capture_run(tandem_worker *worker,
                                            const tandem_capture_config *config);

/** Removes what a capture keeps in the database, such as a slot that makes it retain its log. It
 * needs only `name` and `db_url`, and fails while that capture runs.
 * Returns: TANDEM_OK, also if there was nothing; otherwise an error. */
TANDEM_API tandem_status tandem_capture_drop(const tandem_capture_config *config);

#ifdef __cplusplus
}
#endif

#endif
