#include "cases.h"

#include <stdio.h>

/* A line for each diagnosis: "VERDICT CHECK@SERVER: FINDING". */
static char notes[16 * KIB];

static void note(void *context, const tandem_diagnosis *diagnosis) {
    (void)context;
    static const char *const verdicts[] = {"fine", "unchecked", "advice", "broken"};
    size_t used = strlen(notes);
    format_into(notes + used, sizeof notes - used, "%s %s@%s: %s\n", verdicts[diagnosis->verdict],
                diagnosis->check, diagnosis->server, diagnosis->finding);
    assert_true(diagnosis->verdict < TANDEM_VERDICT_ADVICE || *diagnosis->remedy);
}

static void examine(fixture *f, const char *url, tandem_doctor_verdict expected) {
    *notes = '\0';
    open_admin(f, url);
    if (tandem_admin_doctor(admin, note, NULL) != expected) fail_msg("it said:\n%s", notes);
    assert_null(strstr(notes, SECRET));
}

static size_t count_of(const char *text) {
    size_t count = 0;
    for (const char *at = notes; (at = strstr(at, text)); at++) count++;
    return count;
}

#define assert_said(text)                                                                          \
    do {                                                                                           \
        if (!count_of(text)) fail_msg("it did not say '%s', but:\n%s", text, notes);               \
    } while (0)

void the_doctor_finds_nothing_broken_and_harms_nothing(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    examine(f, NULL, TANDEM_VERDICT_ADVICE);
    size_t primaries = topology ? topology->server_count / 2 : 1;
    assert_int_equal(count_of("fine round trip"), primaries);
    assert_int_equal(count_of("advice eviction"), primaries);
    assert_true(l1_answers(cache, f->row) && redis_answers(cache, f->row));
    assert_int_equal(server_run(primary_of(f, CHANNEL), "KEYS *doctor*"), 0);
}

void the_doctor_advises_on_settings(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = 1000;
    open_cache(f);
    server_run(f->redis, "CONFIG SET maxmemory 100mb maxmemory-policy allkeys-lru");
    assert_eventually(server_run(f->redis, "EXISTS shop:@i"));
    examine(f, NULL, TANDEM_VERDICT_FINE);

    static const char *const limits[] = {"pubsub 0 0 0", "pubsub 32mb 64kb 60"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        server_run(f->redis, "CONFIG SET client-output-buffer-limit %s", limits[i]);
        examine(f, NULL, TANDEM_VERDICT_ADVICE);
        assert_said("advice buffers");
    }
    server_run(f->redis, "ACL SETUSER default -config");
    examine(f, NULL, TANDEM_VERDICT_UNCHECKED);
    assert_said("unchecked buffers");
}

void the_doctor_names_missing_rights(void **state) {
    fixture *f = *state;
    static const char *const cases[][2] = {{"-publish -setrange", "SETRANGE, PUBLISH"},
                                           {"resetchannels", "&shop:@bus:0"},
                                           {"resetkeys", "~shop:@*"},
                                           {"-info", "+info"},
                                           {"off", "password is wrong"}};
    use_url(f, "redis://app:" SECRET "@127.0.0.1:%d", f->redis->port);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char command[100];
        server_run(f->redis, FORMAT(command, "ACL SETUSER app reset on >" SECRET " ~* &* +@all %s",
                                    cases[i][0]));
        examine(f, NULL, TANDEM_VERDICT_BROKEN);
        assert_said(cases[i][1]);
    }
}

void the_doctor_notices_a_full_or_deaf_redis(void **state) {
    fixture *f = *state;
    server_run(f->redis, "CONFIG SET maxmemory 1");
    examine(f, NULL, TANDEM_VERDICT_BROKEN);
    assert_said("broken round trip");
    server_run(f->redis, "CONFIG SET maxmemory 0 min-replicas-to-write 1");
    examine(f, NULL, TANDEM_VERDICT_BROKEN);
    assert_said("NOREPLICAS");
    server_run(f->redis, "CONFIG SET min-replicas-to-write 0");

    f->proxy = proxy_create(f->redis->port);
    proxy_set(f->proxy, PROXY_SUBSCRIBERS, PROXY_BLACK_HOLE);
    f->config.redis_timeout_ms = SHORT_MS;
    examine(f, proxy_url(f->proxy), TANDEM_VERDICT_BROKEN);
}

void the_doctor_names_a_primary_that_is_down(void **state) {
    fixture *f = *state;
    test_server *down = another_primary(slot_of(CHANNEL));
    use_url(f, "%s", primary_of(f, CHANNEL)->url);
    server_kill(down);
    examine(f, NULL, TANDEM_VERDICT_BROKEN);
    char text[64];
    assert_said(FORMAT(text, "broken connection@127.0.0.1:%d", down->port));
    assert_int_equal(count_of("fine version"), SHARD_COUNT - 1);
}
