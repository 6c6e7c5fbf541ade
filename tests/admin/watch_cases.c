/* Watching the channel, and the roster. */
#include "cases.h"

#include <unistd.h>

static const tandem_notice *next(tandem_notice_kind kind) {
    const tandem_notice *notice;
    assert_ok(tandem_admin_watch(admin, PATIENCE_MS, &notice));
    assert_int_equal(notice->kind, kind);
    return notice;
}

static const tandem_notice *hear(tandem_target_kind kind, const char *text, size_t depth) {
    const tandem_notice *notice = next(TANDEM_NOTICE_INVALIDATED);
    assert_int_equal(notice->name.kind, kind);
    assert_true(is_text(notice->name.text, text));
    assert_int_equal(notice->name.depth, depth);
    return notice;
}

static void start_watching(fixture *f, const char *url) {
    open_admin(f, url);
    next(TANDEM_NOTICE_SUBSCRIBED);
}

void watch_gives_each_invalidation_once_with_its_sender(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *outer = open_view(f, cache, tandem_str("/1/a"));
    tandem_cache *inner = open_view(f, outer, tandem_str(""));
    start_watching(f, NULL);
    put_text(inner, "a:b", "value", OPTIONS(.position = tandem_str("0/16")));
    assert_ok(tandem_invalidate_tag(inner, tandem_str("tag")));
    assert_ok(tandem_clear(inner));
    const tandem_notice *notice = hear(TANDEM_TARGET_KEY, "a:b", 2);
    assert_true(is_text(notice->name.within[0], "/1/a") && is_text(notice->name.within[1], ""));
    assert_true(names_process(notice->sender, getpid()) && is_text(notice->position, "0/16"));
    hear(TANDEM_TARGET_TAG, "tag", 0);
    hear(TANDEM_TARGET_NAMESPACE, "", 1);

    static const char *const messages[] = {"1w:awaited", "1r", "2?"};
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        server_run(primary_of(f, CHANNEL), "%s " CHANNEL " %s",
                   topology && topology->kind == TOPOLOGY_CLUSTER ? "SPUBLISH" : "PUBLISH",
                   messages[i]);
    assert_int_equal(hear(TANDEM_TARGET_ALL, "", 0)->sender.size, 0);
    assert_true(is_text(next(TANDEM_NOTICE_UNREADABLE)->detail, "2?"));
    assert_status(tandem_admin_watch(admin, 0, &notice), TANDEM_MISS);
}

static void invalidate_in_child(fixture *f) {
    assert_ok(tandem_admin_connect(admin));
    assert_ok(tandem_invalidate(tandem_admin_cache(admin), tandem_str(f->row->key)));
}

void a_forked_child_signs_as_itself(void **state) {
    fixture *f = *state;
    start_watching(f, NULL);
    pid_t child = start_child(f, invalidate_in_child);
    assert_true(names_process(hear(TANDEM_TARGET_KEY, f->row->key, 0)->sender, child));
    assert_int_equal(status_of_child(f, child), 0);
}

void watch_says_when_it_may_have_missed_some(void **state) {
    fixture *f = *state;
    f->proxy = proxy_create(f->redis->port);
    f->config.redis_timeout_ms = 2000;
    start_watching(f, proxy_url(f->proxy));
    proxy_cut(f->proxy, PROXY_SUBSCRIBERS);
    next(TANDEM_NOTICE_LOST);
    next(TANDEM_NOTICE_SUBSCRIBED);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_BLACK_HOLE);
    assert_true(is_text(next(TANDEM_NOTICE_LOST)->detail, "a heartbeat had no answer"));
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_PASS);
    next(TANDEM_NOTICE_SUBSCRIBED);
    server_run(f->redis, "PUBLISH " CHANNEL " 1k:key");
    hear(TANDEM_TARGET_KEY, "key", 0);
}

/* The old primary stays up, and its subscription with it. */
void watch_follows_a_failover(void **state) {
    fixture *f = *state;
    start_watching(f, NULL);
    topology_isolate(topology, primary_of(f, CHANNEL));
    topology_fail_over(topology, slot_of(CHANNEL));
    next(TANDEM_NOTICE_LOST);
    next(TANDEM_NOTICE_SUBSCRIBED);
    assert_ok(tandem_invalidate(tandem_admin_cache(admin), tandem_str("key")));
    hear(TANDEM_TARGET_KEY, "key", 0);
}

/* ---- The roster ---- */

static tandem_roster *roster;

/* Sets `roster`, and counts those in it that have that health. */
static size_t count(tandem_health health) {
    tandem_roster_free(roster);
    assert_ok(tandem_admin_roster(admin, &roster));
    size_t found = 0;
    for (size_t i = 0; i < roster->count; i++) found += roster->instances[i]->health == health;
    return found;
}

void the_roster_has_each_open_instance(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = 1000;
    tandem_cache *idle = open_cache(f), *busy = open_cache(f);
    assert_int_equal(row_read(busy, f->row, NULL), 1);
    open_admin(f, NULL);
    assert_eventually(count(TANDEM_HEALTH_GOOD) == 2);
    assert_ok(close_cache(f, idle));
    assert_eventually(count(TANDEM_HEALTH_GOOD) == 1 && roster->count == 1 &&
                      tandem_instance_reading(roster->instances[0], "loads").value == 1);
    const tandem_instance *instance = roster->instances[0];
    assert_true(names_process(tandem_str(instance->process), getpid()));
    assert_string_equal(instance->version, TANDEM_VERSION);
#define HAS(stat, help) assert_string_equal(tandem_instance_reading(instance, #stat).name, #stat);
    TANDEM_STATS(HAS, HAS)
    assert_null(tandem_admin_doubt(admin));
}

static void exit_once_listed(fixture *f) {
    open_cache(f);
    assert_eventually(server_run(f->redis, "EXISTS shop:@i"));
    exit(0); /* NOLINT(concurrency-mt-unsafe): that is the point */
}

void a_process_that_exits_leaves_the_roster(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    (void)fflush(NULL);
    assert_int_equal(status_of_child(f, start_child(f, exit_once_listed)), 0);
    assert_eventually(!server_run(f->redis, "EXISTS shop:@i"));
}

/* Redis is also full, and the roster's key holds something else. */
void the_roster_shows_an_instance_that_cannot_subscribe(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = 1000;
    open_cache(f);
    open_admin(f, NULL);
    assert_eventually(count(TANDEM_HEALTH_GOOD) == 1);
    server_run(f->redis, "SET shop:@i junk");
    server_run(f->redis, "CONFIG SET maxmemory 1");
    server_run(f->redis, "ACL SETUSER default -subscribe");
    server_run(f->redis, "CLIENT KILL TYPE pubsub");
    assert_eventually(server_run(f->redis, "PTTL shop:@i") > 0 &&
                      count(TANDEM_HEALTH_UNSUBSCRIBED) == 1 && *roster->instances[0]->complaint);
    assert_non_null(strstr(roster->instances[0]->complaint, "SUBSCRIBE"));
}

static void plant(const fixture *f, const char *id, int age_ms, const char *report) {
    server_run(f->redis, "ZADD shop:@i %lld %s", (long long)time(NULL) * 1000 - age_ms, id);
    if (report) server_run(f->redis, "SET shop:@i:%s %s", id, report);
}

void the_roster_shows_the_silent_and_the_newer_and_forgets_the_old(void **state) {
    fixture *f = *state;
    plant(f, "silent", 10000, "TI1\nprocess:a:1\nnovelty:x\n+wonders:5,2\n\n=subscribed:1");
    plant(f, "newer", 0, "TI2\nprocess:b:1\n");
    plant(f, "old", 61000, NULL);
    open_admin(f, NULL);
    assert_true(count(TANDEM_HEALTH_UNKNOWN) == 1 && count(TANDEM_HEALTH_SILENT) == 1);
    assert_int_equal(roster->count, 2);
    tandem_reading wonders = tandem_instance_reading(roster->instances[1], "wonders");
    assert_true(wonders.is_counter && wonders.value == 5 && wonders.recent == 2);

    f->config.max_staleness_ms = SHORT_MS;
    open_cache(f);
    assert_eventually(count(TANDEM_HEALTH_GOOD) == 1);
    assert_int_equal(server_run(f->redis, "ZREM shop:@i old"), 0);
}

void a_mistyped_name_or_database_is_doubted(void **state) {
    fixture *f = *state;
    f->config.name = "my shop";
    open_cache(f);
    f->config.name = "shpo";
    open_admin(f, NULL);
    assert_string_equal(
        tandem_admin_doubt(admin),
        "no instance of the cache 'shpo' is running on this Redis; these are: my shop");
    f->config.name = "my shop";
    use_url(f, "%s/3", f->redis->url);
    open_admin(f, NULL);
    assert_non_null(strstr(tandem_admin_doubt(admin), "these are: my shop in database 0"));
}
