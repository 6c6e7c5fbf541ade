/* What Redis's commands mean to a cache. See monitor.h. A hash, list or set counts as one value. */
#include "lab/monitor.h"

#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_COMMAND = 24 };

/* What follows the command's name. */
typedef enum shape { KEY_AND_DATA, KEYS, PAIRS, KEY_VALUE_OPTIONS, KEY_TIME_VALUE, NOTHING } shape;

typedef struct family {
    const char *names; /* each between spaces */
    tandem_monitor_action action;
    shape shape;
    const char *time_unit; /* for KEY_TIME_VALUE: as SET would name it */
} family;

static const family families[] = {
    {" GET GETEX GETRANGE HGET HMGET HGETALL HKEYS HVALS HLEN HEXISTS LRANGE LINDEX LLEN SMEMBERS"
     " SISMEMBER SMISMEMBER SCARD ZRANGE ZREVRANGE ZRANGEBYSCORE ZREVRANGEBYSCORE ZSCORE ZMSCORE"
     " ZRANK ZREVRANK ZCARD ZCOUNT JSON.GET ",
     TANDEM_MONITOR_READ, KEY_AND_DATA, NULL},
    {" MGET ", TANDEM_MONITOR_READ, KEYS, NULL},
    {" SET SETNX GETSET ", TANDEM_MONITOR_STORE, KEY_VALUE_OPTIONS, NULL},
    {" SETEX ", TANDEM_MONITOR_STORE, KEY_TIME_VALUE, "EX"},
    {" PSETEX ", TANDEM_MONITOR_STORE, KEY_TIME_VALUE, "PX"},
    {" MSET MSETNX ", TANDEM_MONITOR_STORE, PAIRS, NULL},
    {" DEL UNLINK GETDEL RENAME RENAMENX ", TANDEM_MONITOR_DELETE, KEYS, NULL},
    {" EXPIRE ", TANDEM_MONITOR_EXPIRE, KEY_TIME_VALUE, "EX"},
    {" PEXPIRE ", TANDEM_MONITOR_EXPIRE, KEY_TIME_VALUE, "PX"},
    {" EXPIREAT ", TANDEM_MONITOR_EXPIRE, KEY_TIME_VALUE, "EXAT"},
    {" PEXPIREAT ", TANDEM_MONITOR_EXPIRE, KEY_TIME_VALUE, "PXAT"},
    {" APPEND SETRANGE INCR INCRBY INCRBYFLOAT DECR DECRBY HSET HMSET HSETNX HDEL HINCRBY"
     " HINCRBYFLOAT LPUSH RPUSH LPOP RPOP LSET LREM LTRIM LINSERT SADD SREM SPOP ZADD ZREM ZINCRBY"
     " ZPOPMIN ZPOPMAX ZREMRANGEBYRANK ZREMRANGEBYSCORE JSON.SET JSON.DEL ",
     TANDEM_MONITOR_CHANGE, KEY_AND_DATA, NULL},
    {" FLUSHALL FLUSHDB ", TANDEM_MONITOR_FLUSH, NOTHING, NULL},
};

static const family *family_of(tandem_bytes command) {
    char name[LONGEST_COMMAND + 3];
    if (command.size > LONGEST_COMMAND) return NULL;
    snprintf(name, sizeof name, " %s ", (const char *)command.data);
    for (size_t i = 0; i < TANDEM_COUNT(families); i++)
        if (strcasestr(families[i].names, name)) return &families[i];
    return NULL;
}

/* 0 unless `unit` is one of SET's. A time that has passed gives the shortest life. */
static uint64_t ttl_of(const char *unit, tandem_bytes amount, uint64_t now_ms) {
    bool is_seconds = !strcasecmp(unit, "EX") || !strcasecmp(unit, "EXAT");
    if (!is_seconds && strcasecmp(unit, "PX") != 0 && strcasecmp(unit, "PXAT") != 0) return 0;
    double ms =
        strtod(amount.data, NULL) * (is_seconds ? 1000 : 1) - (unit[2] ? (double)now_ms : 0);
    if (!(ms >= 1)) return 1;
    return ms < UINT32_MAX ? (uint64_t)ms : UINT32_MAX;
}

/* `words` start with the key. */
static void describe(tandem_monitor_step *step, const family *kind, const tandem_bytes *words,
                     size_t count, uint64_t now_ms) {
    if (kind->shape == KEY_AND_DATA) {
        for (size_t i = 1; i < count; i++) step->value_size += words[i].size;
    } else if (kind->shape == KEY_TIME_VALUE && count > 1) {
        step->ttl_ms = ttl_of(kind->time_unit, words[1], now_ms);
        step->value_size = words[count - 1].size;
    } else if (count > 1) {
        step->value_size = words[1].size;
        for (size_t i = 2; i + 1 < count && !step->ttl_ms; i++)
            step->ttl_ms = ttl_of(words[i].data, words[i + 1], now_ms);
    }
}

void tandem_monitor_walk(const tandem_monitor_line *line,
                         void (*take)(void *context, const tandem_monitor_step *step),
                         void *context) {
    const family *kind = family_of(line->words[0]);
    if (!kind) return;
    if (kind->shape == NOTHING) {
        take(context, &(tandem_monitor_step){.action = kind->action});
        return;
    }
    size_t each = kind->shape == KEYS ? 1 : kind->shape == PAIRS ? 2 : line->word_count - 1;
    for (size_t i = 1; each && i + each <= line->word_count; i += each) {
        tandem_monitor_step step = {.action = kind->action, .key = line->words[i]};
        describe(&step, kind, &line->words[i], each, line->time_ms);
        take(context, &step);
    }
}
