#include "checks.h"

void check_status(tandem_status actual, tandem_status expected, const char *text, const char *file,
                  int line) {
    if (actual == expected && strstr(tandem_last_error(), text)) return;
    print_error("expected \"%s\" [%s], got \"%s\" [%s]\n", tandem_status_text(expected), text,
                tandem_status_text(actual), tandem_last_error());
    _fail(file, line);
}

int version_in_redis(fixture *f, test_row *row) {
    tandem_config config = f->config;
    f->config.redis_timeout_ms = NEVER_MS; /* a timeout would pass for a miss */
    tandem_cache *newcomer = open_cache(f);
    f->config = config;
    int version = row_get(newcomer, row, NULL);
    assert_int_equal(STAT(newcomer, redis_errors), 0);
    close_cache(f, newcomer);
    return version;
}

void check_redis_is_current(fixture *f, test_row *row, const char *file, int line) {
    int version = version_in_redis(f, row), present = (row->source ? row->source : row)->version;
    if (version == READ_MISS || version == present) return;
    print_error("Redis gives version %d of %s, which is at %d\n", version, row->key, present);
    _fail(file, line);
}

void flush(tandem_cache *cache) { assert_ok(tandem_flush(cache, PATIENCE_MS)); }

bool l1_answers(tandem_cache *cache, test_row *row) {
    const test_row *origin = row;
    while (origin->source) origin = origin->source;
    uint64_t hits = STAT(cache, local_hits);
    return row_read(cache, row, NULL) == origin->version && STAT(cache, local_hits) > hits;
}

void warm(tandem_cache *cache, test_row *row) {
    assert_eventually(l1_answers(cache, row));
    flush(cache);
}

bool caching_works(fixture *f, tandem_cache *cache) {
    static int attempt;
    tandem_bytes key = numbered("probe", attempt++);
    read_bytes(cache, key, tandem_str("value"), NULL);
    flush(cache);
    return server_run(f->redis, "EXISTS shop:@k:%b", key.data, key.size) &&
           tandem_get(cache, key, FRESH, &f->value) == TANDEM_OK;
}

void await_announcements(tandem_cache *cache, uint64_t count) {
    assert_eventually(STAT(cache, invalidations_received) >= count);
}

/* A Cluster announces before the deletion, and after it. */
void await_invalidations(fixture *f, tandem_cache *cache, uint64_t count) {
    if (f->config.redis_url) await_announcements(cache, f->on_cluster ? 2 * count : count);
}

tandem_info check_row_read(tandem_cache *cache, test_row *row, const tandem_options *options,
                           int version, const char *file, int line) {
    tandem_info info;
    memset(&info, 1, sizeof info);
    tandem_options asking = options ? *options : *OPTIONS();
    asking.info = &info;
    int result = row_read(cache, row, &asking);
    if (result == version) return info;
    print_error("%s gave %d from source %d, not %d\n", row->key, result, info.source, version);
    _fail(file, line);
    return info;
}

void check_not_cached(tandem_cache *cache, test_row *row, const char *file, int line) {
    int version = (row->source ? row->source : row)->version;
    for (int i = 0; i < 2; i++) {
        tandem_source source = check_row_read(cache, row, NULL, version, file, line).source;
        flush(cache);
        if (source == TANDEM_FROM_LOADER) continue;
        print_error("read %d of %s came from source %d\n", i + 1, row->key, source);
        _fail(file, line);
    }
}

void load_and_expire(tandem_cache *cache, test_row *row) {
    enum { TTL_MS = 10, CLOCK_ERROR_MS = 10 };
    assert_read(cache, row, OPTIONS(.ttl_ms = TTL_MS), row->version, TANDEM_FROM_LOADER);
    flush(cache);
    sleep_ms(TTL_MS + CLOCK_ERROR_MS);
}

void check_config_range(fixture *f, int64_t *field, const char *name, int64_t least, int64_t most) {
    const int64_t usual = *field, values[] = {least - 1, least, most, most + 1};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        tandem_cache *cache;
        *field = values[i];
        bool is_valid = *field >= least && *field <= most;
        assert_error(tandem_open(&f->config, &cache), is_valid ? TANDEM_OK : TANDEM_INVALID,
                     is_valid ? "" : name);
        if (is_valid) read_bytes(cache, tandem_str("key"), tandem_str("value"), NULL);
        tandem_close(cache);
    }
    *field = usual;
}

bool large_command_is_arriving(fixture *f) {
    redisReply *clients = server_command(f->redis, "CLIENT LIST");
    bool found = false;
    /* Redis makes room for a whole argument as soon as it has read its size. */
    for (const char *at = clients->str; !found && (at = strstr(at, " tot-mem=")); at++)
        found = strtol(at + strlen(" tot-mem="), NULL, 10) > 4L * MIB;
    freeReplyObject(clients);
    return found;
}

void update_elsewhere(fixture *f, test_row *row) {
    tandem_config config = f->config;
    f->config.redis_timeout_ms = NEVER_MS;
    tandem_cache *writer = open_cache(f);
    f->config = config;
    assert_ok(row_update(writer, row));
    assert_ok(close_cache(f, writer));
}

void put_text(tandem_cache *cache, const char *key, const char *value, tandem_options *options) {
    assert_ok(tandem_set(cache, tandem_str(key), tandem_str(value), options));
}

bool has_text(tandem_cache *cache, const char *key, const char *value, tandem_options *options) {
    tandem_buffer found = {0};
    tandem_status status = tandem_get(cache, tandem_str(key), options, &found);
    bool has = value ? status == TANDEM_OK && !strcmp(found.data, value) : status == TANDEM_MISS;
    tandem_buffer_free(&found);
    return has;
}

tandem_status load_bytes(tandem_load *load, void *context) {
    return tandem_load_set_value(load, *(const tandem_bytes *)context);
}

void read_bytes(tandem_cache *cache, tandem_bytes key, tandem_bytes value,
                tandem_options *options) {
    tandem_buffer found = {0};
    assert_ok(tandem_get_or_load(cache, key, options, load_bytes, &value, &found));
    assert_int_equal(found.size, value.size);
    assert_true(value.size == 0 || memcmp(found.data, value.data, value.size) == 0);
    assert_int_equal(found.data[found.size], '\0');
    tandem_buffer_free(&found);
}

tandem_bytes filler(size_t size) {
    static char zeros[TANDEM_MAX_VALUE_SIZE + 1];
    REQUIRE(size <= sizeof zeros);
    return (tandem_bytes){zeros, size};
}

tandem_bytes numbered(const char *prefix, int number) {
    static _Thread_local char text[64];
    return tandem_str(FORMAT(text, "%s:%d", prefix, number));
}

tandem_options *with_tags(const char *prefix, int count) {
    static char names[TANDEM_MAX_TAGS + 1][32];
    static tandem_bytes tags[TANDEM_MAX_TAGS + 1];
    static tandem_options options;
    REQUIRE((size_t)count <= COUNT_OF(tags));
    for (int i = 0; i < count; i++) tags[i] = tandem_str(FORMAT(names[i], "%s:%d", prefix, i));
    options = *OPTIONS(.tags = tags, .tag_count = (size_t)count);
    return &options;
}
