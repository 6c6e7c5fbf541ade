/* Finding the primary through the sentinels. failover_test.c has what happens when it changes. */
#include "deployment.h"

static void a_database_follows_the_service(void **state) {
    fixture *f = *state;
    use_url(f, "%s/5", topology->url);
    assert_usable(f);
    assert_true(server_info_has(topology_primary(topology, 0), "db5:keys="));
}

static void a_wrong_url_says_what_to_change(void **state) {
    fixture *f = *state;
    use_url(f, "%s-typo", topology->url);
    assert_refused(f, "no such master");
    use_url(f, "%s", topology->sentinels[0]->url);
    assert_refused(f, "use redis+sentinel://");
    use_url(f, "%s?sentinel_user=nobody&sentinel_password=" SECRET, topology->url);
    assert_refused(f, "password is wrong");
}

static void the_manuals_acl_for_sentinels_is_the_smallest_that_works(void **state) {
    fixture *f = *state;
    use_url(f, "%s?sentinel_user=tandem&sentinel_password=" SECRET, topology->url);
    assert_smallest_acl(f, "The sentinels themselves", topology->sentinels, SENTINEL_COUNT);
}

static void one_sentinel_is_enough_and_none_is_caught_up_with(void **state) {
    fixture *f = *state;
    f->spare = server_create(); /* a port where nothing listens */
    f->proxy = proxy_create(f->spare->port);
    use_url(f, "redis+sentinel://127.0.0.1:%d,127.0.0.1:%d/" SENTINEL_SERVICE, f->spare->port,
            proxy_port(f->proxy));
    tandem_cache *cache = open_cache(f);
    assert_status(row_update(cache, f->row), TANDEM_QUEUED);
    proxy_redirect(f->proxy, topology->sentinels[0]->port);
    await_caching(cache, f->row);
}

static void with_no_sentinel_to_vouch_l1_lasts_only_max_staleness(void **state) {
    fixture *f = *state;
    f->config.max_staleness_ms = SHORT_MS;
    f->proxy = proxy_create(topology->sentinels[0]->port);
    use_url(f, "redis+sentinel://127.0.0.1:%d/" SENTINEL_SERVICE, proxy_port(f->proxy));
    tandem_cache *cache = open_cache(f);
    await_caching(cache, f->row);
    proxy_set(f->proxy, PROXY_ALL, PROXY_HOLD);
    sleep_ms(SHORT_MS);
    assert_false(l1_answers(cache, f->row));
    assert_true(redis_answers(cache, f->row));
}

int main(int argc, char **argv) {
    (void)argc;
    const struct CMUnitTest tests[] = {
        SHARED(a_database_follows_the_service),
        SHARED(a_wrong_url_says_what_to_change),
        SHARED(the_manuals_acl_for_sentinels_is_the_smallest_that_works),
        SHARED(one_sentinel_is_enough_and_none_is_caught_up_with),
        SHARED(with_no_sentinel_to_vouch_l1_lasts_only_max_staleness),
    };
    return run_on_topology(TOPOLOGY_SENTINEL, tests, COUNT_OF(tests), argv);
}
