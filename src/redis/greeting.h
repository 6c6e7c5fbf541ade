/* What is said on a connection before it is used: logging in, and learning who the server is. */
#ifndef TANDEM_REDIS_GREETING_H
#define TANDEM_REDIS_GREETING_H

#include "redis/link.h"

/* The first half of an incarnation comes from run_id, and the second from master_replid. */
#define TANDEM_RUN_SIZE (TANDEM_INCARNATION_SIZE / 2)

typedef struct tandem_identity {
    tandem_incarnation incarnation;
    bool replica;
    bool cluster;
    tandem_clock_gap clock;
} tandem_identity;

/* TANDEM_REFUSED, from either, means that a setting must change: the message says which. */
tandem_status tandem_log_in(tandem_link *link, const tandem_credentials *login, unsigned database);

/* If the server hides INFO and `may_hide` allows that, the incarnation is all zeros. */
tandem_status tandem_identify(tandem_link *link, bool may_hide, tandem_identity *identity);

/* Explains an error reply to `command`, and says whether it is one that passes by itself. */
tandem_status tandem_explain_refusal(const redisReply *reply, const char *command);

/* The value of a "name:value" line in a reply such as INFO's; empty if there is none. */
tandem_bytes tandem_info_field(const redisReply *info, const char *name);

/* The value after `name` in an array of names and values; empty if there is none. */
tandem_bytes tandem_map_field(const redisReply *map, const char *name);

#endif
