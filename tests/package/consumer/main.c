/* A user's program, valid as C11 and as C++11. Prints the library's version if all went well. */
#include <tandem.h>

#include <poll.h>
#include <stdio.h>
#include <tandem/async.h>
#include <tandem/filter.h>

#define CHECK(condition) check(condition, #condition)

/* At file scope, C accepts the macros only if they are constant expressions. */
static const tandem_config default_config = TANDEM_CONFIG_INIT;
static const tandem_options default_options = TANDEM_OPTIONS_INIT;

static tandem_buffer value;
static int failures;

static void check(bool holds, const char *condition) {
    if (holds) return;
    fprintf(stderr, "false: %s (last error: %s)\n", condition, tandem_last_error());
    failures++;
}

static tandem_status load_key_as_value(tandem_load *load, void *context) {
    (void)context;
    return tandem_load_set_value(load, tandem_load_key(load));
}

/* The macros fill fields by position, so a field added to one side only shifts the rest. */
static void check_defaults(void) {
    CHECK(default_config.size == sizeof default_config);
    CHECK(default_config.ttl_ms == 300000);
    CHECK(default_config.local_ttl_ms == TANDEM_AUTO);
    CHECK(default_config.max_staleness_ms == 1000);
    CHECK(default_config.max_load_ms == 60000);
    CHECK(strcmp(default_config.failover, "drop") == 0);
    CHECK(default_config.max_queued_loads == 1024);
    CHECK(strcmp(default_config.guarded_reads, "load") == 0);
    CHECK(default_options.size == sizeof default_options);
    CHECK(!default_options.fresh && default_options.tag_count == 0);
}

static void check_load_hit_and_invalidate(tandem_cache *cache) {
    tandem_bytes key = tandem_str("user:1");
    tandem_bytes tag = tandem_str("team:8");
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.tags = &tag;
    options.tag_count = 1;

    CHECK(tandem_get_or_load(cache, key, &options, load_key_as_value, NULL, &value) == TANDEM_OK);
    CHECK(tandem_get(cache, key, &default_options, &value) == TANDEM_OK);
    CHECK(value.data && strcmp(value.data, "user:1") == 0);
    CHECK(tandem_invalidate_tag(cache, tag) == TANDEM_OK);
    CHECK(tandem_get(cache, key, NULL, &value) == TANDEM_MISS);
    CHECK(tandem_get_stats(cache).loads == 1);
    tandem_buffer_free(&value);
}

static void check_filter(tandem_cache *cache) {
    tandem_options options = TANDEM_OPTIONS_INIT;
    tandem_build *build = NULL;
    CHECK(tandem_filter_open(cache, &options.filter) == TANDEM_OK);
    CHECK(tandem_build_begin(options.filter, 100, 0.01, &build) == TANDEM_OK);
    CHECK(tandem_build_publish(build, 600000) == TANDEM_OK);
    CHECK(tandem_get(cache, tandem_str("absent"), &options, &value) == TANDEM_NOT_FOUND);
    tandem_filter_close(options.filter);
}

static void check_async(tandem_cache *cache) {
    tandem_async *async = NULL;
    tandem_event event;
    CHECK(tandem_async_open(cache, &async) == TANDEM_OK);
    CHECK(tandem_async_set(async, cache, tandem_str("motd"), tandem_str("hello"), NULL, NULL) ==
          TANDEM_PENDING);
    struct pollfd ready = {tandem_async_fd(async), POLLIN, 0};
    CHECK(poll(&ready, 1, 30000) == 1);
    CHECK(tandem_async_next(async, &event) && event.status == TANDEM_OK);
    tandem_async_close(async);
}

int main(void) {
    check_defaults();

    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = "consumer";
    tandem_cache *cache = NULL;
    CHECK(tandem_open(&config, &cache) == TANDEM_OK);
    if (cache) {
        check_load_hit_and_invalidate(cache);
        check_filter(cache);
        check_async(cache);
    }
    CHECK(tandem_close(cache) == TANDEM_OK);

    if (failures) return 1;
    puts(tandem_version());
    return 0;
}
