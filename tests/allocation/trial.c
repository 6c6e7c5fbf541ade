#include "trial.h"

#include <poll.h>

enum { NEVER_MS = 10 * PATIENCE_MS };

atomic_int row_version;
test_server *redis;

/* The second instance, which always has memory, and its view of the trial that is running. */
static tandem_cache *peer;
static trial on_peer;

/* ---- The row ---- */

tandem_bytes row_text(tandem_bytes key) {
    static _Thread_local char text[64];
    return tandem_str(FORMAT(text, "%.*s=%d", (int)key.size, (const char *)key.data, row_version));
}

static tandem_status load_plainly(tandem_load *load, void *context) {
    (void)context;
    return tandem_load_set_value(load, row_text(tandem_load_key(load)));
}

/* It ignores the errors that a loader may: the value is then not to be cached. */
tandem_status load_row(tandem_load *load, void *context) {
    const trial *t = context;
    tandem_load_route(load, &(const tandem_bytes *){NULL}, &(size_t){0});
    if (t->on == ON_LATE_TAG) tandem_load_add_tag(load, t->group);
    if (t->on != ON_INNER_KEY) return load_plainly(load, NULL);
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.outer = load;
    tandem_buffer inner = {0};
    tandem_status status =
        tandem_get_or_load(t->cache, t->group, &options, load_plainly, NULL, &inner);
    tandem_buffer_free(&inner);
    return status == TANDEM_OK ? load_plainly(load, NULL) : status;
}

tandem_status load_rows(tandem_load *const *loads, size_t count, void *context) {
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; i < count && status == TANDEM_OK; i++) status = load_row(loads[i], context);
    return status;
}

tandem_target target_of(const trial *t) {
    static const tandem_target_kind kinds[] = {TANDEM_TARGET_KEY,       TANDEM_TARGET_TAG,
                                               TANDEM_TARGET_TAG,       TANDEM_TARGET_KEY,
                                               TANDEM_TARGET_NAMESPACE, TANDEM_TARGET_ALL};
    return (tandem_target){.kind = kinds[t->on], .name = t->on == ON_KEY ? t->key : t->group};
}

/* ---- Checks ---- */

bool succeeded(tandem_status status, tandem_status expected) {
    if (status != expected && (status != TANDEM_NO_MEMORY || !has_failed()))
        fail_msg("got \"%s\": %s", tandem_status_text(status), tandem_last_error());
    return status == expected;
}

void check_read(tandem_status status, tandem_bytes key, const void *data, size_t size) {
    assert_bytes_equal((tandem_bytes){data, size},
                       succeeded(status, TANDEM_OK) ? row_text(key) : BYTES(""));
}

void check_write(tandem_status status) {
    if (status != TANDEM_QUEUED || !has_failed()) assert_int_equal(status, TANDEM_OK);
}

static tandem_status read_with(trial *t, const tandem_options *options) {
    return tandem_get_or_load(t->home, t->key, options, load_row, t, &t->value);
}

void read_row(trial *t) {
    tandem_status status = read_with(t, &t->options);
    check_read(status, t->key, t->value.data, t->value.size);
}

static bool is_current(trial *t, bool fresh) {
    tandem_options options = t->options;
    options.fresh = fresh;
    return read_with(t, &options) == TANDEM_OK &&
           tandem_bytes_equal((tandem_bytes){t->value.data, t->value.size}, row_text(t->key));
}

static void flush(trial *t) { assert_int_equal(tandem_flush(t->cache, PATIENCE_MS), TANDEM_OK); }

void warm(trial *t) {
    assert_true(is_current(t, false));
    flush(t);
    if (on_peer.cache) assert_true(is_current(&on_peer, false));
}

static void assert_nothing_is_stale(trial *t) {
    assert_true(is_current(t, false));
    flush(t);
    assert_true(is_current(t, true));
    if (!on_peer.cache) return;
    WAIT_UNTIL(is_current(&on_peer, false), fail_msg("the other instance was never told"));
    flush(&on_peer);
}

tandem_event await_event(trial *t) {
    for (;;) {
        tandem_event event;
        struct pollfd bell = {.fd = tandem_async_fd(t->async), .events = POLLIN};
        while (!tandem_async_next(t->async, &event))
            assert_int_equal(poll(&bell, 1, PATIENCE_MS), 1);
        if (event.kind != TANDEM_EVENT_LOAD) return event;
        tandem_status loaded = load_rows(event.loads, event.load_count, t);
        assert_int_equal(tandem_load_finish(event.load, loaded), TANDEM_OK);
    }
}

/* ---- Trials ---- */

/* Nothing times out or expires. Nobody waits for a lease, since a lost reply leaves one behind. */
static tandem_config config_for(bool has_redis) {
    static char url[128]; /* over TCP, so many instances would use up the ports */
    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = "shop";
    config.redis_url = has_redis ? FORMAT(url, "unix://%s", redis->socket_path) : NULL;
    config.local_ttl_ms = config.max_staleness_ms = config.redis_timeout_ms = NEVER_MS;
    config.wait_timeout_ms = 0;
    config.local_shards = 1;
    return config;
}

static void begin(trial *t, tandem_cache *cache, dependency on, int number) {
    static char key[32], group[32];
    *t = (trial){.cache = cache, .home = cache, .on = on, .options = TANDEM_OPTIONS_INIT};
    t->key = tandem_str(FORMAT(key, "row:%d", number));
    t->group = tandem_str(FORMAT(group, "group:%d", number));
    t->options.tags = &t->group;
    t->options.tag_count = on == ON_TAG;
    if (on == ON_NAMESPACE)
        assert_int_equal(tandem_namespace(cache, t->group, &t->home), TANDEM_OK);
}

static void end(trial *t) {
    tandem_async_close(t->async);
    tandem_filter_close(t->options.filter);
    if (t->home != t->cache) tandem_close(t->home);
    tandem_buffer_free(&t->value);
    *t = (trial){0};
}

/* Lets the background meet the failure too. What it has queued may need memory to be back. */
static void settle(trial *t) {
    WAIT_UNTIL(tandem_flush(t->cache, 1) == TANDEM_OK ||
                   (has_failed() && tandem_get_stats(t->cache).queue_length),
               fail_msg("the background never finished"));
}

/* False if no allocation failed. The update shows up a value cached without its dependency. */
static bool run_trial(const scenario *chosen, long successes, bool for_good) {
    static int number;
    static trial t; /* threads may still use it after a failed assertion */
    tandem_config config = config_for(chosen->has_redis);
    tandem_cache *cache;
    assert_int_equal(tandem_open(&config, &cache), TANDEM_OK);
    begin(&t, cache, chosen->on, ++number);
    t.config = config;
    if (chosen->has_redis) begin(&on_peer, peer, chosen->on, number);
    if (chosen->prepare) chosen->prepare(&t);

    failing_start(successes, for_good);
    chosen->act(&t);
    settle(&t);
    failing_stop();

    assert_nothing_is_stale(&t);
    row_version++;
    tandem_target target = target_of(&t);
    check_write(tandem_invalidate_many(t.cache, &target, 1, NULL));
    assert_true(is_current(&t, false));
    cache = t.cache;
    end(&on_peer);
    end(&t);
    assert_int_equal(tandem_close(cache), TANDEM_OK);
    return has_failed();
}

void run_trials(void **state) {
    const scenario *chosen = *state;
    failing_stop();
    on_peer = (trial){0};
    long count = 0;
    for (; run_trial(chosen, count, false); count++) run_trial(chosen, count, true);
    assert_true(count > 0);
    print_message("%ld allocations\n", count);
}

int start_redis(void **state) {
    (void)state;
    failing_init();
    redis = server_create();
    server_start(redis, NULL);
    tandem_config config = config_for(true);
    is_spared = true;
    tandem_status status = tandem_open(&config, &peer);
    is_spared = false;
    return status != TANDEM_OK;
}

int stop_redis(void **state) {
    (void)state;
    failing_stop();
    tandem_close(peer);
    server_destroy(redis);
    return 0;
}
