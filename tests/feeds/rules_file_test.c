/* Reading a rules file, and matching keys to its patterns. */
#include "base/draw.h"
#include "rules_support.h"

#include <regex.h>

#define HEAD "version: 1\n"
#define RULE HEAD "rules:\n- table: t\n"
#define TARGET RULE "  invalidate:\n  - "
#define PATTERN HEAD "patterns:\n- "

static void assert_has(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("expected \"%s\" in \"%s\"", part, text);
}

static void each_mistake_is_reported_with_its_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "1: a rules file starts with `version: 1`"},
        {"rules: []", "1: a rules file starts with"},
        {"future: x\nversion: 2", "2: the file has version 2"},
        {HEAD "rule: []", "2: unknown field 'rule' in the file; its fields are version, rules,"},
        {HEAD "rules: []\nrules: []", "3: `rules` is given twice"},
        {HEAD "---\nrules: []", "3: a second YAML document"},
        {HEAD "rules:\n\t- table: t",
         "3: found character that cannot start any token; indent with"},
        {HEAD "# caf\xe9\n\n", "2: invalid trailing UTF-8 octet; save the file as UTF-8"},
        {HEAD "rules: *gone", "2: found undefined alias"},
        {HEAD "rules: [[[[[[[[[[[[[[[[[[", "2: this is nested too deeply"},
        {HEAD "rules:\n- users", "3: a rule must be a mapping"},
        {HEAD "rules:\n- invalidate: [key: a]", "3: a rule needs `table`"},
        {HEAD "rules:\n- table: a.b.c", "3: 'a.b.c' is neither TABLE nor SCHEMA.TABLE"},
        {HEAD "rules:\n- table: public.\"T\"", "3: name one table"},
        {RULE, "3: a rule needs `invalidate`"},
        {RULE "  columns: a, b", "4: 'a, b' is not one column"},
        {RULE "  columns:", "4: `columns` has no value"},
        {RULE "  repeat_after: 500", "4: `repeat_after` is '500'; give whole numbers with units"},
        {RULE "  repeat_after: 99999d", "4: `repeat_after` is '99999d'"},
        {RULE "  types: {a: money}", "4: unknown type 'money'"},
        {RULE "  types: {a: date, a: char}", "4: 'a' is given twice"},
        {TARGET "key: {id}", "5: YAML read `key` as a mapping; put quotes"},
        {TARGET "key: {id}:posts", "put quotes around text that has braces"},
        {TARGET "key: [a, b]", "5: `key` takes one value"},
        {TARGET "key: null", "5: `key` has no value"},
        {TARGET "key: \"a\\0\"", "5: `key` has a NUL"},
        {TARGET "key: a{id", "5: in \"a{id\": a '{' is not closed"},
        {TARGET "key: a}", "5: in \"a}\": a '}' closes nothing"},
        {TARGET "key: >\n      a{id}\n", "5: in \"a{id}?\": it ends with a line break"},
        {TARGET "key: a{}", "5: in \"a{}\": a placeholder has no name"},
        {TARGET "key: a{ id }", "spaces around its name"},
        {TARGET "key: a{id:upper}", "options are :ascii_lower and :any"},
        {TARGET "key: \"{{id}}\"\n    key: b", "6: `key` is given twice"},
        {TARGET "key: a\n    tag: b", "6: one target has both `key` and `tag`"},
        {TARGET "within: a", "5: a target needs one of"},
        {TARGET "tag: a\n    within: b", "6: `within` does not go with `tag`"},
        {TARGET "tag: a\n    version: v", "6: `version` does not go with `tag`"},
        {TARGET "all: false", "5: write `all: true`"},
        {TARGET "url: https://{host}/a", "a URL starts with '/', or with a literal host"},
        {TARGET "url: https://shop{x}/a", "a URL starts with"},
        {TARGET "url: /a b", "write a space in a URL as %20"},
        {PATTERN "owner: me", "3: a pattern needs `key`"},
        {PATTERN "key: a{x}{y}", "placeholders need text between them"},
        {PATTERN "key: a{x}\n- key: a{y}", "4: line 3 already has this pattern"},
        {PATTERN "key: a{x}\n  query: SELECT {y}",
         "4: the query has {y}, but the pattern does not"},
        {PATTERN "key: a{x}\n  query: SELECT '%{x}'", "4: {x} is inside quotes"},
        {PATTERN "key: a{x}\n  query: SELECT {x", "4: a '{' in the query is not closed"},
        {PATTERN "key: a\n  query: /* select */ DELETE FROM t", "4: the query must be a SELECT"},
        {PATTERN "key: a\n  query: SELECT 1; DROP TABLE t", "4: the query must be one statement"},
        {PATTERN "key: a{x}\n  query: SELECT $1", "4: the query has $1; write a placeholder"},
    };
    transcript problems;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(try_rules(tandem_str(cases[i][0]), &problems));
        assert_has(problems.text, cases[i][1]);
    }
}

static void all_mistakes_are_reported_and_the_first_is_the_error(void **state) {
    (void)state;
    transcript problems;
    assert_null(try_rules(tandem_str(TARGET "key: a}\n  - tag:\npatterns: [ttl: 1s]"), &problems));
    assert_has(problems.text, "one, 6: `tag` has no value, 7: a pattern needs `key`");
    assert_has(tandem_last_error(), ":5: in \"a}\"");

    tandem_rules *rules;
    assert_int_equal(tandem_rules_load("/", &rules), TANDEM_INVALID);
    assert_string_equal(tandem_last_error(), "/: Is a directory");
    assert_int_equal(tandem_rules_load("/dev/zero", &rules), TANDEM_INVALID);
    assert_has(tandem_last_error(), "4 MiB at most");
}

static void aliases_work_but_cannot_blow_up(void **state) {
    (void)state;
    tandem_rules_free(load_rules("rules: [{table: a, invalidate: &t [key: k]},"
                                 "        {table: b, invalidate: *t}]"));
    transcript yaml = {0}, problems;
    write_down(&yaml, HEAD "rules: [&r {table: t, invalidate: [&k {key: %04000d}", 0);
    for (int i = 0; i < 4000; i++) write_down(&yaml, i < 2000 ? ", *k" : i == 2000 ? "]}" : ", *r");
    write_down(&yaml, "]");
    assert_null(try_rules(tandem_str(yaml.text), &problems));
    assert_string_equal(problems.text,
                        "2: the rules take more than 32 MiB once their aliases are expanded");
}

static void a_file_may_be_saved_as_windows_does(void **state) {
    (void)state;
    const char text[] = "version: 1\r\npatterns:\r\n- key: k\r\n";
    char utf8[64], utf16[2 * sizeof text] = "\xff\xfe";
    for (size_t i = 0; text[i]; i++) utf16[2 * i + 2] = text[i];
    tandem_bytes files[] = {tandem_str(FORMAT(utf8, "\xef\xbb\xbf%s", text)),
                            {utf16, sizeof utf16}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        transcript problems;
        tandem_rules *rules = try_rules(files[i], &problems);
        assert_non_null(tandem_rules_match(rules, NULL, 0, tandem_str("k"), NULL));
        tandem_rules_free(rules);
    }
}

static void a_query_gets_parameters_and_keeps_its_own_braces(void **state) {
    (void)state;
    tandem_rules *rules =
        load_rules("patterns:\n- key: u:{id}\n  within: t:{team}\n  ttl: 1h30m\n  query: |\n"
                   "    SELECT '{}', 'it''s' -- it's {id}\n"
                   "    WHERE {id} IN (a, {team}) OR b = {id}\n");
    const tandem_pattern *pattern = tandem_rules_pattern(rules, 0);
    assert_string_equal(pattern->sql,
                        "SELECT '{}', 'it''s' -- it's {id}\nWHERE $1 IN (a, $2) OR b = $3\n");
    assert_int_equal(pattern->parameter_count, 3);
    assert_memory_equal(pattern->parameters, ((size_t[]){1, 0, 1}), 3 * sizeof(size_t));
    assert_string_equal(pattern->placeholders[0], "team");
    assert_int_equal(pattern->ttl_ms, 90 * 60000);
    assert_null(tandem_rules_pattern(rules, 1));
    tandem_rules_free(rules);
}

static const char *match(const tandem_rules *rules, const char *within, const char *key) {
    static transcript out;
    out = (transcript){0};
    tandem_bytes values[TANDEM_MAX_PLACEHOLDERS], space = tandem_str(within);
    const tandem_pattern *pattern =
        tandem_rules_match(rules, &space, within != NULL, tandem_str(key), values);
    for (size_t i = 0; pattern && i < pattern->placeholder_count; i++)
        write_down(&out, " %s=%.*s", pattern->placeholders[i], (int)values[i].size,
                   (const char *)values[i].data);
    return pattern ? out.text : "none";
}

static void a_key_matches_the_most_literal_pattern(void **state) {
    (void)state;
    tandem_rules *rules = load_rules("patterns:\n- key: user:{id}\n- key: user:me\n"
                                     "- key: q:{text:any}:{page}\n- key: '{{{slot}}}'\n"
                                     "- {key: 'm:{team}:{n}', within: 'team:{team}'}");
    assert_string_equal(match(rules, NULL, "user:7"), " id=7");
    assert_string_equal(match(rules, NULL, "user:me"), "");
    assert_string_equal(match(rules, NULL, "user:7:posts"), "none");
    assert_string_equal(match(rules, NULL, "user:"), "none");
    assert_string_equal(match(rules, "team:8", "user:7"), "none");
    assert_string_equal(match(rules, NULL, "q:a:b:2"), " text=a:b page=2");
    assert_string_equal(match(rules, NULL, "{x}"), " slot=x");
    assert_string_equal(match(rules, "team:8", "m:8:1"), " team=8 n=1");
    assert_string_equal(match(rules, "team:8", "m:9:1"), "none");
    tandem_rules_free(rules);
}

/* With backtracking, this would not end. */
static void matching_is_not_exponential(void **state) {
    (void)state;
    tandem_rules *rules = load_rules("patterns: [key: '{a}x{b}x{c}x{d}x{e}x{f}x{g}x{h}x{i}x{j}y']");
    char key[TANDEM_MAX_KEY_SIZE + 1] = "";
    memset(key, 'x', TANDEM_MAX_KEY_SIZE);
    assert_string_equal(match(rules, NULL, key), "none");
    key[TANDEM_MAX_KEY_SIZE - 1] = 'y';
    assert_has(match(rules, NULL, key), " h=x i=x j=xxx");
    tandem_rules_free(rules);
}

static void matching_agrees_with_regular_expressions(void **state) {
    (void)state;
    tandem_rules *rules = load_rules("patterns: [key: '{a}x{b:any}:x{c}-{d:any}']");
    regex_t expression;
    assert_int_equal(regcomp(&expression, "^[^:]+x.+:x[^:]+-.+$", REG_EXTENDED | REG_NOSUB), 0);
    uint64_t seed = 7;
    int matches = 0;
    for (int round = 0; round < 3000; round++) {
        char key[20] = "";
        for (size_t i = 0; i < sizeof key - 1; i++) key[i] = "xx:-"[draw(&seed, 4)];
        bool is_match = tandem_rules_match(rules, NULL, 0, tandem_str(key), NULL);
        assert_int_equal(is_match, !regexec(&expression, key, 0, NULL, 0));
        matches += is_match;
    }
    assert_in_range(matches, 100, 2900);
    regfree(&expression);
    tandem_rules_free(rules);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mistake_is_reported_with_its_line),
        cmocka_unit_test(all_mistakes_are_reported_and_the_first_is_the_error),
        cmocka_unit_test(aliases_work_but_cannot_blow_up),
        cmocka_unit_test(a_file_may_be_saved_as_windows_does),
        cmocka_unit_test(a_query_gets_parameters_and_keeps_its_own_braces),
        cmocka_unit_test(a_key_matches_the_most_literal_pattern),
        cmocka_unit_test(matching_is_not_exponential),
        cmocka_unit_test(matching_agrees_with_regular_expressions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
