/* Out of memory, an invalidation holds here at once, and reaches Redis and the others later. */
#include "trial.h"

static tandem_options with_everything(void) {
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.version = row_version;
    options.position = tandem_str("0/16B6C50");
    options.repeat_after_ms = TANDEM_MAX_TIME_MS;
    return options;
}

static void invalidate(trial *t) {
    row_version++;
    tandem_target target = target_of(t);
    if (target.kind == TANDEM_TARGET_KEY)
        check_write(tandem_invalidate(t->cache, target.name));
    else if (target.kind == TANDEM_TARGET_TAG)
        check_write(tandem_invalidate_tag(t->cache, target.name));
    else
        check_write(tandem_clear(t->home));
}

/* The row's own target comes last, when there has been most chance to lose it. */
static void invalidate_many(trial *t) {
    tandem_target targets[] = {
        {.kind = TANDEM_TARGET_KEY, .name = t->group, .version = ++row_version}, target_of(t)};
    tandem_options options = with_everything();
    check_write(tandem_invalidate_many(t->cache, targets, COUNT_OF(targets), &options));
    for (size_t i = 0; i < COUNT_OF(targets); i++) check_write(targets[i].status);
}

/* A set that cannot store its value still invalidates. */
static void check_set(tandem_status status) {
    if (status != TANDEM_NO_MEMORY || !has_failed()) check_write(status);
}

static void set(trial *t) {
    tandem_options options = t->options;
    options.version = ++row_version;
    check_set(tandem_set(t->home, t->key, row_text(t->key), &options));
}

static void guard(trial *t) {
    tandem_status status = tandem_write_begin(t->home, t->key, &t->guard);
    if (!t->guard) {
        assert_false(succeeded(status, TANDEM_OK));
        return;
    }
    check_write(status);
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.version = ++row_version;
    check_write(tandem_write_end(t->guard, &options));
}

/* ---- Without blocking ---- */

static void open_async(trial *t) {
    warm(t);
    assert_int_equal(tandem_async_open(t->cache, &t->async), TANDEM_OK);
}

/* A call that could not begin has done nothing, and has said so. True if it is to be made again. */
static bool was_refused(tandem_status status) {
    if (succeeded(status, TANDEM_PENDING)) return false;
    failing_stop();
    return true;
}

static void async_set(trial *t) {
    row_version++;
    while (was_refused(
        tandem_async_set(t->async, t->home, t->key, row_text(t->key), &t->options, NULL)));
    check_set(await_event(t).status);
}

static void async_invalidate(trial *t) {
    row_version++;
    tandem_target target = target_of(t);
    tandem_options options = with_everything();
    while (was_refused(tandem_async_invalidate(t->async, t->cache, &target, 1, &options, NULL)));
    check_write(await_event(t).status);
    check_write(target.status);
}

static void async_guard(trial *t) {
    while (was_refused(tandem_async_write_begin(t->async, t->home, t->key, &t->guard, NULL)));
    tandem_status status = await_event(t).status;
    if (!t->guard) {
        assert_false(succeeded(status, TANDEM_OK));
        return;
    }
    check_write(status);
    row_version++;
    while (was_refused(tandem_async_write_end(t->async, t->guard, NULL, NULL)));
    check_write(await_event(t).status);
}

SCENARIOS(BOTH_WAYS(warm, invalidate, ON_INNER_KEY), BOTH_WAYS(warm, invalidate, ON_TAG),
          BOTH_WAYS(warm, invalidate, ON_NAMESPACE), BOTH_WAYS(warm, invalidate, ON_ROOT),
          BOTH_WAYS(warm, invalidate_many, ON_NAMESPACE), BOTH_WAYS(warm, set, ON_TAG),
          BOTH_WAYS(warm, guard, ON_KEY), BOTH_WAYS(open_async, async_set, ON_TAG),
          BOTH_WAYS(open_async, async_invalidate, ON_KEY),
          BOTH_WAYS(open_async, async_guard, ON_KEY))
