/* The page's commands, run by the real redis-cli: on one primary or, with --cluster, on Cluster. */
#include "deploy/deployment.h"
#include "page.h"

#include <stdio.h>
#include <tandem/filter.h>

/* A block of plain commands goes to redis-cli, and any other to the shell. On Cluster they start at
 * the one node that would wrongly take an announcement. */
static void run_block(const fixture *f, const char *heading) {
    const char *block = page_block(heading);
    const test_server *replica =
        topology ? topology_partner(topology, topology_primary(topology, slot_of(CHANNEL))) : NULL;
    const char *runner = strstr(block, "redis-cli") ? "sh -e"
                         : topology                 ? "(echo GET " CHANNEL
                                      "; sed 's/^PUBLISH/SPUBLISH/') | redis-cli -c -u \"$URL\""
                                    : "redis-cli -u \"$URL\"";
    char command[256];
    FORMAT(command, "export URL=%s; %s >/dev/null", replica ? replica->url : f->config.redis_url,
           runner);
    FILE *input = popen(command, "w");
    REQUIRE(input && fputs(block, input) >= 0);
    assert_int_equal(pclose(input), 0);
    if (!replica) return;
    redisReply *calls = server_command(replica, "INFO commandstats");
    assert_null(strstr(calls->str, "cmdstat_spublish"));
    freeReplyObject(calls);
}

/* ---- What each block kills, and what it leaves ---- */

enum { USER, DERIVED, TAGGED_EARLY, TAGGED_LATE, PAGE, DEEP_PAGE, OTHER, ENTRIES };
static const char *const keys[ENTRIES] = {"user:1", "derived", "user:2", "user:3",
                                          "page:1", "page:1",  "other"};

typedef struct instance {
    tandem_cache *cache, *homes[ENTRIES];
} instance;

static instance open_instance(fixture *f) {
    instance opened = {.cache = open_cache(f)};
    for (int i = 0; i < ENTRIES; i++) opened.homes[i] = opened.cache;
    opened.homes[PAGE] = open_view(f, opened.cache, tandem_str("lists"));
    opened.homes[DEEP_PAGE] = open_view(f, opened.homes[PAGE], tandem_str("acme"));
    return opened;
}

/* Reads the database for an entry, and leaves the load unfinished. */
static tandem_load *begin_load(fixture *f, const instance *on, int entry) {
    tandem_load *load;
    tandem_options *options = entry == TAGGED_EARLY ? TAGGED("team:8") : NULL;
    assert_status(
        tandem_reserve(on->homes[entry], tandem_str(keys[entry]), options, &f->value, &load),
        TANDEM_MISS);
    if (entry == DERIVED)
        tandem_get(on->cache, tandem_str("user:1"), OPTIONS(.outer = load), &f->value);
    if (entry == TAGGED_LATE) assert_ok(tandem_load_add_tag(load, tandem_str("team:8")));
    assert_ok(tandem_load_set_value(load, tandem_str("old")));
    return load;
}

static void assert_entries(const instance *on, unsigned dead, tandem_options *options) {
    for (int i = 0; i < ENTRIES; i++)
        if (!has_text(on->homes[i], keys[i], dead & 1U << i ? NULL : "old", options))
            fail_msg("entry %d should be %s", i, dead & 1U << i ? "dead" : "alive");
}

/* The commands come either after the values are cached, or while they are being loaded. */
static void assert_kills_when(fixture *f, const char *heading, unsigned dead, bool mid_load) {
    instance on = open_instance(f);
    for (int i = 0; i < ENTRIES; i++)
        assert_ok(tandem_invalidate(on.homes[i], tandem_str(keys[i])));
    await_announcements(on.cache, topology ? 2 * ENTRIES : ENTRIES);
    tandem_load *loads[ENTRIES];
    for (int i = 0; i < ENTRIES; i++) loads[i] = begin_load(f, &on, i);
    uint64_t heard = STAT(on.cache, invalidations_received);
    if (mid_load) run_block(f, heading);
    for (int i = 0; i < ENTRIES; i++) assert_ok(tandem_load_finish(loads[i], TANDEM_OK));
    flush(on.cache);
    if (!mid_load) {
        assert_entries(&on, 0, FRESH);
        run_block(f, heading);
    }
    await_announcements(on.cache, heard + 2);
    assert_entries(&on, dead, NULL);
    assert_entries(&on, dead, FRESH);
}

static void assert_kills(fixture *f, const char *heading, unsigned dead) {
    assert_kills_when(f, heading, dead, false);
    assert_kills_when(f, heading, dead, true);
}

static void a_key(void **state) { assert_kills(*state, "A key", 1 << USER | 1 << DERIVED); }

static void a_key_in_a_namespace(void **state) {
    assert_kills(*state, "A key in a namespace", 1 << PAGE);
}

static void a_tag(void **state) {
    assert_kills(*state, "A tag", 1 << TAGGED_EARLY | 1 << TAGGED_LATE);
}

static void a_namespace(void **state) {
    assert_kills(*state, "A namespace", 1 << PAGE | 1 << DEEP_PAGE);
}

static void everything(void **state) {
    assert_kills(*state, topology ? "Everything, on Cluster" : "Everything, on one primary", ~0U);
}

/* ---- Filters, floors and guards ---- */

static tandem_status read_through(fixture *f, tandem_cache *cache, tandem_filter *filter) {
    return tandem_get(cache, tandem_str("user:1"), OPTIONS(.filter = filter), &f->value);
}

static void a_new_row_passes_the_filters_of_present_and_future_instances(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    tandem_filter *filter, *later_filter;
    tandem_build *build, *unfinished;
    assert_ok(tandem_filter_open(cache, &filter));
    assert_ok(tandem_build_begin(filter, 10, 0.01, &build));
    assert_ok(tandem_build_publish(build, NEVER_MS));
    assert_ok(tandem_build_begin(filter, 10, 0.01, &unfinished));
    assert_eventually(read_through(f, cache, filter) == TANDEM_NOT_FOUND);

    run_block(f, "A new row, where readers use a filter");
    assert_eventually(read_through(f, cache, filter) == TANDEM_MISS);
    assert_status(tandem_build_publish(unfinished, NEVER_MS), TANDEM_UNAVAILABLE);
    tandem_cache *later = open_cache(f);
    assert_ok(tandem_filter_open(later, &later_filter));
    assert_status(read_through(f, later, later_filter), TANDEM_MISS);
    tandem_filter_close(later_filter);
    tandem_filter_close(filter);
}

static void a_floor_keeps_out_older_versions(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    run_block(f, "A version");
    put_text(cache, "user:1", "twelve", OPTIONS(.version = 12));
    assert_true(has_text(cache, "user:1", NULL, FRESH));
    put_text(cache, "user:1", "thirteen", OPTIONS(.version = 13));
    assert_true(has_text(cache, "user:1", "thirteen", FRESH));
}

static void a_guard_that_the_commands_delete_comes_back(void **state) {
    fixture *f = *state;
    tandem_cache *writer = open_cache(f), *other = open_cache(f);
    tandem_guard *guard;
    assert_ok(tandem_write_begin(writer, tandem_str("user:1"), &guard));
    run_block(f, "A key");
    put_text(other, "user:1", "uncommitted", NULL);
    assert_eventually(has_text(other, "user:1", NULL, FRESH));
    put_text(other, "user:1", "uncommitted", NULL);
    assert_true(has_text(other, "user:1", NULL, FRESH));
    assert_ok(tandem_write_end(guard, NULL));
}

#define EACH_TEST(ON)                                                                              \
    ON(a_key), ON(a_key_in_a_namespace), ON(a_tag), ON(a_namespace), ON(everything),               \
        ON(a_new_row_passes_the_filters_of_present_and_future_instances),                          \
        ON(a_floor_keeps_out_older_versions), ON(a_guard_that_the_commands_delete_comes_back)

int main(int argc, char **argv) {
    const struct CMUnitTest alone[] = {EACH_TEST(TEST)}, shared[] = {EACH_TEST(SHARED)};
    if (argc > 1 && !strcmp(argv[1], "--cluster"))
        return run_on_topology(TOPOLOGY_CLUSTER, shared, COUNT_OF(shared), argv + 1);
    return cmocka_run_group_tests(alone, NULL, NULL) != 0;
}
