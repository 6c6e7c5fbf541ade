/* What a read of L1 gives, and what invalidations take away. */
#include "local/l1.h"

static void keys_and_values_of_every_short_size_come_back_whole(void **state) {
    char text[301] = {0};
    for (size_t i = 0; i < 300; i++) text[i] = (char)('!' + i % 89);
    for (size_t i = 0; i <= 300; i++) l1_put(*state, ROW(text + i, .value = text + 300 - i));
    for (size_t i = 0; i <= 300; i++)
        assert_true(l1_serves(*state, ROW(text + i, .value = text + 300 - i)));
}

static void the_longest_key_is_kept_whole(void **state) {
    char key[TANDEM_MAX_KEY_SIZE + 1] = {0};
    memset(key, 'k', TANDEM_MAX_KEY_SIZE);
    l1_put(*state, ROW(key, .tags = {"a"}));
    assert_true(l1_serves(*state, ROW(key, .tags = {"a"})));
    assert_false(l1_serves(*state, ROW(key + 1)));
}

static void a_put_replaces_and_a_removal_takes_only_its_key(void **state) {
    l1_put(*state, ROW("a", .value = "old"));
    l1_put(*state, ROW("a", .not_found = true, .tags = {"t"}));
    l1_put(*state, ROW("b"));
    assert_true(l1_serves(*state, ROW("a", .not_found = true)));
    l1_remove(*state, ROW("a"));
    assert_false(l1_serves(*state, ROW("a")));
    assert_true(l1_serves(*state, ROW("b")));
    assert_int_equal(l1_stats(*state).local_entries, 1);
}

static void each_namespace_has_its_own_keys(void **state) {
    const l1_row *outside = ROW("k", .value = "0"), *in_a = ROW("k", .value = "1", .space = "a"),
                 *in_b = ROW("k", .value = "2", .space = "b");
    l1_put(*state, outside);
    l1_put(*state, in_a);
    l1_put(*state, in_b);
    assert_true(l1_serves(*state, in_a));
    l1_kill_space(*state, "a");
    assert_false(l1_serves(*state, in_a));
    assert_true(l1_serves(*state, in_b));
    assert_true(l1_serves(*state, outside));
}

static void another_schema_is_a_miss(void **state) {
    l1_put(*state, ROW("plain"));
    l1_put(*state, ROW("seven", .schema = 7));
    assert_false(l1_serves(*state, ROW("plain", .schema = 7)));
    assert_false(l1_serves(*state, ROW("seven")));
    assert_true(l1_serves(*state, ROW("seven", .schema = 7)));
}

static void a_reader_may_declare_any_of_the_tags_but_no_other(void **state) {
    l1_put(*state, ROW("plain"));
    l1_put(*state, ROW("k", .space = "s", .tags = {"a", "bb", ""}));
    assert_true(l1_serves(*state, ROW("k", .space = "s")));
    assert_true(l1_serves(*state, ROW("k", .space = "s", .tags = {"a", "bb", ""})));
    assert_true(l1_serves(*state, ROW("k", .space = "s", .tags = {"", "a", "a", "bb", "a"})));
    assert_false(l1_serves(*state, ROW("k", .space = "s", .tags = {"a", "b"})));
    assert_false(l1_serves(*state, ROW("k", .space = "s", .tags = {"a", "bb", "", "s"})));
    assert_false(l1_serves(*state, ROW("plain", .tags = {"a"})));
}

static void a_declared_tag_must_match_in_every_byte(void **state) {
    char tag[41] = {0};
    for (size_t size = 1; size < sizeof tag; size++) {
        memset(tag, 'a', size);
        l1_put(*state, ROW("k", .tags = {tag}));
        assert_true(l1_serves(*state, ROW("k", .tags = {tag})));
        for (size_t i = 0; i < size; i++) {
            tag[i] = 'b';
            assert_false(l1_serves(*state, ROW("k", .tags = {tag})));
            tag[i] = 'a';
        }
    }
}

static void the_size_of_a_declared_tag_counts_too(void **state) {
    const char *const run = "aaaaaaaaaaaaaaaaaaaa";
    for (size_t stored = 0; stored <= strlen(run); stored++) {
        l1_put(*state, ROW("k", .tags = {run + stored, "second"}));
        for (size_t asked = 0; asked <= strlen(run); asked++)
            assert_int_equal(l1_serves(*state, ROW("k", .tags = {run + asked, "second"})),
                             asked == stored);
    }
}

static void an_invalid_tag_is_a_miss_and_is_not_read(void **state) {
    l1 *cache = *state;
    l1_put(cache, ROW("k", .tags = {"five!"}));
    const tandem_bytes tags[] = {{NULL, 5}, {"", TANDEM_NOT_A_TAG}};
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        tandem_query query = {.place = tandem_place_of(&cache->local.commons, NULL, BYTES("k")),
                              .tags = &tags[i],
                              .tag_count = 1};
        tandem_buffer value = {0};
        assert_int_equal(tandem_local_get(&cache->local, &query, cache->now_ms, &value, NULL, NULL),
                         TANDEM_MISS);
    }
}

static void many_tags_may_be_declared_in_another_order(void **state) {
    char names[L1_MAX_TAGS][8];
    l1_row stored = {.key = "k", .space = "s"}, asked = stored;
    for (int i = 0; i < L1_MAX_TAGS; i++)
        stored.tags[i] = asked.tags[L1_MAX_TAGS - 1 - i] = FORMAT(names[i], "%d", i);
    l1_put(*state, &stored);
    assert_true(l1_serves(*state, &asked));
    asked.tags[L1_MAX_TAGS / 2] = "s";
    assert_false(l1_serves(*state, &asked));
}

static void a_killed_tag_takes_the_entries_made_before_and_no_others(void **state) {
    l1_put(*state, ROW("before", .tags = {"other", "t"}));
    l1_put(*state, ROW("bystander", .tags = {"other"}));
    l1_kill_tag(*state, "t");
    l1_put(*state, ROW("after", .tags = {"t"}));
    assert_false(l1_serves(*state, ROW("before")));
    assert_true(l1_serves(*state, ROW("bystander")));
    assert_true(l1_serves(*state, ROW("after")));
    l1_kill_tag(*state, "other");
    assert_false(l1_serves(*state, ROW("bystander")));
    assert_true(l1_serves(*state, ROW("after")));
}

static bool kill_the_tag(void *cache) {
    l1_kill_tag(cache, "t");
    return true;
}

static void a_tag_killed_between_the_check_and_the_store_still_takes_the_entry(void **state) {
    assert_int_equal(l1_put(*state, ROW("k", .tags = {"t"}, .allow = kill_the_tag)), TANDEM_OK);
    assert_false(l1_serves(*state, ROW("k")));
}

static bool refuse(void *cache) { return !cache; }

static void a_refused_put_leaves_what_was_there(void **state) {
    l1_put(*state, ROW("k"));
    assert_int_equal(l1_put(*state, ROW("k", .value = "new", .tags = {"t"}, .allow = refuse)),
                     TANDEM_MISS);
    assert_true(l1_serves(*state, ROW("k")));
}

static void a_clear_also_takes_the_reads_under_way(void **state) {
    l1 *cache = *state;
    l1_put(cache, ROW("stored"));
    l1_moment before = l1_now(cache);
    tandem_local_clear(&cache->local);
    assert_int_equal(l1_put(cache, ROW("under way", .began = &before)), TANDEM_MISS);
    l1_put(cache, ROW("after"));
    assert_false(l1_serves(cache, ROW("stored")));
    assert_true(l1_serves(cache, ROW("after")));
}

static bool add_names(void *names, const tandem_sighting *entry) {
    for (size_t i = 0; i < entry->mark_count; i++)
        tandem_builder_add(names,
                           (tandem_bytes){entry->marks[i]->name, entry->marks[i]->name_size});
    return true;
}

static void a_locked_read_shows_the_marks_of_what_it_serves(void **state) {
    l1 *cache = *state;
    l1_put(cache, ROW("k", .tags = {"a", "b"}));
    tandem_query query = {.place = tandem_place_of(&cache->local.commons, NULL, BYTES("k"))};
    tandem_builder names = {0};
    tandem_buffer value = {0};
    tandem_local_get(&cache->local, &query, cache->now_ms, &value, add_names, &names);
    assert_string_equal(tandem_builder_bytes(&names).data, "t:at:b");
    tandem_builder_free(&names);
    tandem_buffer_free(&value);
}

static bool note_made(void *made_ms, const tandem_sighting *entry) {
    *(uint64_t *)made_ms = entry->made_ms;
    return true;
}

static void an_entry_knows_to_the_millisecond_when_its_value_was_made(void **state) {
    l1 *cache = *state;
    const int64_t ages_ms[] = {0, -1, 1, -127, -128, 128, 129, 300000, TANDEM_MAX_TIME_MS};
    tandem_query query = {.place = tandem_place_of(&cache->local.commons, NULL, BYTES("k"))};
    tandem_buffer value = {0};
    for (size_t i = 0; i < 4 * COUNT_OF(ages_ms); i++) {
        const l1_row *row = ROW("k", .age_ms = ages_ms[i / 4], .tags = {i & 1 ? "t" : NULL},
                                .ttl_ms = i & 2 ? TANDEM_MAX_TIME_MS : 0, .not_found = i % 3 == 0);
        l1_put(cache, row);
        uint64_t made_ms = 0;
        tandem_local_get(&cache->local, &query, cache->now_ms, &value, note_made, &made_ms);
        assert_int_equal(made_ms, cache->now_ms - (uint64_t)row->age_ms);
    }
    tandem_buffer_free(&value);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        L1_TEST(keys_and_values_of_every_short_size_come_back_whole),
        L1_TEST(the_longest_key_is_kept_whole),
        L1_TEST(a_put_replaces_and_a_removal_takes_only_its_key),
        L1_TEST(each_namespace_has_its_own_keys),
        L1_TEST(another_schema_is_a_miss),
        L1_TEST(a_reader_may_declare_any_of_the_tags_but_no_other),
        L1_TEST(a_declared_tag_must_match_in_every_byte),
        L1_TEST(the_size_of_a_declared_tag_counts_too),
        L1_TEST(an_invalid_tag_is_a_miss_and_is_not_read),
        L1_TEST(many_tags_may_be_declared_in_another_order),
        L1_TEST(a_killed_tag_takes_the_entries_made_before_and_no_others),
        L1_TEST(a_tag_killed_between_the_check_and_the_store_still_takes_the_entry),
        L1_TEST(a_refused_put_leaves_what_was_there),
        L1_TEST(a_clear_also_takes_the_reads_under_way),
        L1_TEST(a_locked_read_shows_the_marks_of_what_it_serves),
        L1_TEST(an_entry_knows_to_the_millisecond_when_its_value_was_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
