/* Input at a limit works. Past it, the error names the limit; a loaded value is still returned. */
#include "checks.h"

#define DIGITS(number) #number /* assert_past() has expanded it already */
#define assert_past(call, limit) assert_error(call, TANDEM_LIMIT, DIGITS(limit))

static void assert_reads_and_set_are_past(fixture *f, tandem_cache *cache, tandem_bytes key,
                                          const tandem_options *options, const char *limit) {
    assert_error(tandem_get(cache, key, options, &f->value), TANDEM_LIMIT, limit);
    assert_error(tandem_get_or_load(cache, key, options, load_bytes, &key, &f->value), TANDEM_LIMIT,
                 limit);
    assert_error(tandem_set(cache, key, key, options), TANDEM_LIMIT, limit);
}

static void a_name_past_the_limit_is_refused(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *view = cache;
    tandem_bytes name = filler(TANDEM_MAX_KEY_SIZE + 1);
    assert_reads_and_set_are_past(f, cache, name, NULL, "4096");
    assert_non_null(strstr(tandem_last_error(), "key"));
    assert_reads_and_set_are_past(f, cache, filler(1), OPTIONS(.tags = &name, .tag_count = 1),
                                  "4096");
    assert_non_null(strstr(tandem_last_error(), "tag"));
    assert_past(tandem_invalidate(cache, name), TANDEM_MAX_KEY_SIZE);
    assert_past(tandem_invalidate_tag(cache, name), TANDEM_MAX_KEY_SIZE);
    assert_past(tandem_namespace(cache, name, &view), TANDEM_MAX_KEY_SIZE);
    assert_null(view);
}

static void the_name_of_a_cache_has_the_same_limit(void **state) {
    fixture *f = *state;
    static char name[TANDEM_MAX_KEY_SIZE + 2];
    f->config.name = memset(name, 'x', TANDEM_MAX_KEY_SIZE + 1);
    tandem_cache *refused;
    assert_in_range(tandem_open(&f->config, &refused), TANDEM_INVALID, TANDEM_LIMIT);
    assert_non_null(strstr(tandem_last_error(), "name"));
    assert_non_null(strstr(tandem_last_error(), "4096"));

    f->config.name++;
    warm(open_cache(f), f->row);
    assert_int_equal(version_in_redis(f, f->row), 1);
}

static tandem_cache *open_deepest_view(fixture *f, tandem_cache *cache) {
    for (int depth = 0; depth < TANDEM_MAX_DEPTH; depth++)
        cache = open_view(f, cache, filler(TANDEM_MAX_KEY_SIZE));
    return cache;
}

static void the_longest_names_work_in_the_deepest_namespace(void **state) {
    fixture *f = *state;
    f->config.local_shards = 1; /* these names take megabytes, which must fit in a shard */
    tandem_cache *cache = open_cache(f), *view = open_deepest_view(f, cache), *deeper;
    assert_past(tandem_namespace(view, filler(1), &deeper), TANDEM_MAX_DEPTH);

    tandem_bytes name = filler(TANDEM_MAX_KEY_SIZE);
    read_bytes(view, name, tandem_str("value"), OPTIONS(.tags = &name, .tag_count = 1));
    flush(cache);
    assert_ok(tandem_get(view, name, FRESH, &f->value));
    assert_ok(tandem_invalidate_tag(cache, name));
    assert_status(tandem_get(view, name, NULL, &f->value), TANDEM_MISS);
}

static void an_entry_takes_tags_up_to_the_limit(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    assert_reads_and_set_are_past(f, cache, filler(1), with_tags("tag", TANDEM_MAX_TAGS + 1),
                                  "4096");
    assert_int_equal(row_read(cache, f->row, with_tags("tag", TANDEM_MAX_TAGS)), 1);
    flush(cache);
    assert_int_equal(row_get(peer, f->row, NULL), 1);
    assert_ok(tandem_invalidate_tag(peer, numbered("tag", TANDEM_MAX_TAGS - 1)));
    assert_int_equal(row_get(peer, f->row, NULL), READ_MISS);
}

typedef struct tagger {
    const tandem_options *adds;
    tandem_status status;
    char error[256];
} tagger;

static tandem_status load_with_tags(tandem_load *load, void *context) {
    tagger *t = context;
    for (size_t i = 0; i < t->adds->tag_count; i++)
        t->status = tandem_load_add_tag(load, t->adds->tags[i]);
    FORMAT(t->error, "%s", tandem_last_error());
    return tandem_load_set_value(load, tandem_str("value"));
}

static void assert_nothing_was_cached(fixture *f, tandem_cache *cache, tandem_bytes key) {
    flush(cache);
    assert_status(tandem_get(cache, key, NULL, &f->value), TANDEM_MISS);
    if (f->redis) assert_int_equal(server_run(f->redis, "KEYS shop:@k:%b", key.data, key.size), 0);
}

static void a_loader_that_adds_too_many_or_too_long_tags_answers_uncached(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_bytes key = tandem_str("key"), tag = filler(TANDEM_MAX_KEY_SIZE + 1);
    tagger taggers[] = {{.adds = with_tags("tag", TANDEM_MAX_TAGS + 1)},
                        {.adds = OPTIONS(.tags = &tag, .tag_count = 1)}};
    for (size_t i = 0; i < COUNT_OF(taggers); i++) {
        assert_ok(tandem_get_or_load(cache, key, NULL, load_with_tags, &taggers[i], &f->value));
        assert_string_equal(f->value.data, "value");
        assert_int_equal(taggers[i].status, TANDEM_LIMIT);
        assert_non_null(strstr(taggers[i].error, "4096"));
        assert_nothing_was_cached(f, cache, key);
        assert_int_equal(STAT(cache, uncacheable), i + 1);
    }
}

static void a_tag_that_is_added_again_counts_once(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tagger t = {.adds = with_tags("tag", TANDEM_MAX_TAGS)};
    assert_ok(tandem_get_or_load(cache, tandem_str("key"), t.adds, load_with_tags, &t, &f->value));
    assert_ok(t.status);
    flush(cache);
    assert_true(has_text(cache, "key", "value", FRESH));
}

static void inherited_tags_count_towards_the_limit(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    f->row->source = database_insert(f->db, "inner", BY_KEY);
    assert_ok(row_set(cache, f->row->source, with_tags("inner", TANDEM_MAX_TAGS)));

    assert_int_equal(row_read(cache, f->row, TAGGED("one more")), 1);
    assert_nothing_was_cached(f, cache, tandem_str(f->row->key));
    assert_int_equal(STAT(cache, uncacheable), 1);
}

static void the_largest_value_is_stored_though_l1_has_no_room_for_it(void **state) {
    fixture *f = *state;
    if (UNDER_TSAN) skip(); /* its copies of 64 MiB can take longer than a lease lasts */
    tandem_cache *cache = open_cache(f);
    do assert_ok(tandem_set(cache, tandem_str("key"), filler(TANDEM_MAX_VALUE_SIZE), NULL));
    while (STAT(cache, fills) == 0 && STAT(cache, sets) < 3); /* so can a busy machine's */
    assert_ok(tandem_get(cache, tandem_str("key"), NULL, &f->value));
    assert_int_equal(f->value.size, TANDEM_MAX_VALUE_SIZE);
    assert_int_equal(STAT(cache, local_entries), 0);
}

static void a_set_past_a_limit_is_refused_but_leaves_no_older_value(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_bytes key = tandem_str(f->row->key);
    warm(cache, f->row);
    assert_past(tandem_set(cache, key, filler(TANDEM_MAX_VALUE_SIZE + 1), NULL),
                TANDEM_MAX_VALUE_SIZE);
    assert_nothing_was_cached(f, cache, key);

    warm(cache, f->row);
    assert_past(row_set(cache, f->row, with_tags("tag", TANDEM_MAX_TAGS + 1)), TANDEM_MAX_TAGS);
    assert_nothing_was_cached(f, cache, key);
}

static void a_loaded_value_past_the_limit_is_returned_uncached(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    read_bytes(cache, tandem_str("key"), filler(TANDEM_MAX_VALUE_SIZE + 1), NULL);
    assert_nothing_was_cached(f, cache, tandem_str("key"));
    assert_int_equal(STAT(cache, uncacheable), 1);
}

TEST_MAIN(TEST_BOTH(a_name_past_the_limit_is_refused), TEST(the_name_of_a_cache_has_the_same_limit),
          TEST_BOTH(the_longest_names_work_in_the_deepest_namespace),
          TEST_BOTH(an_entry_takes_tags_up_to_the_limit),
          TEST_BOTH(a_loader_that_adds_too_many_or_too_long_tags_answers_uncached),
          TEST_BOTH(a_tag_that_is_added_again_counts_once),
          TEST_BOTH(inherited_tags_count_towards_the_limit),
          TEST(the_largest_value_is_stored_though_l1_has_no_room_for_it),
          TEST_BOTH(a_set_past_a_limit_is_refused_but_leaves_no_older_value),
          TEST(a_loaded_value_past_the_limit_is_returned_uncached))
