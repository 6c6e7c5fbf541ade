/* Out of memory while opening and closing, in filters, and in the work that comes with time. */
#include "api/cache.h"
#include "base/clock.h"
#include "engine/later.h"
#include "engine/reguard.h"
#include "engine/renew.h"
#include "trial.h"

static tandem_status log_in(void *context, tandem_credentials *credentials) {
    (void)context;
    return tandem_credentials_set(credentials, "default", "any");
}

static void open_and_close(trial *t) {
    t->config.credentials = t->config.redis_url ? log_in : NULL;
    t->config.replica_lag_ms = 1;
    tandem_cache *cache, *view;
    tandem_status status = tandem_open(&t->config, &cache);
    if ((status == TANDEM_SYSTEM && has_failed()) || !succeeded(status, TANDEM_OK)) {
        assert_null(cache);
        return;
    }
    if (!succeeded(tandem_namespace(cache, t->group, &view), TANDEM_OK)) assert_null(view);
    assert_int_equal(tandem_close(cache), TANDEM_OK);
    assert_int_equal(tandem_close(view), TANDEM_OK);
}

/* ---- Filters: the checks of each trial read the row through this one ---- */

static bool has_built(tandem_status status) {
    return (status != TANDEM_UNAVAILABLE || !has_failed()) && succeeded(status, TANDEM_OK);
}

static void build_of(trial *t, tandem_bytes key) {
    tandem_build *build;
    if (!succeeded(tandem_filter_open(t->home, &t->options.filter), TANDEM_OK) ||
        !has_built(tandem_build_begin(t->options.filter, 10, 0.001, &build)))
        return;
    assert_int_equal(tandem_build_put(build, key), TANDEM_OK);
    has_built(tandem_build_publish(build, PATIENCE_MS));
}

static void build(trial *t) { build_of(t, t->key); }

static void rule_out_the_row(trial *t) {
    build_of(t, t->group);
    WAIT_UNTIL(tandem_filter_ready(t->options.filter), fail_msg("the filter was never ready"));
    assert_int_equal(tandem_get(t->home, t->key, &t->options, &t->value), TANDEM_NOT_FOUND);
}

static void add_to_filter(trial *t) { check_write(tandem_filter_add(t->home, &t->key, 1)); }

static void begin_build_then_add(trial *t) {
    tandem_build *build;
    if (!succeeded(tandem_filter_open(t->home, &t->options.filter), TANDEM_OK) ||
        !has_built(tandem_build_begin(t->options.filter, 10, 0.001, &build)))
        return;
    add_to_filter(t);
    has_built(tandem_build_publish(build, PATIENCE_MS));
}

/* ---- The background ---- */

static void hold_things(trial *t) {
    warm(t);
    assert_int_equal(tandem_write_begin(t->cache, tandem_str("guarded"), &t->guard), TANDEM_OK);
    assert_int_equal(tandem_reserve(t->cache, t->group, NULL, &t->value, &t->load), TANDEM_MISS);
}

/* What the loop's tick would do a second from now. */
static void renew(trial *t) {
    tandem_engine *engine = tandem_engine_of(t->cache);
    tandem_claims_renew(engine, tandem_now_ms() + TANDEM_RENEW_EVERY_MS);
    tandem_guards_renew(engine, tandem_now_ms() + TANDEM_RENEW_EVERY_MS);
    tandem_flush(t->cache, 10);
    failing_stop();
    assert_int_equal(tandem_load_finish(t->load, TANDEM_CANCELLED), TANDEM_CANCELLED);
    check_write(tandem_write_end(t->guard, NULL));
}

/* A repeat that waits in the process is the row's only invalidation. */
static void repeat(trial *t) {
    tandem_engine *engine = tandem_engine_of(t->cache);
    char name[64];
    uint64_t later_ms = tandem_now_ms() + PATIENCE_MS;
    row_version++;
    tandem_later_add(engine, tandem_str(FORMAT(name, "k:%s", (const char *)t->key.data)), later_ms);
    tandem_later_if_due(engine, later_ms);
    tandem_flush(t->cache, 2);
    failing_stop();
    tandem_later_if_due(engine, later_ms);
    assert_int_equal(tandem_flush(t->cache, PATIENCE_MS), TANDEM_OK);
}

/* If the message is lost, the subscription must end with it, and L1 stop answering. */
static void hear(trial *t) {
    row_version++;
    uint64_t heard = tandem_get_stats(t->cache).invalidations_received;
    is_spared = true;
    server_run(redis, "DEL shop:@k:%b", t->key.data, t->key.size);
    server_run(redis, "PUBLISH shop:@bus:0 1k:%b", t->key.data, t->key.size);
    is_spared = false;
    WAIT_UNTIL(has_failed() || tandem_get_stats(t->cache).invalidations_received > heard,
               fail_msg("the message never came"));
    failing_stop();
    sleep_ms(t->config.max_staleness_ms);
}

static void reopen_with_a_short_staleness(trial *t) {
    t->config.max_staleness_ms = 40;
    assert_int_equal(tandem_close(t->cache), TANDEM_OK);
    assert_int_equal(tandem_open(&t->config, &t->cache), TANDEM_OK);
    t->home = t->cache;
    warm(t);
}

SCENARIOS(BOTH_WAYS(NULL, open_and_close, ON_KEY), BOTH_WAYS(NULL, build, ON_NAMESPACE),
          BOTH_WAYS(rule_out_the_row, add_to_filter, ON_NAMESPACE),
          SCENARIO(NULL, begin_build_then_add, ON_NAMESPACE, false, ", L1 only"),
          WITH_REDIS(hold_things, renew, ON_KEY), BOTH_WAYS(warm, repeat, ON_KEY),
          WITH_REDIS(reopen_with_a_short_staleness, hear, ON_KEY))
