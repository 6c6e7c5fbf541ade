/* A write as the user asked for it, ready for either driver.
 *
 * An edit whose options or value are refused still invalidates whatever it can name. */
#ifndef TANDEM_API_EDIT_H
#define TANDEM_API_EDIT_H

#include "api/trace.h"
#include "engine/write.h"

struct tandem_guard {
    tandem_core *core;
    tandem_hold hold;
};

typedef struct tandem_edit {
    tandem_write write;
    tandem_ask ask;
    tandem_target *targets;
    size_t target_count;
    size_t *positions; /* of the targets, among the write's names */

    tandem_status refusal; /* the first, or TANDEM_OK */
    char *message;

    tandem_trace trace;
    tandem_kept_ask kept;
    tandem_bytes *copies;
} tandem_edit;

/* Then describe it with one of the five below, run its write, and finish it. It may not be moved.
 */
void tandem_edit_init(tandem_edit *edit, tandem_core *core);

void tandem_edit_set(tandem_edit *edit, tandem_cache *cache, tandem_bytes key, tandem_bytes value,
                     const tandem_options *options);
void tandem_edit_targets(tandem_edit *edit, tandem_cache *cache, tandem_target *targets,
                         size_t count, const tandem_options *options);
void tandem_edit_new_keys(tandem_edit *edit, tandem_cache *cache, const tandem_bytes *keys,
                          size_t count);
void tandem_edit_begin_guard(tandem_edit *edit, tandem_cache *cache, tandem_bytes key,
                             tandem_guard **guard);
/* Frees the guard, and leaves the caller its hold on the core. */
void tandem_edit_end_guard(tandem_edit *edit, tandem_guard *guard, const tandem_options *options);

/* Copies what it borrows, so that it can outlive the call. `cache` is that of a set. */
void tandem_edit_keep(tandem_edit *edit, tandem_cache *cache);

/* Notes the error that tandem_last_error() explains, if `status` is one. True if it is not. */
bool tandem_edit_accepts(tandem_edit *edit, tandem_status status);

/* Runs the write on this thread, then finishes. */
tandem_status tandem_edit_run(tandem_edit *edit, tandem_core *core);

/* Gives the targets their statuses, frees it, and returns the call's status. */
tandem_status tandem_edit_finish(tandem_edit *edit);

#endif
