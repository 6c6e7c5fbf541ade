/* A rules file says which tables and columns affect which keys, tags and namespaces. */
#ifndef TANDEM_FEEDS_RULES_H
#define TANDEM_FEEDS_RULES_H

#include <tandem/feeds/event.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What is known of one column of a row. */
typedef enum tandem_cell_state {
    TANDEM_CELL_UNKNOWN, /**< The log does not have it. */
    TANDEM_CELL_NULL,
    TANDEM_CELL_TEXT,      /**< `bytes` is the value as templates spell it: see docs/rules.md. */
    TANDEM_CELL_OPAQUE,    /**< `bytes` only tells whether the old and the new value are equal. */
    TANDEM_CELL_UNCHANGED, /**< In the new row: whatever it was in the old one. */
    TANDEM_CELL_ONE_OF     /**< `bytes` holds an array of cells, each NULL, text or opaque. */
} tandem_cell_state;

typedef struct tandem_cell {
    tandem_cell_state state;
    tandem_bytes bytes;
} tandem_cell;

typedef enum tandem_change_kind {
    TANDEM_CHANGE_INSERT,
    TANDEM_CHANGE_UPDATE,
    TANDEM_CHANGE_DELETE,
    TANDEM_CHANGE_TABLE,     /**< Any of its rows may have changed, as after TRUNCATE. */
    TANDEM_CHANGE_EVERYTHING /**< So may any table. */
} tandem_change_kind;

typedef struct tandem_change {
    tandem_change_kind kind;
    tandem_bytes schema; /**< MySQL's database. Empty if it is not known: then any matches. */
    tandem_bytes table;
    const tandem_bytes *columns; /**< Their names. One that is not listed is unknown. */
    size_t column_count;
    const tandem_cell *before, *after; /**< One for each column, or NULL: all are unknown. */
} tandem_change;

/** Read-only once it is loaded. */
typedef struct tandem_rules tandem_rules;

/** Returns: TANDEM_OK, or TANDEM_INVALID with a message that starts with "PATH:LINE: ". */
TANDEM_API tandem_status tandem_rules_load(const char *path, tandem_rules **rules);

typedef struct tandem_rules_problem {
    /** An error makes a rule wrong, a warning costly or doubtful. The rest is advice. */
    tandem_log_level level;
    const char *path;
    size_t line;
    const char *message;
} tandem_rules_problem;

/** Receives a problem, which lasts for the call. */
typedef void (*tandem_rules_reporter)(void *context, const tandem_rules_problem *problem);

/** tandem_rules_load(), which also gives `report` each problem, up to the hundredth error. */
TANDEM_API tandem_status tandem_rules_read(const char *path, tandem_rules_reporter report,
                                           void *context, tandem_rules **rules);

/** NULL is ignored. */
TANDEM_API void tandem_rules_free(tandem_rules *rules);

/** Whether any rule is about this table. */
TANDEM_API bool tandem_rules_cover(const tandem_rules *rules, tandem_bytes schema,
                                   tandem_bytes table);

/** Whether any rule looks at this column. If not, a change need not list it. */
TANDEM_API bool tandem_rules_use_column(const tandem_rules *rules, tandem_bytes schema,
                                        tandem_bytes table, tandem_bytes column);

/** The table of each rule in turn, so one may come twice; false after the last. An empty `schema`
 * is any. A NUL follows each. Names match without regard to ASCII case. */
TANDEM_API bool tandem_rules_table(const tandem_rules *rules, size_t index, tandem_bytes *schema,
                                   tandem_bytes *table);

/** Receives an event, which lasts for the call. `widened` is NULL, or says why this event stands in
 * for narrower ones that could not be named. Anything but TANDEM_OK ends the caller's work. */
typedef tandem_status (*tandem_rules_callback)(void *context, const tandem_feeds_event *event,
                                               const char *widened);

/** Gives `take` what `change` invalidates. Where a value is unknown that is more, never less. */
TANDEM_API tandem_status tandem_rules_apply(const tandem_rules *rules, const tandem_change *change,
                                            tandem_rules_callback take, void *context);

/** Compares the rules and the patterns' queries with the schema of a live database, and gives
 * `report`, which may be NULL, every problem. It changes nothing there.
 *
 * Returns: TANDEM_OK if there are at most warnings; TANDEM_INVALID, with the first error as its
 *   message; or the error of connecting, such as TANDEM_UNAVAILABLE. */
TANDEM_API tandem_status tandem_rules_check(const tandem_rules *rules, const char *db_url,
                                            tandem_rules_reporter report, void *context);

/* ---- The registry of key patterns ---- */

#define TANDEM_MAX_PLACEHOLDERS 16 /**< In one pattern with its namespaces, or in one query. */

/** Lasts as long as its rules. */
typedef struct tandem_pattern {
    const char *key;           /**< As it is written, such as "user:{id}". */
    const char *const *within; /**< So are its namespaces, outermost first. */
    size_t depth;
    const char *owner, *description; /**< Each may be NULL. */
    int64_t ttl_ms;                  /**< Or 0. */
    size_t line;
    const char *const *placeholders; /**< Their names, each once. */
    size_t placeholder_count;

    const char *query;        /**< As it is written, or NULL. */
    const char *sql;          /**< The query with $1, $2 and so on, each once and in order. */
    const size_t *parameters; /**< For each parameter, the index of its placeholder. */
    size_t parameter_count;
} tandem_pattern;

/** Each pattern in turn, in the file's order; NULL after the last. */
TANDEM_API const tandem_pattern *tandem_rules_pattern(const tandem_rules *rules, size_t index);

/** The pattern of `key` inside the namespaces `within`, or NULL. Of several, it is the one with the
 * most literal text, and then the first. `values`, unless it is NULL, gets each placeholder's
 * value, which points into the arguments. Its time is linear in the size of the key. */
TANDEM_API const tandem_pattern *tandem_rules_match(const tandem_rules *rules,
                                                    const tandem_bytes *within, size_t depth,
                                                    tandem_bytes key,
                                                    tandem_bytes values[TANDEM_MAX_PLACEHOLDERS]);

#ifdef __cplusplus
}
#endif

#endif
