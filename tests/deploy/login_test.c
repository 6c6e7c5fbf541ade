/* Passwords, users, database numbers, and servers that cannot be used as they are. */
#include "deployment.h"

static void require_password(fixture *f, const char *password) {
    server_run(f->redis, "CONFIG SET requirepass %s", password);
    f->redis->password = password;
}

static void use_login(fixture *f, const char *login) {
    use_url(f, "redis://%s@127.0.0.1:%d", login, f->redis->port);
}

static void a_password_is_percent_decoded_once(void **state) {
    fixture *f = *state;
    require_password(f, SECRET "@:/#?%41+ ");
    use_login(f, ":" SECRET "%40%3A%2F%23%3F%2541+%20");
    assert_usable(f);
}

static void a_wrong_login_says_what_to_change_and_shows_no_password(void **state) {
    fixture *f = *state;
    use_login(f, ":" SECRET);
    assert_refused(f, "if it has no password, give none");
    require_password(f, SECRET "right");
    assert_refused(f, "password is wrong");
    use_login(f, "nobody:" SECRET "right");
    assert_refused(f, "user or password is wrong");
    use_login(f, ":" SECRET "/right");
    assert_open_fails(f, TANDEM_INVALID, "percent-encode");
    use_url(f, "%s", f->redis->url);
    assert_refused(f, "needs a password");
}

static void a_server_that_quotes_the_password_is_not_repeated(void **state) {
    fixture *f = *state;
    server_kill(f->redis);
    server_start(f->redis, SERVER_ARGUMENTS("--rename-command", "AUTH", "HIDDEN"));
    use_login(f, "me:" SECRET);
    assert_refused(f, "refused AUTH");
}

static void a_password_that_goes_wrong_later_is_reported_but_not_shown(void **state) {
    fixture *f = *state;
    require_password(f, SECRET);
    use_login(f, ":" SECRET);
    tandem_cache *cache = open_cache(f);
    require_password(f, "changed");
    server_run(f->redis, "CLIENT KILL USER default");
    assert_error(row_update(cache, f->row), TANDEM_QUEUED, "password is wrong");
    assert_null(strstr(tandem_last_error(), SECRET));
    assert_int_equal(row_read(cache, f->row, NULL), 2);
    assert_eventually(logged(f, "password is wrong"));
    assert_false(logged(f, SECRET));

    require_password(f, SECRET);
    await_caching(cache, f->row);
}

static void the_manuals_acl_is_the_smallest_that_works(void **state) {
    fixture *f = *state;
    use_login(f, "tandem:" SECRET);
    assert_smallest_acl(f, "One server, or the servers behind Sentinel", &f->redis, 1);
}

static _Atomic(const char *) token;

static tandem_status give_token(void *user, tandem_credentials *credentials) {
    const char *now = token;
    return now ? tandem_credentials_set(credentials, user, now) : TANDEM_UNAVAILABLE;
}

static void rotate_token(fixture *f, const char *next) {
    server_run(f->redis, "ACL SETUSER rotating on resetpass >%s ~* &* +@all", next);
    token = next;
    server_run(f->redis, "CLIENT KILL USER rotating");
}

static void use_tokens(fixture *f) {
    require_password(f, "unknown to the cache");
    use_login(f, ":overruled");
    f->config.credentials = give_token;
    f->config.credentials_context = "rotating";
}

static void each_new_connection_asks_the_credentials_callback(void **state) {
    fixture *f = *state;
    use_tokens(f);
    rotate_token(f, SECRET "first");
    tandem_cache *cache = open_cache(f);
    await_caching(cache, f->row);

    rotate_token(f, SECRET "second");
    assert_ok(row_update(cache, f->row));
    assert_eventually(STAT(cache, sessions) > 1);
    await_caching(cache, f->row);

    token = SECRET "first";
    assert_refused(f, "password is wrong");
}

static void redis_is_unreachable_while_the_credentials_callback_fails(void **state) {
    fixture *f = *state;
    use_tokens(f);
    token = NULL;
    tandem_cache *cache = open_cache(f);
    assert_status(row_update(cache, f->row), TANDEM_QUEUED);
    assert_eventually(logged(f, "credentials callback failed"));
    rotate_token(f, SECRET);
    await_caching(cache, f->row);
}

static void each_database_number_is_a_cache_of_its_own(void **state) {
    fixture *f = *state;
    tandem_cache *in_zero = open_cache(f);
    use_url(f, "%s/3", f->redis->url);
    assert_usable(f);
    assert_true(server_info_has(f->redis, "db3:keys="));
    assert_int_equal(row_get(in_zero, f->row, NULL), READ_MISS);

    /* Channels span databases. Its own announcement comes after any that it should not hear. */
    assert_ok(row_update(in_zero, f->row));
    await_announcements(in_zero, 1);
    assert_int_equal(STAT(in_zero, invalidations_received), 1);

    use_url(f, "%s/16", f->redis->url);
    assert_refused(f, "SELECT the database");
}

static void restart_without_info(fixture *f) {
    server_kill(f->redis);
    server_start(f->redis, SERVER_ARGUMENTS("--rename-command", "INFO", ""));
}

static void a_server_that_hides_info_needs_failover_keep(void **state) {
    fixture *f = *state;
    restart_without_info(f);
    assert_refused(f, "set failover to \"keep\"");
    f->config.failover = "keep";
    assert_usable(f);
    require_password(f, SECRET);
    assert_refused(f, "needs a password");
}

static void failover_keep_keeps_values_across_a_restart(void **state) {
    fixture *f = *state;
    f->config.failover = "keep";
    warm(open_cache(f), f->row);
    server_snapshot(f->redis);
    restart_without_info(f);
    assert_int_equal(version_in_redis(f, f->row), 1);
}

static void too_old_a_server_is_refused(void **state) {
    fixture *f = *state;
    test_mock *old = mock_create();
    mock_info(old, "6.2.14", "standalone", "master", "aa");
    use_url(f, "%s", mock_url(old));
    assert_refused(f, "version 6.2.14; Tandem needs Redis 7.0");
    mock_destroy(old);
}

TEST_MAIN(TEST(a_password_is_percent_decoded_once),
          TEST(a_wrong_login_says_what_to_change_and_shows_no_password),
          TEST(a_server_that_quotes_the_password_is_not_repeated),
          TEST(a_password_that_goes_wrong_later_is_reported_but_not_shown),
          TEST(the_manuals_acl_is_the_smallest_that_works),
          TEST(each_new_connection_asks_the_credentials_callback),
          TEST(redis_is_unreachable_while_the_credentials_callback_fails),
          TEST(each_database_number_is_a_cache_of_its_own),
          TEST(a_server_that_hides_info_needs_failover_keep),
          TEST(failover_keep_keeps_values_across_a_restart), TEST(too_old_a_server_is_refused))
