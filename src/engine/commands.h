/* The pieces of Redis commands that several operations use, and the reading of their replies. */
#ifndef TANDEM_ENGINE_COMMANDS_H
#define TANDEM_ENGINE_COMMANDS_H

#include "engine/engine.h"

/* Each adds a key to the batch's last command: that of a name's record, or of its stamp. */
void tandem_add_record_key(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name);
void tandem_add_stamp_key(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name);

/* Or that of something else which goes with the name. */
void tandem_add_key_as(const tandem_engine *engine, tandem_batch *batch, tandem_kind kind,
                       tandem_bytes name);

/* Or that of the lease on refreshing the name's record, which starts with `head`. */
void tandem_add_refresh_key(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name,
                            tandem_bytes head);

/* Call before adding each key to be read; tandem_answer_at() gives what it holds. */
void tandem_add_to_mget(tandem_batch *batch);

/* Adds the argument that announces `name`, as being of `kind`, with encoded attributes. */
void tandem_add_message(const tandem_engine *engine, tandem_batch *batch, tandem_bytes attributes,
                        tandem_kind kind, tandem_bytes name);

/* Adds a command that publishes that. */
void tandem_announce(const tandem_engine *engine, tandem_batch *batch, tandem_bytes attributes,
                     tandem_kind kind, tandem_bytes name);

/* Adds a command that makes a stamp live for at least `life_ms`, if it exists. */
void tandem_extend_stamp(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name,
                         uint64_t life_ms);

/* Adds the commands that obtain the stamps which have no token, to live for at least `life_ms`.
 * They must be the first of their batch. */
void tandem_obtain_stamps(const tandem_engine *engine, tandem_batch *batch,
                          const tandem_stamps *stamps, uint64_t life_ms);

/* Gives those stamps their tokens, and leaves any that Redis refused. False if a command failed. */
bool tandem_take_stamps(const tandem_engine *engine, const tandem_batch *batch,
                        tandem_stamps *stamps);

/* The reply for one of the keys that were asked for in one command or, on Cluster, in one each. */
typedef struct tandem_answer {
    const tandem_command *command; /* NULL if it failed */
    const redisReply *value;       /* NULL if it failed, or is not a string */
} tandem_answer;

tandem_answer tandem_answer_at(const tandem_batch *batch, size_t index);

/* The token of a stamp; none if it is missing or of another incarnation. */
tandem_token tandem_token_in(const tandem_engine *engine, tandem_answer answer);

/* Whether the reply came from that incarnation, or that does not matter. */
bool tandem_is_from(const tandem_engine *engine, const tandem_command *command,
                    const void *incarnation);

#endif
