/* What a change invalidates. */
#include "rules_support.h"

/* A row is its cells a, b, c and v with '|' between them. "?" is unknown, "N" is NULL, "=" is
 * unchanged, and what starts with '~' is opaque. Cells that are left out are unknown. */
static void parse_row(const char *row, tandem_cell cells[4]) {
    for (size_t i = 0; row && *row; i++) {
        tandem_bytes text = {row, strcspn(row, "|")};
        cells[i] = (tandem_cell){*row == '?'   ? TANDEM_CELL_UNKNOWN
                                 : *row == 'N' ? TANDEM_CELL_NULL
                                 : *row == '=' ? TANDEM_CELL_UNCHANGED
                                 : *row == '~' ? TANDEM_CELL_OPAQUE
                                               : TANDEM_CELL_TEXT,
                                 text};
        row += text.size + (row[text.size] == '|');
    }
}

static const char *apply_to(const tandem_rules *rules, const char *table, const char *old_row,
                            const char *new_row) {
    static transcript out;
    out.size = 0;
    out.text[0] = '\0';
    const tandem_bytes names[] = {{"a", 1}, {"b", 1}, {"C", 1}, {"v", 1}};
    tandem_cell before[4] = {{0}}, after[4] = {{0}};
    parse_row(old_row, before);
    parse_row(new_row, after);
    tandem_change_kind kind = old_row ? (new_row ? TANDEM_CHANGE_UPDATE : TANDEM_CHANGE_DELETE)
                                      : (new_row ? TANDEM_CHANGE_INSERT : TANDEM_CHANGE_TABLE);
    if (!table) kind = TANDEM_CHANGE_EVERYTHING;
    tandem_change change = {kind, tandem_str("s"), tandem_str(table), names, 4, before, after};
    assert_int_equal(tandem_rules_apply(rules, &change, write_event, &out), TANDEM_OK);
    return out.text;
}

/* `rule` is the fields of one about the table t. No rows at all is a change to the whole table. */
static const char *apply(const char *rule, const char *old_row, const char *new_row) {
    char yaml[512];
    tandem_rules *rules = load_rules(FORMAT(yaml, "rules: [{table: t, %s}]", rule));
    const char *events = apply_to(rules, "t", old_row, new_row);
    tandem_rules_free(rules);
    return events;
}
#define CHECK(rule, old_row, new_row, events)                                                      \
    assert_string_equal(apply(rule, old_row, new_row), events)

static void both_rows_count_and_a_shared_name_comes_once(void **state) {
    (void)state;
    const char *rule = "invalidate: [key: 'u:{a}', tag: 't:{b}', {key: m, within: [x, 't:{b}']}]";
    CHECK(rule, NULL, "1|8", "key u:1, tag t:8, key x/t:8/m");
    CHECK(rule, "1|8", NULL, "key u:1, tag t:8, key x/t:8/m");
    CHECK(rule, "1|8", "=|9", "key u:1, tag t:8, tag t:9, key x/t:8/m, key x/t:9/m");
    CHECK("invalidate: [namespace: 'n{c}', {all: true, within: w}]", NULL, "||3",
          "namespace n3, all w/");
}

static void an_update_counts_unless_the_watched_columns_are_provably_unchanged(void **state) {
    (void)state;
    const char *rule = "columns: [b], invalidate: [{key: 'u:{a}', version: v}]";
    CHECK(rule, "1|x|p|1", "1|x|q|2", "");
    CHECK(rule, "1|~x", "1|~x", "");
    CHECK(rule, "1|N", "1|N", "");
    CHECK(rule, "1|?", "1|=", "");
    CHECK(rule, "1|~x", "1|~y", "key u:1");
    CHECK(rule, "1|N", "1||", "key u:1");
    CHECK(rule, "1|?", "1|?", "key u:1");
    CHECK(rule, "1|x", "2|x", "key u:1, key u:2");
    CHECK("columns: [absent], invalidate: [key: 'u:{a}']", "1", "1", "key u:1");
    CHECK("invalidate: [key: 'u:{a}']", "1|x|y|1", "1|x|y|1", "key u:1");
}

static void what_is_not_known_widens_as_little_as_is_certain(void **state) {
    (void)state;
    const char *nested = "invalidate: [{key: 'k{c}', within: [lists, 't:{b}']}]";
    CHECK(nested, NULL, "1|8|~", "all lists/t:8/!");
    CHECK(nested, "1|?|3", "1|8|3", "all lists/!, key lists/t:8/k3");
    CHECK(nested, "1|?|3", "1|=|3", "all lists/!");
    CHECK(nested, NULL, NULL, "all lists/!");
    CHECK("invalidate: [key: top, tag: 't{absent}', key: 'u{b}']", NULL, "1", "key top, all!");
    CHECK("invalidate: [key: top, tag: t]", NULL, NULL, "key top, tag t");

    const char *cheap = "fallback_tag: users, invalidate: [{key: 'u{a}', within: w},"
                        " {tag: 't{b}', fallback_tag: 'org{c}'}]";
    CHECK(cheap, "?|?|5", NULL, "tag users!, tag org5!");
    CHECK(cheap, "?|?|N", NULL, "tag users!, all!");
    CHECK(cheap, NULL, NULL, "tag users!, all!");
}

static void a_null_names_nothing_unless_the_template_spells_it(void **state) {
    (void)state;
    CHECK("invalidate: [tag: 't{a}', tag: 't:{a|none}', tag: 't:{a|}']", NULL, "N",
          "tag t:none, tag t:");
    CHECK("invalidate: [{key: '{a}', within: '{b}'}, key: '{b}{a}']", NULL, "N|?", "");
}

static void values_stay_text(void **state) {
    (void)state;
    CHECK("invalidate: [key: '{{{a}}}:{b:ascii_lower}']", NULL, "{b}*|BÖb", "key {{b}*}:bÖb");
    const char *page = "invalidate: [url: '/u/{a}/x?q={b}']";
    CHECK(page, NULL, "../é? #%\r\n|..", "url /u/..%2F%C3%A9%3F%20%23%25%0D%0A/x?q=..");
    CHECK(page, NULL, "...|/", "url /u/.../x?q=%2F");
    CHECK(page, NULL, "..|q", "surrogate_key tandem-all!");
    CHECK(page, NULL, ".|q", "surrogate_key tandem-all!");
    CHECK("invalidate: [url: '/{a}{b}']", NULL, ".|.", "surrogate_key tandem-all!");
    CHECK("invalidate: [url: '/{a}/{b}']", NULL, "|host", "surrogate_key tandem-all!");
}

static void a_name_that_the_cache_would_refuse_invalidates_nothing(void **state) {
    (void)state;
    static char row[20000];
    memset(row, '/', TANDEM_MAX_KEY_SIZE - 1);
    const char *rule = "invalidate: [key: 'k{a}']";
    assert_int_equal(strlen(apply(rule, NULL, row)), strlen("key ") + TANDEM_MAX_KEY_SIZE);
    row[TANDEM_MAX_KEY_SIZE - 1] = '/';
    CHECK(rule, NULL, row, "");
    CHECK("invalidate: [url: '/{a}']", NULL, row, "surrogate_key tandem-all!");
    memset(row, 'x', sizeof row - 1);
    CHECK("invalidate: [surrogate_key: '{a}']", NULL, row, "surrogate_key tandem-all!");
}

static void pages_are_purged_after_the_cache(void **state) {
    (void)state;
    const char *rule = "fallback_surrogate_key: us, invalidate: [surrogate_key: 'u {a}', key: k]";
    CHECK(rule, NULL, "1", "key k, surrogate_key u 1");
    CHECK(rule, NULL, NULL, "key k, surrogate_key us!");
}

static void only_the_new_row_states_a_version_and_only_once(void **state) {
    (void)state;
    const char *rule = "invalidate: [{key: 'u{a}', version: v}]";
    CHECK(rule, "1|||6", "1|||7", "key u1 v7");
    CHECK(rule, "1|||6", "2|||7", "key u1, key u2 v7");
    CHECK(rule, "1|||6", NULL, "key u1");
    CHECK(rule, NULL, "1|||9223372036854775807", "key u1 v9223372036854775807");
    CHECK(rule, NULL, "1|||9223372036854775808", "key u1");
    CHECK(rule, NULL, "1|||-1", "key u1");
    CHECK("repeat_after: 2s, invalidate: [{key: k, version: v}, {tag: t, repeat_after: 0}]", NULL,
          "|||7", "key k v7, key k +2000, tag t");
}

static void the_filter_learns_of_each_key_that_a_row_gains(void **state) {
    (void)state;
    const char *rule = "fallback_tag: f, invalidate: [{new_key: 'u{a}', within: w}]";
    CHECK(rule, NULL, "1", "new_key w/u1");
    CHECK(rule, "1", "1", "key w/u1");
    CHECK(rule, "?", "2", "tag f!, new_key w/u2");
    CHECK(rule, NULL, "?", "all!");
}

static void tables_match_by_schema_and_by_cascade(void **state) {
    (void)state;
    tandem_rules *rules =
        load_rules("rules:\n- {table: S.Users, invalidate: [key: here]}\n"
                   "- {table: other.users, invalidate: [key: there]}\n"
                   "- {table: posts, fallback_tag: posts, cascades_from: {teams: [a]},"
                   "   invalidate: [key: 'p{a}']}\n");
    assert_string_equal(apply_to(rules, "users", NULL, "1"), "key here");
    assert_string_equal(apply_to(rules, "user", NULL, "1"), "");
    assert_string_equal(apply_to(rules, NULL, NULL, NULL), "key here, key there, tag posts!");
    assert_string_equal(apply_to(rules, "teams", NULL, "1"), "");
    assert_string_equal(apply_to(rules, "teams", "1|x", "1|y"), "");
    assert_string_equal(apply_to(rules, "teams", "1", "2"), "tag posts!");
    assert_string_equal(apply_to(rules, "teams", "1", NULL), "tag posts!");
    assert_true(tandem_rules_cover(rules, tandem_str(""), tandem_str("users")));
    assert_false(tandem_rules_cover(rules, tandem_str("third"), tandem_str("users")));
    assert_true(
        tandem_rules_use_column(rules, tandem_str(""), tandem_str("teams"), tandem_str("A")));
    assert_false(
        tandem_rules_use_column(rules, tandem_str(""), tandem_str("users"), tandem_str("a")));
    tandem_rules_free(rules);
}

/* Whether `events` has `event`, or a stand-in for a namespace that holds it. */
static bool covers(const char *events, const char *event) {
    char wanted[64];
    if (strstr(events, event) || strstr(events, "all!")) return true;
    const char *name = strchr(event, ' ') + 1;
    for (const char *end = strchr(name, '/'); end; end = strchr(end + 1, '/'))
        if (strstr(events, FORMAT(wanted, "all %.*s!", (int)(end + 1 - name), name))) return true;
    return false;
}

static void hiding_values_never_invalidates_less(void **state) {
    (void)state;
    tandem_rules *rules =
        load_rules("rules:\n- {table: t, columns: [c], invalidate: [{key: "
                   "'k{a}', within: [w, 'n{b}']}, {key: '{b|z}', within: 'x{a}'}]}");
    /* Each of the six cells takes each of three values, and each set of them is hidden. */
    for (int values = 0; values < 729; values++) {
        char rows[] = "a|b|c\0a|b|c", exact[256];
        for (int i = 0, rest = values; i < 12; i += 2, rest /= 3) rows[i] = "12N"[rest % 3];
        FORMAT(exact, "%s", apply_to(rules, "t", rows, rows + 6));
        for (int hidden = 1 + values % 3; hidden < 64; hidden += 3) {
            char seen[sizeof rows], event[64];
            memcpy(seen, rows, sizeof rows);
            for (size_t i = 0; i < 6; i++)
                if (hidden >> i & 1) seen[2 * i] = '?';
            const char *events = apply_to(rules, "t", seen, seen + 6);
            for (const char *at = exact; *at; at += strlen(event), at += strspn(at, ", "))
                if (!covers(events, FORMAT(event, "%.*s", (int)strcspn(at, ","), at)))
                    fail_msg("%s to %s gives %s, without %s", seen, seen + 6, events, event);
        }
    }
    tandem_rules_free(rules);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_rows_count_and_a_shared_name_comes_once),
        cmocka_unit_test(an_update_counts_unless_the_watched_columns_are_provably_unchanged),
        cmocka_unit_test(what_is_not_known_widens_as_little_as_is_certain),
        cmocka_unit_test(a_null_names_nothing_unless_the_template_spells_it),
        cmocka_unit_test(values_stay_text),
        cmocka_unit_test(a_name_that_the_cache_would_refuse_invalidates_nothing),
        cmocka_unit_test(pages_are_purged_after_the_cache),
        cmocka_unit_test(only_the_new_row_states_a_version_and_only_once),
        cmocka_unit_test(the_filter_learns_of_each_key_that_a_row_gains),
        cmocka_unit_test(tables_match_by_schema_and_by_cascade),
        cmocka_unit_test(hiding_values_never_invalidates_less)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
