/* The transactional outbox: a service adds a row inside its own transaction, and a worker
 * invalidates what the row names once it is committed. See docs/outbox.md, also for `db_url`.
 *
 * The functions that take a `db_url` connect for the length of the call. Each returns
 * TANDEM_UNAVAILABLE for a failure that may pass, and TANDEM_REFUSED if the database refuses the
 * login or a statement, has no outbox, or has one of a newer format. */
#ifndef TANDEM_FEEDS_OUTBOX_H
#define TANDEM_FEEDS_OUTBOX_H

#include <tandem/feeds/event.h>
#include <tandem/feeds/worker.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The format of the tables that this library creates, and the newest that it reads. */
#define TANDEM_OUTBOX_FORMAT 1

/* ---- In a service ---- */

/** Replaces `sql` with one INSERT of `events`, to run inside your transaction with any client of
 * any of the databases. It takes no parameters: a name that holds more than letters, digits and
 * harmless punctuation is written in hexadecimal. Does no I/O.
 *
 * Returns: TANDEM_OK; TANDEM_INVALID or TANDEM_LIMIT for no events, or one that a worker would
 *   refuse. */
TANDEM_API tandem_status tandem_outbox_insert_sql(const tandem_feeds_event *events, size_t count,
                                                  tandem_buffer *sql);

/* ---- Setting up ---- */

/** Creates the tables, unless they are there. Any number of callers may race. */
TANDEM_API tandem_status tandem_outbox_init(const char *db_url);

/** Replaces `sql` with the statements that create them. Only the scheme of `db_url` is read. */
TANDEM_API tandem_status tandem_outbox_init_sql(const char *db_url, tandem_buffer *sql);

/* ---- Running a worker ---- */

/** Start from TANDEM_OUTBOX_CONFIG_INIT. */
typedef struct tandem_outbox_config {
    size_t size; /**< Set by TANDEM_OUTBOX_CONFIG_INIT, so that fields can be added. */
    const char *db_url;
    int64_t batch_size; /**< Rows claimed at once: up to 4,000. 0: 1,000. */
    int64_t lease_ms;   /**< A dead worker's rows are taken over after this long. 0: 20 s. */
    int64_t poll_ms; /**< The longest time between looks. 0: 100, or 1,000 where writers NOTIFY. */
} tandem_outbox_config;

#define TANDEM_OUTBOX_CONFIG_INIT TANDEM_SIZED(tandem_outbox_config)

/** Delivers rows until tandem_worker_stop(), and then returns TANDEM_OK with none claimed. It
 * outlasts any outage, of the database too. Any number of workers may run on one outbox. */
TANDEM_API tandem_status tandem_outbox_run(tandem_worker *worker,
                                           const tandem_outbox_config *config);

/* ---- Watching and repairing ---- */

/** How far back the counts of a status go. Workers add to them once a second. */
#define TANDEM_OUTBOX_WINDOW_MS 300000

typedef struct tandem_outbox_status {
    uint64_t pending;        /**< Rows that are neither finished, dead nor serving a delay. */
    uint64_t oldest_ms;      /**< How long the oldest of them has been due. */
    uint64_t claimed;        /**< Those of them that a worker holds. */
    uint64_t expired_leases; /**< Those whose worker has held them too long. */
    uint64_t retrying;       /**< Those that have failed, and will be tried again. */
    uint64_t delayed;
    uint64_t dead_letters;

    /* By all workers, within the window. */
    uint64_t delivered, retries, rejected;
    double failure_rate; /**< The share of the last two in all three. */
    /** From a row's INSERT, less its delay, to the acknowledgement of its invalidation. */
    uint64_t mean_delay_us, longest_delay_us;
} tandem_outbox_status;

/** Fills the first `size` bytes of `status`: pass sizeof *status. */
TANDEM_API tandem_status tandem_outbox_read_status(const char *db_url, tandem_outbox_status *status,
                                                   size_t size);

/** A row that can never be delivered. Names that could be decoded have been. */
typedef struct tandem_dead_letter {
    int64_t id;
    tandem_bytes kind;
    tandem_bytes target; /**< `data` is NULL if it has none. One past the limit may be cut short. */
    const tandem_bytes *within;
    size_t depth;
    int64_t created_us; /**< Since 1970. */
    int64_t attempts;
    const char *reason;
} tandem_dead_letter;

/** Borrows `letter`. Returns whether to go on. */
typedef bool (*tandem_dead_letter_callback)(void *context, const tandem_dead_letter *letter);

/** Shows each dead letter to `callback`, in the order in which they died. */
TANDEM_API tandem_status tandem_outbox_list_dead(const char *db_url,
                                                 tandem_dead_letter_callback callback,
                                                 void *context);

/** Makes dead letters pending again: those with these `ids`, or all if `ids` is NULL. Other rows
 * are left alone. `*changed` is how many there were, also after an error. */
TANDEM_API tandem_status tandem_outbox_retry_dead(const char *db_url, const int64_t *ids,
                                                  size_t count, uint64_t *changed);

/** Likewise, deletes them. */
TANDEM_API tandem_status tandem_outbox_drop_dead(const char *db_url, const int64_t *ids,
                                                 size_t count, uint64_t *changed);

#ifdef __cplusplus
}
#endif

#endif
