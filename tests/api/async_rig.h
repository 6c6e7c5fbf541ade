/* A test as its own event loop. */
#ifndef TANDEM_TESTS_ASYNC_RIG_H
#define TANDEM_TESTS_ASYNC_RIG_H

#include "checks.h"

#include <poll.h>
#include <tandem/async.h>

/* A tandem_async that is closed at the end of its block. */
#define ASYNC __attribute__((cleanup(close_async))) tandem_async

static inline tandem_async *open_async(tandem_cache *cache) {
    tandem_async *async;
    assert_ok(tandem_async_open(cache, &async));
    return async;
}

static inline void close_async(tandem_async **async) {
    tandem_async_close(*async);
    *async = NULL;
}

static inline bool is_readable(const tandem_async *async, int timeout_ms) {
    return poll(&(struct pollfd){tandem_async_fd(async), POLLIN, 0}, 1, timeout_ms) == 1;
}

static inline tandem_event next_event(tandem_async *async) {
    tandem_event event;
    while (!tandem_async_next(async, &event)) assert_true(is_readable(async, PATIENCE_MS));
    return event;
}

/* Starts a read that L1 must not answer. */
static inline tandem_call *start_call(tandem_async *async, tandem_cache *cache, tandem_bytes key,
                                      tandem_options *options, void *context) {
    tandem_buffer value = {0};
    tandem_call *call;
    assert_status(tandem_async_get_or_load(async, cache, key, options, &value, context, &call),
                  TANDEM_PENDING);
    tandem_buffer_free(&value);
    return call;
}

static inline tandem_load *next_load(tandem_async *async) {
    tandem_event event = next_event(async);
    assert_int_equal(event.kind, TANDEM_EVENT_LOAD);
    assert_false(event.last);
    return event.load;
}

/* The next event must be a call's result, and its last. */
static inline tandem_event next_result(tandem_async *async, tandem_status status) {
    tandem_event event = next_event(async);
    assert_int_equal(event.kind, TANDEM_EVENT_DONE);
    assert_string_equal(tandem_status_text(event.status), tandem_status_text(status));
    assert_true(event.last);
    return event;
}

/* Gives a load the value "value". Can be a thread's function. */
static inline void *give_value(void *load) {
    tandem_status status = tandem_load_set_value(load, tandem_str("value"));
    REQUIRE(tandem_load_finish(load, status) == TANDEM_OK);
    return NULL;
}

static inline tandem_event next_value(tandem_async *async) {
    tandem_event event = next_result(async, TANDEM_OK);
    assert_int_equal(event.value.size, strlen("value"));
    assert_string_equal(event.value.data, "value");
    return event;
}

/* A whole read that has to load. */
static inline void load_key(tandem_async *async, tandem_cache *cache, tandem_bytes key) {
    start_call(async, cache, key, NULL, NULL);
    give_value(next_load(async));
    next_value(async);
}

#endif
