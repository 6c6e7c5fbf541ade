/* What is stored is what is read, from every tier, and only by readers that it suits. */
#include "checks.h"

static void any_bytes_come_back_the_same_from_the_loader_and_both_tiers(void **state) {
    fixture *f = *state;
    static char bytes[70000];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)(i * 7);
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    int sizes[] = {0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 255, 256, 65535, 65536, sizeof bytes};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        tandem_bytes key = numbered("key", sizes[i]), value = {bytes, (size_t)sizes[i]};
        read_bytes(cache, key, value, NULL);
        flush(cache);
        read_bytes(cache, key, value, NULL);
        read_bytes(peer, key, value, NULL);
    }
    assert_int_equal(STAT(peer, loads), f->redis ? 0 : COUNT_OF(sizes));
}

static void an_empty_value_is_a_value_and_needs_no_pointer(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    assert_ok(tandem_set(cache, tandem_str(NULL), tandem_str(NULL), NULL));
    assert_true(has_text(cache, "", "", NULL));
    assert_true(has_text(cache, "", "", NULL));
}

static void changing_a_value_after_the_call_changes_nobody_elses(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    char text[] = "value";
    tandem_bytes value = tandem_str(text);
    put_text(cache, "set", text, NULL);
    assert_ok(tandem_get_or_load(cache, tandem_str("loaded"), NULL, load_bytes, &value, &f->value));
    text[0] = f->value.data[0] = 'X';
    flush(cache);
    assert_ok(tandem_get(cache, tandem_str("loaded"), NULL, &f->value));
    f->value.data[1] = 'X';

    assert_true(has_text(cache, "set", "value", NULL));
    assert_true(has_text(cache, "loaded", "value", NULL));
    assert_true(has_text(cache, "loaded", "value", FRESH));
}

static void a_buffer_is_reused_and_is_empty_after_anything_but_a_value(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "long", "a longer value", NULL);
    put_text(cache, "short", "ab", NULL);
    assert_ok(tandem_get(cache, tandem_str("long"), NULL, &f->value));
    const char *memory = f->value.data;
    assert_ok(tandem_get(cache, tandem_str("short"), NULL, &f->value));
    assert_string_equal(f->value.data, "ab");
    assert_ptr_equal(f->value.data, memory);

    assert_status(tandem_get(cache, tandem_str("absent"), NULL, &f->value), TANDEM_MISS);
    assert_int_equal(f->value.size, 0);
    assert_ok(tandem_get(cache, tandem_str("short"), NULL, &f->value));
    assert_status(tandem_get(cache, filler(TANDEM_MAX_KEY_SIZE + 1), NULL, &f->value),
                  TANDEM_LIMIT);
    assert_int_equal(f->value.size, 0);
    tandem_buffer_free(&f->value);
    assert_ok(tandem_get(cache, tandem_str("long"), NULL, &f->value));
}

static void a_value_that_was_set_dies_with_its_tag_or_namespace(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f), *peer = open_peer(f, cache);
    assert_ok(row_set(cache, f->row, NULL));
    assert_int_equal(row_get(peer, f->row, NULL), 1);
    assert_ok(row_invalidate(peer, f->row));
    assert_int_equal(row_get(peer, f->row, NULL), READ_MISS);
    assert_int_equal(row_get(cache, f->row, FRESH), READ_MISS);
}

static void a_set_replaces_the_tags_of_the_older_value(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    put_text(cache, "motd", "old", TAGGED("old"));
    put_text(cache, "motd", "new", TAGGED("new"));
    assert_ok(tandem_invalidate_tag(cache, tandem_str("old")));
    assert_true(has_text(cache, "motd", "new", NULL));
}

static void a_value_that_lacks_a_declared_tag_is_a_miss(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, with_tags("tag", 2)), 1);
    flush(cache);
    assert_int_equal(row_get(cache, f->row, NULL), 1);
    assert_int_equal(row_get(cache, f->row, TAGGED("tag:1")), 1);
    assert_int_equal(row_get(cache, f->row, with_tags("tag", 3)), READ_MISS);

    f->row->version++;
    assert_int_equal(row_read(cache, f->row, with_tags("tag", 3)), 2);
    flush(cache);
    assert_int_equal(row_get(open_peer(f, cache), f->row, TAGGED("tag:2")), 2);
}

static void a_late_tag_satisfies_a_reader_that_declares_it(void **state) {
    fixture *f = *state;
    f->row->scope = BY_LATE_TAG;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    assert_int_equal(row_get(open_peer(f, cache), f->row, TAGGED(f->row->group)), 1);
}

static void a_value_of_another_schema_is_a_miss_and_is_replaced(void **state) {
    fixture *f = *state;
    f->config.schema = 7;
    tandem_cache *cache = open_cache(f);
    warm(cache, f->row);
    assert_int_equal(row_get(cache, f->row, OPTIONS(.schema = 7)), 1);
    assert_int_equal(row_get(cache, f->row, OPTIONS(.schema = 8)), READ_MISS);

    f->row->version++;
    assert_int_equal(row_read(cache, f->row, OPTIONS(.schema = 8)), 2);
    flush(cache);
    assert_int_equal(row_get(cache, f->row, OPTIONS(.schema = 8)), 2);
    assert_int_equal(row_get(cache, f->row, FRESH), READ_MISS);
    if (!f->redis) return;
    f->config.schema = 8;
    assert_int_equal(version_in_redis(f, f->row), 2);
}

static void an_invalidation_reaches_every_schema(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    assert_int_equal(row_read(cache, f->row, OPTIONS(.schema = 2)), 1);
    assert_ok(row_update(cache, f->row));
    assert_int_equal(row_read(cache, f->row, OPTIONS(.schema = 2)), 2);
}

TEST_MAIN(TEST_BOTH(any_bytes_come_back_the_same_from_the_loader_and_both_tiers),
          TEST_BOTH(an_empty_value_is_a_value_and_needs_no_pointer),
          TEST_BOTH(changing_a_value_after_the_call_changes_nobody_elses),
          TEST_BOTH(a_buffer_is_reused_and_is_empty_after_anything_but_a_value),
          TEST_BOTH_IN(a_value_that_was_set_dies_with_its_tag_or_namespace, BY_TAG),
          TEST_BOTH_IN(a_value_that_was_set_dies_with_its_tag_or_namespace, BY_OUTER_NAMESPACE),
          TEST_BOTH(a_set_replaces_the_tags_of_the_older_value),
          TEST_BOTH(a_value_that_lacks_a_declared_tag_is_a_miss),
          TEST_BOTH(a_late_tag_satisfies_a_reader_that_declares_it),
          TEST_BOTH(a_value_of_another_schema_is_a_miss_and_is_replaced),
          TEST_BOTH(an_invalidation_reaches_every_schema))
