/* Visits the keys of a tandem_sweep on every primary, in small paced steps of SCAN.
 *
 * SCAN meets every key that stays on one server from its start to its end. So a walk is whole only
 * if no primary was replaced and no slot moved meanwhile, which tandem_walk_confirm() tells. */
#ifndef TANDEM_ADMIN_WALK_H
#define TANDEM_ADMIN_WALK_H

#include "admin/admin.h"
#include "admin/pace.h"
#include "engine/stamps.h"

/* Takes the names of one step, as keys' names: see wire/names.h. There is at least one. */
typedef tandem_status tandem_visitor(void *context, const tandem_stamps *names);

typedef struct tandem_walk {
    tandem_admin *admin;
    tandem_sweep sweep;
    tandem_sweep_progress progress;
    uint64_t passes;   /* how many are planned, for the percentage; 1 unless it is changed */
    bool only_strings; /* other types of key are left out */

    uint64_t passes_done, layout;
    tandem_bytes path;
    tandem_pace pace;
} tandem_walk;

/* Checks the arguments, and connects. `sweep` may be NULL. */
tandem_status tandem_walk_begin(tandem_walk *walk, tandem_admin *admin, const tandem_sweep *sweep);

/* One pass over the Redis keys of `kind`: TANDEM_KIND_KEY, or one that goes with a key. */
tandem_status tandem_walk_pass(tandem_walk *walk, tandem_kind kind, tandem_visitor *visit,
                               void *context);

/* An error unless the passes so far were whole. */
tandem_status tandem_walk_confirm(tandem_walk *walk);

/* Reports the progress. TANDEM_CANCELLED if the user wants to stop. */
tandem_status tandem_walk_tell(tandem_walk *walk);

/* Reports it for the last time, and returns `status` with its message as it was. */
tandem_status tandem_walk_end(tandem_walk *walk, tandem_status status);

#endif
