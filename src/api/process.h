/* The caches that are open in this process, for fork() and exit(). */
#ifndef TANDEM_API_PROCESS_H
#define TANDEM_API_PROCESS_H

#include "api/cache.h"

tandem_status tandem_process_add(tandem_core *core);
void tandem_process_remove(tandem_core *core);

#endif
