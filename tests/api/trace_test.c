/* The hooks around each operation. */
#include "async_rig.h"
#include "batch_rig.h"

#include <stdio.h>
#include <tandem/trace.h>

/* "NAME:KEY(" at each beginning and "OUTCOME)" at each end. A span is its operation's name. */
static char story[1024];

#define TELL(...) (void)snprintf(story + strlen(story), sizeof story - strlen(story), __VA_ARGS__)

static void *begin(void *context, const tandem_operation *operation) {
    REQUIRE(context == story);
    if (operation->parent) TELL("%s>", (const char *)operation->parent);
    TELL("%s:%.*s", operation->name, (int)operation->key.size, (const char *)operation->key.data);
    if (operation->count != 1) TELL("%zu", operation->count);
    TELL("(");
    return (void *)operation->name;
}

static void end(void *context, void *span, const tandem_outcome *outcome) {
    static const char *const sources[] = {"", "local", "redis", "shared", "loader", "filter"};
    REQUIRE(context == story && span);
    TELL("%s%s%s)", outcome->status == TANDEM_MISS ? "miss" : "", sources[outcome->source],
         outcome->message);
}

static tandem_cache *open_traced(fixture *f) {
    static const tandem_tracer tracer = {begin, end, story};
    f->config.tracer = &tracer;
    story[0] = '\0';
    return open_cache(f);
}

#define assert_story(expected) (assert_string_equal(story, expected), story[0] = '\0')

static void blocking_reads_surround_their_loads(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_traced(f);
    tandem_bytes key = tandem_str("k");
    assert_true(has_text(cache, "k", NULL, NULL));
    read_bytes(cache, key, key, NULL);
    read_bytes(cache, key, key, NULL);
    assert_ok(tandem_peek(cache, key, NULL, &f->value));
    assert_story("get:k(miss)get_or_load:k(get_or_load>load:k()loader)get_or_load:k(local)"
                 "peek:k(local)");

    BATCH b = batch_of("id", 0, 1);
    assert_ok(
        tandem_get_many_or_load(cache, b.keys, 2, NULL, load_batch, &b, b.values, b.statuses));
    assert_ok(batch_get(cache, &b, NULL));
    assert_story("get_many_or_load:2(get_many_or_load>load:2())get_many:2()");

    tandem_load *load;
    assert_status(tandem_reserve(cache, tandem_str("r"), NULL, &f->value, &load), TANDEM_MISS);
    give_value(load);
    assert_story("reserve:r(miss)load:r()");
}

static void every_way_of_failing_ends_the_spans(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_traced(f);
    f->row->ending = LOAD_FAILS;
    assert_int_equal(row_read(cache, f->row, NULL), READ_FAILED);
    assert_story("get_or_load:user:1(get_or_load>load:user:1(" ROW_FAILURE ")" ROW_FAILURE ")");
    f->row->ending = LOAD_EXITS_THREAD;
    result_of(start_read(f, cache, f->row, NULL));
    assert_story("get_or_load:user:1(get_or_load>load:user:1(cancelled)cancelled)");
    assert_status(tandem_get(cache, (tandem_bytes){NULL, 1}, NULL, &f->value), TANDEM_INVALID);
    assert_story("get:(key is NULL)");

    f->config.tracer = &(tandem_tracer){.begin = begin};
    assert_error(tandem_open(&f->config, &cache), TANDEM_INVALID, "both begin and end");
}

static void writes_are_named(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_traced(f);
    tandem_bytes name = tandem_str("n");
    tandem_guard *guard;
    put_text(cache, "k", "value", NULL);
    assert_ok(tandem_invalidate(cache, name));
    assert_ok(tandem_invalidate_tag(cache, name));
    assert_ok(tandem_clear(cache));
    assert_ok(tandem_invalidate_many(cache, (tandem_target[2]){{.name = name}}, 2, NULL));
    assert_ok(tandem_write_begin(cache, name, &guard));
    assert_ok(tandem_write_end(guard, NULL));
    assert_story("set:k()invalidate:n()invalidate_tag:n()clear:()invalidate_many:2()"
                 "write_begin:n()write_end:n()");
}

static void asynchronous_calls_end_with_their_event_or_with_closing(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_traced(f);
    ASYNC *async = open_async(cache);
    tandem_bytes key = tandem_str("k");
    load_key(async, cache, key);
    assert_ok(tandem_async_get(async, cache, key, NULL, &f->value, NULL, NULL));
    assert_story("get_or_load:k(get_or_load>load:k()loader)get:k(local)");

    assert_status(tandem_async_set(async, cache, key, key, NULL, NULL), TANDEM_PENDING);
    assert_true(is_readable(async, PATIENCE_MS));
    assert_story("set:k(");
    next_result(async, TANDEM_OK);
    BATCH b = batch_of("id", 0, 1);
    assert_status(
        tandem_async_get_many(async, cache, b.keys, 2, NULL, b.values, b.statuses, NULL, NULL),
        TANDEM_PENDING);
    next_result(async, TANDEM_OK);
    assert_story(")get_many:2()");

    start_call(async, cache, tandem_str("late"), NULL, NULL);
    tandem_load *load = next_load(async);
    assert_status(tandem_async_set(async, cache, key, key, NULL, NULL), TANDEM_PENDING);
    close_async(&async);
    give_value(load);
    assert_story("get_or_load:late(get_or_load>load:late(set:k(cancelled)))");
}

TEST_MAIN(TEST_ALONE(blocking_reads_surround_their_loads),
          TEST_ALONE(every_way_of_failing_ends_the_spans), TEST(writes_are_named),
          TEST(asynchronous_calls_end_with_their_event_or_with_closing))
