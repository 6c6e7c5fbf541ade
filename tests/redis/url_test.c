#include "redis/url.h"
#include "rig.h"

#include <stdio.h>

static const char *or_dash(const char *text) { return text ? text : "-"; }

static void assert_means(const char *text, const char *expected) {
    tandem_url url;
    if (tandem_url_parse(text, &url) != TANDEM_OK) fail_msg("%s: %s", text, tandem_last_error());
    char meaning[512] = "";
    FILE *out = fmemopen(meaning, sizeof meaning, "w");
    for (size_t i = 0; i < url.address_count; i++)
        fprintf(out, "%s %u ", url.addresses[i].host, url.addresses[i].port);
    fprintf(out, "db=%u%s", url.database, url.tls ? " tls" : "");
    if (url.service) fprintf(out, " service=%s", url.service);
    const tandem_credentials *logins[] = {&url.login, &url.sentinel_login};
    for (size_t i = 0; i < COUNT_OF(logins); i++)
        if (logins[i]->user || logins[i]->password)
            fprintf(out, " %s=%s,%s", i ? "sentinel" : "login", or_dash(logins[i]->user),
                    or_dash(logins[i]->password));
    fclose(out);
    tandem_url_free(&url);
    assert_string_equal(meaning, expected);
}

static void assert_rejected(const char *text, const char *reason) {
    tandem_url url;
    tandem_status status = tandem_url_parse(text, &url);
    tandem_url_free(&url);
    if (status != TANDEM_INVALID) fail_msg("%s was not rejected", text);
    assert_mentions(tandem_last_error(), reason);
    assert_null(strstr(tandem_last_error(), "hunter"));
}

static void each_form_is_understood(void **state) {
    (void)state;
    assert_means("redis://host", "host 6379 db=0");
    assert_means("REDIS://host:/", "host 6379 db=0");
    assert_means("rediss://10.0.0.1:65535/15", "10.0.0.1 65535 db=15 tls");
    assert_means("redis://[::1]:7000?db=2", "::1 7000 db=2");
    assert_means("redis://redis_1.internal", "redis_1.internal 6379 db=0");
    assert_means("unix:///run/redis.sock", "/run/redis.sock 0 db=0");
    assert_means("unix://me:pw@/run/a%20b.sock?db=3", "/run/a b.sock 0 db=3 login=me,pw");
    assert_means("redis+sentinel://a/shop", "a 26379 db=0 service=shop");
    assert_means("rediss+sentinel://me:p,w@a:1,[::1]:2,c/my%2Fshop/4",
                 "a 1 ::1 2 c 26379 db=4 tls service=my/shop login=me,p,w");
    assert_means("redis+sentinel://a,b/shop?sentinel_user=me&sentinel_password=a%26b=+,",
                 "a 26379 b 26379 db=0 service=shop sentinel=me,a&b=+,");
}

static void a_login_is_decoded_once(void **state) {
    (void)state;
    assert_means("redis://:%40%3A%2F%23%3F%25+@h", "h 6379 db=0 login=-,@:/#?%+");
    assert_means("redis://a%3Ab:c:d%2540@h", "h 6379 db=0 login=a:b,c:d%40");
    assert_means("redis://me:@h", "h 6379 db=0 login=me,-");
    assert_means("redis://:@h", "h 6379 db=0");
}

static void a_bad_url_is_explained_and_never_quoted(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "must start with"},
        {":hunter2@host:6379", "must start with"},
        {"http://:hunter2@host", "must start with"},
        {"redis://", "needs a host"},
        {"redis://:hunter2@:6379", "needs a host"},
        {"redis://hunter2@host", "PASSWORD@"},
        {"redis://:hunter2@x@host", "percent-encode"},
        {"redis://:hunter2/x@host", "percent-encode"},
        {"redis://:hunter2#x@host", "percent-encode"},
        {"redis://:hunter2%@host", "percent-encode"},
        {"redis://:hunter 2@host", "percent-encode"},
        {"redis://me:12/hunter2@host", "not a number"},
        {"redis://me:12?hunter2@host", "unknown parameter"},
        {"redis://:hunter2%00@host", "%00"},
        {"redis://::1", "malformed"},
        {"redis://host:0", "port"},
        {"redis://host:65536", "port"},
        {"redis://host:18446744073709557995", "port"},
        {"redis://host/-1", "not a number"},
        {"redis://host/2147483648", "not a number"},
        {"redis://host?db=", "not a number"},
        {"redis://host/0/1", "goes on"},
        {"redis://host?password=hunter2", "unknown parameter"},
        {"redis://host?sentinel_password=hunter2", "unknown parameter"},
        {"redis://a,b", "one host"},
        {"redis://a:7000,b:7001", "one host"},
        {"unix://", "absolute path"},
        {"unix://run/redis.sock", "absolute path"},
        {"unix:///run/", "absolute path"},
        {"redis+sentinel://a,b", "service's name"},
        {"redis+sentinel://a,,b/shop", "needs a host"},
        {"redis+sentinel://a,/shop", "needs a host"},
        {"redis+sentinel://a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q/shop", "more than 16"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_rejected(cases[i][0], cases[i][1]);
}

static void lengths_are_checked_at_their_limits(void **state) {
    (void)state;
    static char text[70000];
    char expected[300];
    assert_means(FORMAT(text, "redis://h%0254d", 0), FORMAT(expected, "h%0254d 6379 db=0", 0));
    assert_rejected(FORMAT(text, "redis://h%0255d", 0), "255 bytes");
    assert_means(FORMAT(text, "unix:///%0106d", 0), FORMAT(expected, "/%0106d 0 db=0", 0));
    assert_rejected(FORMAT(text, "unix:///%0107d", 0), "107 bytes");
    assert_rejected(FORMAT(text, "redis://:%065536d@h", 0), "longer than");
}

static void any_text_gives_an_address_or_an_error(void **state) {
    (void)state;
    static const char *const schemes[] = {"redis", "unix", "rediss+sentinel"};
    static const char *const parts[] = {"a", "1",   "@",     ":", "/",   "/", "?", ",",
                                        "%", "%41", "[::1]", "[", "db=", "&", "#", "\xff"};
    unsigned seed = 1, accepted = 0;
    for (int round = 0; round < 20000; round++) {
        char text[128];
        char *end = text + strlen(FORMAT(text, "%s://", schemes[round % 3]));
        for (int left = rand_r(&seed) % 9; left; left--)
            end = stpcpy(end, parts[(size_t)rand_r(&seed) % COUNT_OF(parts)]);
        tandem_url url;
        tandem_status status = tandem_url_parse(text, &url);
        accepted += status == TANDEM_OK;
        if (status == TANDEM_OK ? !url.address_count || !*url.addresses[0].host
                                : status != TANDEM_INVALID)
            fail_msg("%s", text);
        tandem_url_free(&url);
    }
    assert_true(accepted > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_is_understood),
        cmocka_unit_test(a_login_is_decoded_once),
        cmocka_unit_test(a_bad_url_is_explained_and_never_quoted),
        cmocka_unit_test(lengths_are_checked_at_their_limits),
        cmocka_unit_test(any_text_gives_an_address_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
