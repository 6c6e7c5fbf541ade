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
    TANDEM_CELL_TEXT,     /**< `bytes` is the value as templates spell it: see docs/rules.md. */
    TANDEM_CELL_OPAQUE,   /**< `bytes` only tells whether the old and the new value are equal. */
    TANDEM_CELL_UNCHANGED /**< In the new row: whatever it was in the old one. */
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

/** NULL is ignored. */
TANDEM_API void tandem_rules_free(tandem_rules *rules);

/** Whether any rule is about this table. */
TANDEM_API bool tandem_rules_cover(const tandem_rules *rules, tandem_bytes schema,
                                   tandem_bytes table);

/** Receives an event, which lasts for the call. `widened` is NULL, or says why this event stands in
 * for narrower ones that could not be named. Anything but TANDEM_OK ends the caller's work. */
typedef tandem_status (*tandem_rules_callback)(void *context, const tandem_feeds_event *event,
                                               const char *widened);

/** Gives `take` what `change` invalidates. Where a value is unknown that is more, never less. */
TANDEM_API tandem_status tandem_rules_apply(const tandem_rules *rules, const tandem_change *change,
                                            tandem_rules_callback take, void *context);

#ifdef __cplusplus
}
#endif

#endif
