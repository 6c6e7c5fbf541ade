#include "get.h"

#include <hiredis/hiredis.h>
#include <stdio.h>

#define KEY_PREFIX "bench-get:"

struct bench_getter {
    redisContext *redis;
    const bench_name *order;
    size_t next;
    char copy[BENCH_VALUE_SIZE];
};

static redisContext *connect_to(const char *url) {
    char host[256], port[6], extra;
    if (sscanf(url, "redis://%255[^:@/]:%5[0-9]%c", host, port, &extra) != 2)
        bench_fail("--url must have the form redis://HOST:PORT");
    redisContext *redis = redisConnect(host, (int)strtol(port, NULL, 10));
    if (!redis || redis->err)
        bench_fail("cannot connect to %s: %s", url, redis ? redis->errstr : "out of memory");
    return redis;
}

static redisReply *take_reply(redisContext *redis, int type) {
    void *taken = NULL;
    if (redisGetReply(redis, &taken) != REDIS_OK) bench_fail("lost Redis: %s", redis->errstr);
    redisReply *reply = taken;
    if (reply->type != type) bench_fail("Redis answered %s", reply->str ? reply->str : "nothing");
    return reply;
}

bench_getter *bench_getter_create(const char *url, const bench_name *order) {
    bench_getter *self = bench_allocate(1, sizeof *self);
    *self = (bench_getter){.redis = connect_to(url), .order = order};
    tandem_bytes value = bench_value(BENCH_VALUE_SIZE);
    /* The keys expire, as Tandem's do, so a run leaves nothing behind for long. */
    for (size_t id = 0; id < BENCH_KEYS; id++) {
        redisAppendCommand(self->redis, "SET " KEY_PREFIX "%s %b EX 600", bench_key_of(id).text,
                           value.data, value.size);
        for (size_t i = 0; id % 100 == 99 && i < 100; i++)
            freeReplyObject(take_reply(self->redis, REDIS_REPLY_STATUS));
    }
    return self;
}

void bench_getter_destroy(bench_getter *getter) {
    redisFree(getter->redis);
    free(getter);
}

static void get(void *context, size_t first, size_t count) {
    (void)first;
    bench_getter *self = context;
    for (size_t i = 0; i < count; i++) {
        char key[sizeof KEY_PREFIX + sizeof(bench_name)];
        stpcpy(stpcpy(key, KEY_PREFIX), self->order[self->next++ % BENCH_KEYS].text);
        redisAppendCommandArgv(self->redis, 2, (const char *[]){"GET", key}, NULL);
        redisReply *reply = take_reply(self->redis, REDIS_REPLY_STRING);
        if (reply->len != sizeof self->copy) bench_fail("GET gave a value of the wrong size");
        memcpy(self->copy, reply->str, reply->len);
        freeReplyObject(reply);
    }
}

static void warm_up(void *context, size_t first, size_t count) {
    if (count == 1) get(context, first, BENCH_WARM_UP_CALLS);
}

bench_side bench_getter_side(bench_getter *getter) {
    return (bench_side){.context = getter, .run = get, .prepare = warm_up};
}
