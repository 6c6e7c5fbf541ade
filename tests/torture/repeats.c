#include "torture/repeats.h"

#include "support/wait.h"

#define REPEATS_KEY CACHE_NAME ":@later"

enum { LOOK_EVERY_MS = 25 };

void repeat_watch_free(repeat_watch *watch) {
    if (watch->members) freeReplyObject(watch->members);
    *watch = (repeat_watch){0};
}

static bool has_gone(const test_server *server, const redisReply *member) {
    redisReply *score =
        server_command(server, "ZSCORE " REPEATS_KEY " %b", member->str, member->len);
    bool is_nil = score->type == REDIS_REPLY_NIL;
    freeReplyObject(score);
    return is_nil;
}

static void look(rig *run, repeat_watch *watch, const test_server *server) {
    if (!watch->members) {
        watch->wait = history_begin(run->past, (event){.kind = EVENT_FLUSH});
        watch->members = server_command(server, "ZRANGE " REPEATS_KEY " 0 -1");
    }
    const redisReply *members = watch->members;
    while (watch->gone < members->elements && has_gone(server, members->element[watch->gone]))
        watch->gone++;
    if (watch->gone == members->elements) {
        history_end(watch->wait,
                    members->type == REDIS_REPLY_ARRAY ? TANDEM_OK : TANDEM_UNAVAILABLE);
        repeat_watch_free(watch);
    } else if (watch->watched_ms > PATIENCE_MS) {
        rig_give_up(run, "Repeats broken: one is due in Redis, but no worker makes it");
    }
}

void watch_repeats(rig *run, repeat_watch *watch, int64_t duration_ms) {
    int64_t until_ms = now_ms() + duration_ms;
    const test_server *server = rig_primary(run, rig_slot_of(run, REPEATS_KEY));
    for (; now_ms() + LOOK_EVERY_MS < until_ms; sleep_ms(LOOK_EVERY_MS)) look(run, watch, server);
    sleep_past(until_ms);
    if (watch->members) watch->watched_ms += duration_ms;
}
