/* Holds the manual to its word: the ACLs are read from it. */
#include "deployment.h"

#include <stdio.h>

typedef struct acl {
    char text[1024];
    const char *rules[40];
    size_t count;
} acl;

/* The rules are the words that grant something, between the title's line and an empty one. */
static void read_acl(const char *title, acl *found) {
    char line[256], heading[64], *end = found->text, *rest;
    FORMAT(heading, "# %s\n", title);
    FILE *manual = fopen(MANUAL, "re");
    REQUIRE(manual);
    do REQUIRE(fgets(line, sizeof line, manual));
    while (strcmp(line, heading) != 0);
    while (fgets(line, sizeof line, manual) && !strchr("\n`", line[0]))
        end +=
            strlen(format_into(end, (size_t)(found->text + sizeof found->text - end), "%s", line));
    fclose(manual);
    for (char *word = strtok_r(found->text, " \n", &rest); word;
         word = strtok_r(NULL, " \n", &rest)) {
        REQUIRE(found->count < COUNT_OF(found->rules));
        if (strchr("+~&", word[0])) found->rules[found->count++] = word;
    }
}

static void grant(const test_server *server, const acl *rules, const char *except) {
    server_run(server, "ACL SETUSER tandem reset on >" SECRET);
    for (size_t i = 0; i < rules->count; i++)
        if (rules->rules[i] != except) server_run(server, "ACL SETUSER tandem %s", rules->rules[i]);
    server_run(server, "ACL LOG RESET");
}

/* What an error about a missing rule must name. */
static const char *subject_of(const char *rule) {
    if (rule[0] != '+') return rule[0] == '~' ? "key" : "channel";
    return strchr(rule, '|') ? strchr(rule, '|') + 1 : rule + 1;
}

/* Every kind of invalidation, a read inside a loader, and a wait on another's lease. */
static void use_everything(fixture *f) {
    tandem_cache *first = open_cache(f), *second = open_cache(f);
    for (row_scope scope = BY_KEY; scope <= BY_SET; scope++) {
        test_row *row = database_insert(f->db, numbered("row", (int)scope).data, scope);
        await_caching(first, row);
        assert_ok(row_update(second, row));
        assert_eventually(l1_answers(first, row));
    }
    test_row *derived = database_insert(f->db, "derived", BY_KEY);
    derived->source = f->row;
    test_call *load = start_stalled_load(f, first, derived);
    test_call *wait = start_read(f, second, derived, NULL);
    assert_eventually(STAT(second, lease_waits) > 0);
    assert_int_equal(finish_load(load), 1);
    assert_int_equal(result_of(wait), 1);
    assert_ok(close_cache(f, first));
    assert_ok(close_cache(f, second));
}

void assert_smallest_acl(fixture *f, const char *title, test_server *const *servers, size_t count) {
    acl smallest = {0};
    read_acl(title, &smallest);
    assert_true(smallest.count > 0);
    for (size_t rule = 0; rule < smallest.count; rule++) {
        for (size_t i = 0; i < count; i++) grant(servers[i], &smallest, smallest.rules[rule]);
        assert_refused(f, subject_of(smallest.rules[rule]));
    }
    for (size_t i = 0; i < count; i++) grant(servers[i], &smallest, NULL);
    use_everything(f);
    /* A script may hide a refusal, but this log does not. */
    for (size_t i = 0; i < count; i++) assert_int_equal(server_run(servers[i], "ACL LOG"), 0);
}
