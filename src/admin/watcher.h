/* A subscription that is read on the caller's thread, and notices when it has silently died. */
#ifndef TANDEM_ADMIN_WATCHER_H
#define TANDEM_ADMIN_WATCHER_H

#include "admin/admin.h"

typedef struct tandem_watcher tandem_watcher;

/* As tandem_admin_watch(), creating `*watcher` if it is NULL. */
tandem_status tandem_watcher_next(tandem_admin *admin, tandem_watcher **watcher,
                                  uint64_t timeout_ms, const tandem_notice **notice);
void tandem_watcher_destroy(tandem_watcher *watcher);

#endif
