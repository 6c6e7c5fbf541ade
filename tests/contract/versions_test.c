/* A rolling deploy. The test plays a newer library that changes all that the page lets it: it
 * writes records of the format "TR2", and messages that this version has never seen. */
#include "deploy/deployment.h"
#include "page.h"

#define RECORD "shop:@k:user:1"
#define LEASE "TL0123456789abcdef0"

/* Whether a Redis key holds `text`. */
static bool holds(fixture *f, const char *key, const char *text) {
    redisReply *reply = server_command(f->redis, "GET %s", key);
    bool found = reply->str && memmem(reply->str, reply->len, text, strlen(text));
    freeReplyObject(reply);
    return found;
}

/* All but its magic is as this version would write it, so only that can keep it from being read. */
static void a_newer_record_is_a_miss_and_is_replaced(void **state) {
    fixture *f = *state;
    warm(open_cache(f), f->row);
    server_run(f->redis, "SETRANGE " RECORD " 0 TR2");
    f->row->version++;
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_get(cache, f->row, NULL), READ_MISS);
    assert_int_equal(row_read(cache, f->row, NULL), 2);
    flush(cache);
    assert_int_equal(version_in_redis(f, f->row), 2);
}

/* The peer knows a message by the name in it, and a record by its key and its stamps. */
static void each_invalidation_deletes_and_announces_what_the_page_says(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *lists = open_view(f, cache, tandem_str("lists"));
    const struct {
        const char *heading;
        tandem_target target;
    } cases[] = {
        {"A key", {.kind = TANDEM_TARGET_KEY, .name = tandem_str("user:1")}},
        {"A key in a namespace", {.name = tandem_str("page:1"), .within = lists}},
        {"A tag", {.kind = TANDEM_TARGET_TAG, .name = tandem_str("team:8")}},
        {"A namespace", {.kind = TANDEM_TARGET_NAMESPACE, .name = tandem_str("lists")}},
        {"Everything, on one primary", {.kind = TANDEM_TARGET_ALL}},
    };
    redisContext *peer = redisConnectUnix(f->redis->socket_path);
    REQUIRE(peer && redisSetTimeout(peer, (struct timeval){PATIENCE_MS / 1000, 0}) == REDIS_OK);
    freeReplyObject(redisCommand(peer, "SUBSCRIBE " CHANNEL));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *block = page_block(cases[i].heading);
        char keys[2][64], line[100];
        size_t count = 0;
        for (const char *at = block; count < COUNT_OF(keys) && (at = strstr(at, "DEL ")); count++) {
            at += strlen("DEL ");
            FORMAT(keys[count], "%.*s", (int)strcspn(at, "\n"), at);
            server_run(f->redis, "SET %s TR2-of-the-peer PX %d", keys[count], NEVER_MS);
        }
        tandem_target target = cases[i].target;
        assert_ok(tandem_invalidate_many(cache, &target, 1, NULL));
        while (count) assert_false(holds(f, keys[--count], "of-the-peer"));
        redisReply *heard;
        assert_int_equal(redisGetReply(peer, (void **)&heard), REDIS_OK);
        char *name; /* it follows the sender */
        assert_memory_equal(heard->element[2]->str, "1+s", 3);
        size_t size = strtoul(heard->element[2]->str + 3, &name, 10);
        assert_non_null(strstr(block, FORMAT(line, CHANNEL " 1%s\n", name + 1 + size)));
        freeReplyObject(heard);
    }
    redisFree(peer);
}

static void a_peers_lease_is_waited_for_and_dies_with_an_invalidation(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    server_run(f->redis, "SET " RECORD " " LEASE " PX %d", PATIENCE_MS);
    test_call *read = start_read(f, cache, f->row, NULL);
    assert_eventually(STAT(cache, lease_waits));
    assert_int_equal(f->row->loads, 0);
    assert_ok(row_update(cache, f->row));
    assert_false(holds(f, RECORD, "0123456789abcdef"));
    assert_int_equal(result_of(read), 2);
}

static void a_slow_load_does_not_overwrite_what_a_peer_has_set(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_call *load = start_stalled_load(f, cache, f->row);
    f->row->version++;
    server_run(f->redis, "SET " RECORD " TR2-of-the-peer PX %d", NEVER_MS);
    server_run(f->redis, "PUBLISH " CHANNEL " 2:invalidate:user:1");
    await_announcements(cache, 1);
    assert_int_equal(finish_load(load), 1);
    flush(cache);
    assert_true(holds(f, RECORD, "of-the-peer"));
    assert_int_equal(row_read(cache, f->row, NULL), 2);
}

static void a_message_takes_what_it_names_or_else_everything(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    test_row *other = database_insert(f->db, "user:2", BY_KEY);
    size_t count;
    const page_row *rows = page_table("Message vectors", &count);
    for (size_t i = 0; i < count; i++) {
        const char *message = *rows[i].cells[0], *name = *rows[i].cells[1];
        warm(cache, f->row);
        warm(cache, other);
        server_run(f->redis, "PUBLISH " CHANNEL " %s", message);
        await_announcements(cache, i + 1);
        assert_int_equal(l1_answers(cache, f->row), name && strcmp(name, "k:user:1") != 0);
        assert_int_equal(l1_answers(cache, other), name != NULL);
    }
}

TEST_MAIN(TEST(a_newer_record_is_a_miss_and_is_replaced),
          TEST(each_invalidation_deletes_and_announces_what_the_page_says),
          TEST(a_peers_lease_is_waited_for_and_dies_with_an_invalidation),
          TEST(a_slow_load_does_not_overwrite_what_a_peer_has_set),
          TEST(a_message_takes_what_it_names_or_else_everything))
