/* A bad option or argument gets an error that names it, and changes nothing. */
#include "checks.h"

typedef struct range {
    const char *name;
    size_t offset;
    int64_t least, most;
} range;

#define RANGE(type, field, least, most) {#field, offsetof(type, field), least, most}
#define DURATION(type, field, least) RANGE(type, field, least, TANDEM_MAX_TIME_MS)

static const range config_ranges[] = {DURATION(tandem_config, ttl_ms, 1),
                                      RANGE(tandem_config, ttl_jitter_percent, 0, 50),
                                      DURATION(tandem_config, not_found_ttl_ms, 0),
                                      RANGE(tandem_config, schema, 0, UINT32_MAX),
                                      DURATION(tandem_config, local_ttl_ms, 0),
                                      RANGE(tandem_config, local_shards, 0, 1024),
                                      DURATION(tandem_config, max_staleness_ms, 10),
                                      DURATION(tandem_config, redis_timeout_ms, 1),
                                      DURATION(tandem_config, wait_timeout_ms, 0),
                                      DURATION(tandem_config, max_load_ms, 1)};

static const range option_ranges[] = {DURATION(tandem_options, ttl_ms, 0),
                                      RANGE(tandem_options, schema, 0, UINT32_MAX)};

static void assign(void *structure, const range *field, int64_t value) {
    memcpy((char *)structure + field->offset, &value, sizeof value);
}

static void assert_open_refuses(const tandem_config *config, const char *option) {
    tandem_cache *cache = (tandem_cache *)&cache;
    assert_error(tandem_open(config, &cache), TANDEM_INVALID, option);
    assert_null(cache);
}

#define assert_refuses(f, field, value)                                                            \
    do {                                                                                           \
        tandem_config changed = (f)->config;                                                       \
        changed.field = value;                                                                     \
        assert_open_refuses(&changed, #field);                                                     \
    } while (0)

static void a_number_out_of_range_is_refused_by_name(void **state) {
    fixture *f = *state;
    for (const range *r = config_ranges; r < config_ranges + COUNT_OF(config_ranges); r++) {
        int64_t values[] = {r->least - 1, -1, TANDEM_AUTO + 1, r->most + 1, INT64_MAX};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            tandem_config config = f->config;
            assign(&config, r, values[i]);
            assert_open_refuses(&config, r->name);
        }
    }
    assert_refuses(f, ttl_ms, TANDEM_AUTO);
    assert_refuses(f, local_shards, 3);
    assert_refuses(f, local_max_bytes, -1);
    assert_refuses(f, local_max_bytes, 1);
    assert_refuses(f, max_connections, 0);
    assert_refuses(f, max_connections, INT64_MAX);
}

static void every_number_works_at_the_top_of_its_range(void **state) {
    fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(config_ranges); i++)
        assign(&f->config, &config_ranges[i], config_ranges[i].most);
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    test_call *leader = start_stalled_load(f, cache, f->row);
    test_call *waiter = start_waiting_read(f, peer, f->row);
    assert_int_equal(finish_load(leader), 1);
    assert_int_equal(result_of(waiter), 1);
    warm(cache, f->row);
    assert_int_equal(f->row->loads, 1);
    assert_int_equal(STAT(cache, redis_errors), 0);
}

static void bad_text_is_refused_by_name(void **state) {
    fixture *f = *state;
    assert_refuses(f, name, NULL);
    assert_refuses(f, name, "");
    assert_refuses(f, local_policy, "lfu");
    assert_refuses(f, local_policy, "");
    assert_refuses(f, failover, "maybe");
    assert_refuses(f, redis_url, "");
    assert_refuses(f, redis_url, "not a URL");
}

static void a_config_that_did_not_start_from_its_initializer_is_refused(void **state) {
    (void)state;
    assert_open_refuses(&(tandem_config){.name = "shop"}, "TANDEM_CONFIG_INIT");
    assert_open_refuses(NULL, "config");
}

static void the_text_in_a_config_is_only_borrowed(void **state) {
    fixture *f = *state;
    char name[] = "shop", url[sizeof f->redis->url];
    f->config.name = name;
    f->config.redis_url = FORMAT(url, "%s", f->redis->url);
    tandem_cache *cache = open_cache(f);
    name[0] = url[0] = '\0';
    server_run(f->redis, "CLIENT KILL TYPE normal");
    assert_eventually(caching_works(f, cache));
}

static void assert_calls_refuse(fixture *f, tandem_cache *cache, const tandem_options *options,
                                const char *text) {
    tandem_bytes key = tandem_str("key");
    assert_error(tandem_get(cache, key, options, &f->value), TANDEM_INVALID, text);
    assert_error(tandem_get_or_load(cache, key, options, load_bytes, &key, &f->value),
                 TANDEM_INVALID, text);
    assert_error(tandem_set(cache, key, key, options), TANDEM_INVALID, text);
}

static void bad_options_of_a_call_are_refused_by_name(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    for (const range *r = option_ranges; r < option_ranges + COUNT_OF(option_ranges); r++) {
        int64_t values[] = {-1, INT64_MIN, r->most + 1, INT64_MAX};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            tandem_options options = TANDEM_OPTIONS_INIT;
            assign(&options, r, values[i]);
            /* An L1 hit must not be a way round the check. */
            read_bytes(cache, tandem_str("key"), tandem_str("value"), NULL);
            assert_calls_refuse(f, cache, &options, r->name);
        }
    }
    assert_calls_refuse(f, cache, &(tandem_options){0}, "TANDEM_OPTIONS_INIT");
    assert_calls_refuse(f, cache, OPTIONS(.tag_count = 1), "tags");
    assert_calls_refuse(f, cache, OPTIONS(.tags = &(tandem_bytes){NULL, 1}, .tag_count = 1), "tag");
    assert_error(tandem_flush(cache, -1), TANDEM_INVALID, "timeout_ms");
}

static void a_null_argument_is_refused_by_name(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *view;
    tandem_bytes key = tandem_str("key"), nothing = {NULL, 1};
    assert_calls_refuse(f, NULL, NULL, "cache");
    assert_error(tandem_open(&f->config, NULL), TANDEM_INVALID, "cache");
    assert_error(tandem_invalidate(NULL, key), TANDEM_INVALID, "cache");
    assert_error(tandem_invalidate_tag(NULL, key), TANDEM_INVALID, "cache");
    assert_error(tandem_clear(NULL), TANDEM_INVALID, "cache");
    assert_error(tandem_flush(NULL, 0), TANDEM_INVALID, "cache");
    assert_error(tandem_namespace(NULL, key, &view), TANDEM_INVALID, "NULL");
    assert_error(tandem_namespace(cache, key, NULL), TANDEM_INVALID, "view");
    assert_error(tandem_namespace(cache, nothing, &view), TANDEM_INVALID, "name");
    assert_error(tandem_get(cache, key, NULL, NULL), TANDEM_INVALID, "value");
    assert_error(tandem_get(cache, nothing, NULL, &f->value), TANDEM_INVALID, "key");
    assert_error(tandem_get_or_load(cache, key, NULL, NULL, NULL, &f->value), TANDEM_INVALID,
                 "loader");
    assert_error(tandem_set(cache, key, nothing, NULL), TANDEM_INVALID, "value");
    assert_error(tandem_invalidate(cache, nothing), TANDEM_INVALID, "key");
    assert_error(tandem_invalidate_tag(cache, nothing), TANDEM_INVALID, "tag");
    assert_ok(tandem_close(NULL));
}

static void the_defaults_work_with_only_a_name(void **state) {
    fixture *f = *state;
    f->config = (tandem_config)TANDEM_CONFIG_INIT;
    f->config.name = "shop";
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, NULL), 1);
    assert_true(l1_answers(cache, f->row));
}

TEST_MAIN(TEST_BOTH(a_number_out_of_range_is_refused_by_name),
          TEST_BOTH(every_number_works_at_the_top_of_its_range),
          TEST_BOTH(bad_text_is_refused_by_name),
          TEST_ALONE(a_config_that_did_not_start_from_its_initializer_is_refused),
          TEST(the_text_in_a_config_is_only_borrowed),
          TEST_BOTH(bad_options_of_a_call_are_refused_by_name),
          TEST_BOTH(a_null_argument_is_refused_by_name),
          TEST_ALONE(the_defaults_work_with_only_a_name))
