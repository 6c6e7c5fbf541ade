#include "simulation/fake_redis.h"

#include "base/clock.h"
#include "redis/slots.h"
#include "support/require.h"

/* ---- The protocol ---- */

static redisReply *reply_of(int type) {
    redisReply *reply = allocate(sizeof *reply);
    reply->type = type;
    return reply;
}

redisReply *fake_nil(void) { return reply_of(REDIS_REPLY_NIL); }

redisReply *fake_integer(long long number) {
    redisReply *reply = reply_of(REDIS_REPLY_INTEGER);
    reply->integer = number;
    return reply;
}

redisReply *fake_text(int type, tandem_bytes text) {
    redisReply *reply = reply_of(type);
    reply->str = memcpy(allocate(text.size + 1), text.data, text.size);
    reply->len = text.size;
    return reply;
}

redisReply *fake_array(size_t count) {
    redisReply *reply = reply_of(REDIS_REPLY_ARRAY);
    reply->element = (redisReply **)allocate((count + 1) * sizeof(redisReply *));
    reply->elements = count;
    return reply;
}

long long fake_number(tandem_bytes word) {
    char text[TANDEM_DECIMAL_SIZE + 1] = "", *end;
    REQUIRE(word.size && word.size < sizeof text);
    long long number = strtoll(memcpy(text, word.data, word.size), &end, 10);
    REQUIRE(!*end);
    return number;
}

static size_t take_length(tandem_bytes *wire) {
    char *end;
    size_t length = strtoul((const char *)wire->data + 1, &end, 10);
    *wire = tandem_bytes_after(*wire, (size_t)(end + 2 - (const char *)wire->data));
    return length;
}

void fake_parse(tandem_bytes *wire, fake_command *command) {
    command->count = take_length(wire);
    REQUIRE(command->count && command->count <= FAKE_MAX_WORDS);
    for (size_t i = 0; i < command->count; i++) {
        size_t size = take_length(wire);
        command->words[i] = (tandem_bytes){wire->data, size};
        *wire = tandem_bytes_after(*wire, size + 2);
    }
}

/* ---- Keys ---- */

static void drop(fake_redis *redis, fake_key *key) {
    HASH_DELETE(hh, redis->keys, key);
    tandem_builder_free(&key->value);
    free(key);
}

static fake_key *find(fake_redis *redis, tandem_bytes name) {
    REQUIRE(redis->slot == FAKE_ANY_SLOT || redis->slot == (int)tandem_slot_of(name));
    fake_key *key;
    HASH_FIND(hh, redis->keys, name.data, name.size, key);
    if (!key || redis->now_ms <= key->expires_ms) return key;
    drop(redis, key);
    redis->expirations++;
    return NULL;
}

bool fake_delete(fake_redis *redis, tandem_bytes name) {
    fake_key *key = find(redis, name);
    bool found = key != NULL;
    if (found) drop(redis, key);
    return found;
}

static fake_key *add(fake_redis *redis, tandem_bytes name, tandem_bytes value,
                     uint64_t expires_ms) {
    fake_key *key = allocate(sizeof *key + name.size);
    key->expires_ms = expires_ms;
    tandem_builder_add(&key->value, value);
    memcpy(key->name, name.data, name.size);
    HASH_ADD_KEYPTR(hh, redis->keys, key->name, name.size, key);
    return key;
}

void fake_flush(fake_redis *redis) {
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not know that the head has no `prev` */
    while (redis->keys) drop(redis, redis->keys);
}

void fake_copy(fake_redis *to, const fake_redis *from) {
    fake_flush(to);
    for (const fake_key *key = from->keys; key; key = key->hh.next)
        add(to, (tandem_bytes){key->name, key->hh.keylen}, tandem_builder_bytes(&key->value),
            key->expires_ms);
}

/* ---- Commands ---- */

static bool is_at(const fake_command *command, size_t index, const char *word) {
    return index < command->count && tandem_bytes_equal(command->words[index], tandem_str(word));
}

static redisReply *value_of(const fake_key *key) {
    return key ? fake_text(REDIS_REPLY_STRING, tandem_builder_bytes(&key->value)) : fake_nil();
}

static redisReply *get(fake_redis *redis, const fake_command *command) {
    return value_of(find(redis, command->words[1]));
}

static redisReply *mget(fake_redis *redis, const fake_command *command) {
    redisReply *reply = fake_array(command->count - 1);
    for (size_t i = 1; i < command->count; i++)
        reply->element[i - 1] = value_of(find(redis, command->words[i]));
    return reply;
}

static tandem_bytes bytes_in(const fake_key *key) {
    return key ? tandem_builder_bytes(&key->value) : tandem_str("");
}

static redisReply *getrange(fake_redis *redis, const fake_command *command) {
    tandem_bytes value = bytes_in(find(redis, command->words[1]));
    long long first = fake_number(command->words[2]), last = fake_number(command->words[3]);
    REQUIRE(0 <= first && (first <= last || last == -1));
    if (last != -1) value.size = tandem_min(value.size, (size_t)last + 1);
    return fake_text(REDIS_REPLY_STRING,
                     tandem_bytes_after(value, tandem_min(value.size, (size_t)first)));
}

static redisReply *length(fake_redis *redis, const fake_command *command) {
    return fake_integer((long long)bytes_in(find(redis, command->words[1])).size);
}

static redisReply *set(fake_redis *redis, const fake_command *command) {
    bool expires = is_at(command, 3, "PX"), only_new = is_at(command, 5, "NX");
    REQUIRE(command->count == (expires ? 5U + only_new : 3));
    REQUIRE(!expires || fake_number(command->words[4]) > 0);
    if (only_new && find(redis, command->words[1])) return fake_nil();
    fake_delete(redis, command->words[1]);
    add(redis, command->words[1], command->words[2],
        expires ? redis->now_ms + (uint64_t)fake_number(command->words[4]) : TANDEM_NEVER);
    return fake_text(REDIS_REPLY_STATUS, tandem_str("OK"));
}

/* Tandem never lets this or the next two create a key, which would not expire. */
static redisReply *append(fake_redis *redis, const fake_command *command) {
    fake_key *key = find(redis, command->words[1]);
    REQUIRE(key);
    tandem_builder_add(&key->value, command->words[2]);
    return fake_integer((long long)key->value.buffer.size);
}

static redisReply *setbit(fake_redis *redis, const fake_command *command) {
    fake_key *key = find(redis, command->words[1]);
    size_t bit = (size_t)fake_number(command->words[2]);
    REQUIRE(key && bit / 8 < key->value.buffer.size && is_at(command, 3, "1"));
    uint8_t *byte = (uint8_t *)key->value.buffer.data + bit / 8, mask = (uint8_t)(0x80 >> bit % 8);
    bool was_set = *byte & mask;
    *byte |= mask;
    return fake_integer(was_set);
}

static redisReply *setrange(fake_redis *redis, const fake_command *command) {
    fake_key *key = find(redis, command->words[1]);
    size_t offset = (size_t)fake_number(command->words[2]);
    tandem_bytes part = command->words[3];
    REQUIRE(key && offset + part.size <= key->value.buffer.size);
    memcpy(key->value.buffer.data + offset, part.data, part.size);
    return fake_integer((long long)key->value.buffer.size);
}

static redisReply *del(fake_redis *redis, const fake_command *command) {
    long long count = 0;
    for (size_t i = 1; i < command->count; i++) count += fake_delete(redis, command->words[i]);
    return fake_integer(count);
}

static redisReply *pttl(fake_redis *redis, const fake_command *command) {
    const fake_key *key = find(redis, command->words[1]);
    if (!key || key->expires_ms == TANDEM_NEVER) return fake_integer(key ? -1 : -2);
    return fake_integer((long long)(key->expires_ms - redis->now_ms));
}

static redisReply *pexpire(fake_redis *redis, const fake_command *command) {
    bool only_later = is_at(command, 3, "GT");
    REQUIRE(command->count == 3U + only_later);
    fake_key *key = find(redis, command->words[1]);
    uint64_t expires_ms = redis->now_ms + (uint64_t)fake_number(command->words[2]);
    if (!key || (only_later && expires_ms <= key->expires_ms)) return fake_integer(0);
    key->expires_ms = expires_ms;
    return fake_integer(1);
}

static redisReply *publish(fake_redis *redis, const fake_command *command) {
    REQUIRE(is_at(command, 0, redis->slot == FAKE_ANY_SLOT ? "PUBLISH" : "SPUBLISH"));
    redis->publish(redis, command->words[2]);
    return fake_integer(1);
}

static redisReply *decimal(uint64_t number) {
    char digits[TANDEM_DECIMAL_SIZE];
    return fake_text(REDIS_REPLY_STRING, tandem_decimal(number, digits));
}

static redisReply *tell_time(fake_redis *redis, const fake_command *command) {
    (void)command;
    redisReply *reply = fake_array(2);
    reply->element[0] = decimal(redis->now_ms / 1000);
    reply->element[1] = decimal(redis->now_ms % 1000 * 1000);
    return reply;
}

/* ---- Sorted sets: the value is an array of members ---- */

typedef struct member {
    long long score;
    char text[56];
} member;

static member *members_of(const fake_key *key, size_t *count) {
    *count = key ? key->value.buffer.size / sizeof(member) : 0;
    return key ? (member *)key->value.buffer.data : NULL;
}

static int compare_members(const void *left, const void *right) {
    const member *a = left, *b = right;
    return a->score == b->score ? strcmp(a->text, b->text) : a->score < b->score ? -1 : 1;
}

static bool remove_member(fake_key *key, tandem_bytes text) {
    size_t count;
    member *members = members_of(key, &count);
    for (size_t i = 0; i < count; i++) {
        if (!tandem_bytes_equal(tandem_str(members[i].text), text)) continue;
        members[i] = members[count - 1];
        key->value.buffer.size -= sizeof(member);
        return true;
    }
    return false;
}

static redisReply *zadd(fake_redis *redis, const fake_command *command) {
    member added = {.score = fake_number(command->words[2])};
    REQUIRE(command->words[3].size < sizeof added.text);
    memcpy(added.text, command->words[3].data, command->words[3].size);
    fake_key *key = find(redis, command->words[1]);
    if (!key) key = add(redis, command->words[1], tandem_str(""), TANDEM_NEVER);
    bool is_new = !remove_member(key, command->words[3]);
    tandem_builder_add(&key->value, (tandem_bytes){&added, sizeof added});
    return fake_integer(is_new);
}

static redisReply *zrem(fake_redis *redis, const fake_command *command) {
    fake_key *key = find(redis, command->words[1]);
    long long count = 0;
    for (size_t i = 2; i < command->count; i++) count += remove_member(key, command->words[i]);
    if (key && !key->value.buffer.size) drop(redis, key);
    return fake_integer(count);
}

static redisReply *zrange(fake_redis *redis, const fake_command *command) {
    REQUIRE(is_at(command, 2, "0") && is_at(command, 4, "WITHSCORES"));
    size_t count;
    member *members = members_of(find(redis, command->words[1]), &count);
    if (count) qsort(members, count, sizeof *members, compare_members);
    count = tandem_min(count, (size_t)fake_number(command->words[3]) + 1);
    redisReply *reply = fake_array(2 * count);
    for (size_t i = 0; i < count; i++) {
        reply->element[2 * i] = fake_text(REDIS_REPLY_STRING, tandem_str(members[i].text));
        reply->element[2 * i + 1] = decimal((uint64_t)members[i].score);
    }
    return reply;
}

/* ---- The table ---- */

static const struct {
    const char *verb;
    size_t least_words;
    bool needs_memory;
    redisReply *(*run)(fake_redis *redis, const fake_command *command);
} commands[] = {
    {"APPEND", 3, true, append},         {"DEL", 2, false, del},
    {"EVALSHA", 3, false, fake_evalsha}, {"GET", 2, false, get},
    {"GETRANGE", 4, false, getrange},    {"MGET", 2, false, mget},
    {"PEXPIRE", 3, false, pexpire},      {"PTTL", 2, false, pttl},
    {"PUBLISH", 3, false, publish},      {"SET", 3, true, set},
    {"SETBIT", 4, true, setbit},         {"SETRANGE", 4, true, setrange},
    {"SPUBLISH", 3, false, publish},     {"STRLEN", 2, false, length},
    {"TIME", 1, false, tell_time},       {"ZADD", 4, true, zadd},
    {"ZRANGE", 5, false, zrange},        {"ZREM", 3, false, zrem},
};

redisReply *fake_run(fake_redis *redis, const fake_command *command) {
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!is_at(command, 0, commands[i].verb)) continue;
        REQUIRE(command->count >= commands[i].least_words);
        return redis->full && commands[i].needs_memory
                   ? fake_text(REDIS_REPLY_ERROR, tandem_str("OOM command not allowed"))
                   : commands[i].run(redis, command);
    }
    give_up("the fake Redis has no %.*s", (int)command->words[0].size,
            (const char *)command->words[0].data);
}
