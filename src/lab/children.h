/* Processes that cannot outlive this one: workers, and a private Redis. */
#ifndef TANDEM_LAB_CHILDREN_H
#define TANDEM_LAB_CHILDREN_H

#include "base/error.h"

#include <sys/types.h>

/* `*child` is 0 in the child, and after a failure. */
tandem_status tandem_child_fork(pid_t *child);

/* Kills and reaps it, unless it is 0 or has been reaped. */
void tandem_child_kill(pid_t child);

typedef struct tandem_private_redis {
    pid_t pid;
    char url[80];
} tandem_private_redis;

/* Starts redis-server or valkey-server, from PATH. It listens on loopback, with a password that
 * nobody else knows, and touches no file. Kill `pid` even after a failure. */
tandem_status tandem_private_redis_start(tandem_private_redis *redis);

#endif
