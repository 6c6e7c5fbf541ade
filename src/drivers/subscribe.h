/* Makes the connection that a session needs, after checking that the user has every right. */
#ifndef TANDEM_DRIVERS_SUBSCRIBE_H
#define TANDEM_DRIVERS_SUBSCRIBE_H

#include "engine/engine.h"
#include "redis/client.h"

/* TANDEM_REFUSED names what to allow. Without the right to publish, say, a script would delete and
 * then fail, and other instances would not hear of it. */
tandem_status tandem_subscribe(tandem_engine *engine, tandem_client *client, tandem_node *node,
                               tandem_connection **connection);

#endif
