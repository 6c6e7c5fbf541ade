/* The keys and commands of one Redis server, on a clock that the caller sets. It has only what
 * Tandem uses, and aborts on anything else: to add a command, add a row to the table. */
#ifndef TANDEM_TESTS_FAKE_REDIS_H
#define TANDEM_TESTS_FAKE_REDIS_H

#include "base/memory.h"
#include "redis/batch.h"

#define FAKE_MAX_WORDS 80
#define FAKE_ANY_SLOT (-1)

typedef struct fake_key {
    UT_hash_handle hh;
    tandem_builder value;
    uint64_t expires_ms;
    char name[];
} fake_key;

typedef struct fake_redis {
    fake_key *keys;
    uint64_t now_ms;
    bool full; /* at maxmemory, with noeviction */
    int slot;  /* that every key of the command being run must be in */
    uint64_t expirations;
    void (*publish)(struct fake_redis *redis, tandem_bytes message);
} fake_redis;

typedef struct fake_command {
    tandem_bytes words[FAKE_MAX_WORDS];
    size_t count;
} fake_command;

/* Takes one command off the front of `wire`, which it points into. */
void fake_parse(tandem_bytes *wire, fake_command *command);

/* Free the reply with freeReplyObject(). */
redisReply *fake_run(fake_redis *redis, const fake_command *command);

/* False if there was no such key. */
bool fake_delete(fake_redis *redis, tandem_bytes name);
void fake_flush(fake_redis *redis);
void fake_copy(fake_redis *to, const fake_redis *from);

/* Scripts run on Lua 5.1, as in Redis. Every server knows one once it has been loaded. */
void fake_load_script(const tandem_script *script);

/* Between fake_redis.c and lua.c. */

redisReply *fake_evalsha(fake_redis *redis, const fake_command *command);
long long fake_number(tandem_bytes word);
redisReply *fake_integer(long long number);
redisReply *fake_text(int type, tandem_bytes text);
redisReply *fake_nil(void);
redisReply *fake_array(size_t count);

#endif
