/* Makes the connection that a session needs, and checks that the user has every right. */
#ifndef TANDEM_DRIVERS_SUBSCRIBE_H
#define TANDEM_DRIVERS_SUBSCRIBE_H

#include "engine/engine.h"
#include "redis/client.h"

/* Asks the server that has `key`. TANDEM_REFUSED names what to allow. Without the right to publish,
 * say, a script would delete and then fail, and other instances would not hear of it. */
tandem_status tandem_check_rights(tandem_engine *engine, tandem_client *client, tandem_bytes key);

tandem_status tandem_subscribe(tandem_engine *engine, tandem_client *client, tandem_node *node,
                               tandem_connection **connection);

/* What comes on that connection. */
typedef enum { TANDEM_PUSH_MESSAGE, TANDEM_PUSH_PONG, TANDEM_PUSH_OTHER } tandem_push;
tandem_push tandem_push_of(const redisReply *reply, tandem_bytes *message);

#endif
