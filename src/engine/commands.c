#include "engine/commands.h"

#include "wire/message.h"
#include "wire/scripts.h"

void tandem_add_record_key(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name) {
    tandem_batch_key(batch, (tandem_bytes[]){tandem_builder_bytes(&engine->prefix), name}, 2);
}

void tandem_add_key_as(const tandem_engine *engine, tandem_batch *batch, tandem_kind kind,
                       tandem_bytes name) {
    tandem_bytes parts[] = {tandem_builder_bytes(&engine->prefix),
                            {&(char){(char)kind}, 1},
                            tandem_bytes_after(name, 1)};
    tandem_batch_key(batch, parts, TANDEM_COUNT(parts));
}

void tandem_add_stamp_key(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name) {
    tandem_kind kind = tandem_name_kind(name);
    tandem_add_key_as(engine, batch, kind == TANDEM_KIND_KEY ? TANDEM_KIND_KEY_STAMP : kind, name);
}

/* It is named after the record, so it need not be freed once that is gone. */
void tandem_add_refresh_key(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name,
                            tandem_bytes head) {
    char digits[TANDEM_DECIMAL_SIZE];
    tandem_bytes parts[] = {tandem_builder_bytes(&engine->prefix),
                            {&(char){TANDEM_KIND_REFRESH}, 1},
                            tandem_decimal(tandem_record_checksum(head), digits),
                            tandem_bytes_after(name, 1)};
    tandem_batch_key(batch, parts, TANDEM_COUNT(parts));
}

/* MGET even for one key: GET would fail on a key of another type. */
void tandem_add_to_mget(tandem_batch *batch) {
    if (batch->sharded || !batch->count) tandem_batch_command(batch, "MGET");
}

void tandem_add_message(const tandem_engine *engine, tandem_batch *batch, tandem_bytes attributes,
                        tandem_kind kind, tandem_bytes name) {
    tandem_bytes parts[] = {{&(char){TANDEM_MESSAGE_VERSION}, 1},
                            tandem_str(engine->signature),
                            attributes,
                            {&(char){(char)kind}, 1},
                            tandem_bytes_after(name, 1)};
    tandem_batch_joined(batch, parts, TANDEM_COUNT(parts));
}

void tandem_announce(const tandem_engine *engine, tandem_batch *batch, tandem_bytes attributes,
                     tandem_kind kind, tandem_bytes name) {
    tandem_batch_command(batch, batch->sharded ? "SPUBLISH" : "PUBLISH");
    tandem_batch_key(batch, (tandem_bytes[]){tandem_builder_bytes(&engine->channel)}, 1);
    tandem_add_message(engine, batch, attributes, kind, name);
}

void tandem_extend_stamp(const tandem_engine *engine, tandem_batch *batch, tandem_bytes name,
                         uint64_t life_ms) {
    tandem_batch_command(batch, "PEXPIRE");
    tandem_add_stamp_key(engine, batch, name);
    tandem_batch_number(batch, life_ms);
    tandem_batch_argument(batch, tandem_str("GT"));
}

void tandem_obtain_stamps(const tandem_engine *engine, tandem_batch *batch,
                          const tandem_stamps *stamps, uint64_t life_ms) {
    size_t wanted = 0;
    for (size_t i = 0; i < stamps->count; i++)
        wanted += !tandem_token_is_set(&stamps->items[i].token);
    size_t per_command = batch->sharded ? 1 : wanted, added = 0;
    for (size_t i = 0; i < stamps->count; i++) {
        if (tandem_token_is_set(&stamps->items[i].token)) continue;
        if (!added) tandem_batch_script(batch, &tandem_script_stamps, per_command);
        tandem_add_stamp_key(engine, batch, tandem_stamps_name(stamps, i));
        if (++added < per_command) continue;
        tandem_batch_number(batch, life_ms);
        tandem_batch_number(batch, engine->settings.keep_across_failover);
        tandem_batch_nonce(batch);
        added = 0;
    }
}

bool tandem_take_stamps(const tandem_engine *engine, const tandem_batch *batch,
                        tandem_stamps *stamps) {
    bool answered = true;
    for (size_t i = 0, taken = 0; i < stamps->count; i++) {
        if (tandem_token_is_set(&stamps->items[i].token)) continue;
        tandem_answer answer = tandem_answer_at(batch, taken++);
        stamps->items[i].token = tandem_token_in(engine, answer);
        answered &= answer.command != NULL;
    }
    return answered;
}

tandem_answer tandem_answer_at(const tandem_batch *batch, size_t index) {
    size_t command = batch->sharded ? index : 0, element = batch->sharded ? 0 : index;
    const redisReply *array = tandem_batch_reply(batch, command, REDIS_REPLY_ARRAY);
    if (!array || element >= array->elements) return (tandem_answer){NULL, NULL};
    return (tandem_answer){&batch->commands[command],
                           tandem_reply_element(array, element, REDIS_REPLY_STRING)};
}

tandem_token tandem_token_in(const tandem_engine *engine, tandem_answer answer) {
    tandem_token token = {{0}};
    if (answer.command && answer.value &&
        answer.value->len == TANDEM_INCARNATION_SIZE + sizeof token &&
        tandem_is_from(engine, answer.command, answer.value->str))
        memcpy(&token, answer.value->str + TANDEM_INCARNATION_SIZE, sizeof token);
    return token;
}

bool tandem_is_from(const tandem_engine *engine, const tandem_command *command,
                    const void *incarnation) {
    return engine->settings.keep_across_failover ||
           tandem_incarnation_equal(&command->incarnation, incarnation);
}
