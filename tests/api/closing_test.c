/* Handles that a background refresh opens and closes, while the cache is being closed. */
#include "checks.h"
#include "support/usage.h"

typedef struct refresher {
    test_gate *gate;
    tandem_cache *parent; /* the loader opens a view of it, and closes that */
    tandem_cache *closed_by_loader, *closed_by_release;
    atomic_bool released;
} refresher;

static refresher context;

static tandem_status load_and_close(tandem_load *load, void *argument) {
    refresher *self = argument;
    gate_pass(self->gate);
    if (self->parent) {
        sleep_ms(SHORT_MS); /* the test has very likely begun to close the parent by then */
        tandem_cache *view;
        REQUIRE(tandem_namespace(self->parent, tandem_str("inner"), &view) == TANDEM_OK);
        REQUIRE(tandem_close(view) == TANDEM_OK);
    }
    REQUIRE(tandem_close(self->closed_by_loader) == TANDEM_OK);
    return tandem_load_set_value(load, tandem_str("new"));
}

static void release_and_close(void *argument) {
    refresher *self = argument;
    REQUIRE(tandem_close(self->closed_by_release) == TANDEM_OK);
    self->released = true;
}

/* Gives the cache's only handle: a view, whose refresh has stopped at the gate. If `other` is
 * given, that gets a second handle. */
static tandem_cache *open_refreshing(fixture *f, tandem_cache **other) {
    context = (refresher){.gate = f->gate};
    f->config.stale_ttl_ms = NEVER_MS;
    tandem_cache *cache = open_cache(f), *view = open_view(f, cache, tandem_str("lists"));
    if (other) assert_ok(tandem_namespace(cache, tandem_str("other"), other));
    assert_ok(close_cache(f, cache));
    put_text(view, "key", "old", OPTIONS(.ttl_ms = 1));
    sleep_ms(20);
    gate_close(f->gate, 1);
    assert_ok(
        tandem_get_or_load(view, tandem_str("key"),
                           OPTIONS(.retain = tandem_retain_static, .release = release_and_close),
                           load_and_close, &context, &f->value));
    assert_eventually(f->gate->stopped);
    return view;
}

static void assert_a_refresh_closes_the_cache(fixture *f, tandem_cache **last) {
    assert_ok(close_cache(f, open_cache(f))); /* a sanitizer may start a thread of its own */
    size_t threads = thread_count();
    assert_ok(close_cache(f, open_refreshing(f, last)));
    gate_open(f->gate);
    assert_eventually(context.released && thread_count() <= threads);
    if (!f->redis) return;
    assert_true(has_text(open_view(f, open_cache(f), tandem_str("lists")), "key", "new", NULL));
}

static void a_refreshs_loader_may_close_the_last_handle(void **state) {
    assert_a_refresh_closes_the_cache(*state, &context.closed_by_loader);
}

static void a_refreshs_release_may_close_the_last_handle(void **state) {
    assert_a_refresh_closes_the_cache(*state, &context.closed_by_release);
}

static void a_refresh_may_use_a_view_while_the_last_handle_is_being_closed(void **state) {
    fixture *f = *state;
    context.parent = open_refreshing(f, NULL);
    gate_open(f->gate);
    assert_ok(close_cache(f, context.parent));
    assert_true(context.released);
}

TEST_MAIN(TEST(a_refreshs_loader_may_close_the_last_handle),
          TEST_ALONE(a_refreshs_loader_may_close_the_last_handle),
          TEST(a_refreshs_release_may_close_the_last_handle),
          TEST(a_refresh_may_use_a_view_while_the_last_handle_is_being_closed))
