/* Out of memory, a read gives the right value or TANDEM_NO_MEMORY. */
#include "trial.h"

static void check_value(const trial *t, tandem_status status) {
    check_read(status, t->key, t->value.data, t->value.size);
}

static void put_in_farthest_tier(trial *t) {
    t->options.skip_local = t->config.redis_url != NULL;
    warm(t);
    t->options.skip_local = false;
    tandem_buffer_free(&t->value);
}

static void get(trial *t) {
    tandem_status status = tandem_get(t->home, t->key, &t->options, &t->value);
    if (status != TANDEM_MISS || !has_failed()) check_value(t, status);
}

static void peek(trial *t) {
    tandem_status status = tandem_peek(t->home, t->key, &t->options, &t->value);
    if (status != TANDEM_MISS || !has_failed()) check_value(t, status);
}

/* More tags than fit in any of the small arrays. */
static void read_with_many_tags(trial *t) {
    static const char letters[] = "abcdefghijklmnopq";
    static tandem_bytes tags[sizeof letters];
    for (size_t i = 0; i < COUNT_OF(tags); i++) tags[i] = (tandem_bytes){letters, i};
    tags[COUNT_OF(tags) - 1] = t->group;
    t->options.tags = tags;
    t->options.tag_count = COUNT_OF(tags);
    read_row(t);
}

static void reserve(trial *t) {
    tandem_load *load;
    if (!succeeded(tandem_reserve(t->home, t->key, &t->options, &t->value, &load), TANDEM_MISS))
        return;
    assert_int_equal(tandem_load_set_format(load, TANDEM_FORMAT_TEXT), TANDEM_OK);
    assert_int_equal(tandem_load_set_ttl(load, PATIENCE_MS), TANDEM_OK);
    assert_int_equal(tandem_load_set_version(load, row_version), TANDEM_OK);
    succeeded(tandem_load_finish(load, load_row(load, t)), TANDEM_OK);
}

static tandem_status decline_and_fail(tandem_load *load, void *context) {
    (void)context;
    tandem_load_decline(load);
    return tandem_load_fail(load, "the database is down");
}

static void fail_to_load(trial *t) {
    succeeded(tandem_get_or_load(t->home, t->key, NULL, decline_and_fail, NULL, &t->value),
              TANDEM_LOAD_FAILED);
    assert_string_not_equal(tandem_last_error(), "");
}

/* ---- Batches ---- */

/* The row, and a key that is in neither tier. */
typedef struct batch {
    tandem_bytes keys[2];
    tandem_buffer values[2];
    tandem_status statuses[2];
} batch;

static void check_batch(batch *read, tandem_status status, bool loads) {
    tandem_status first_error = TANDEM_OK;
    for (size_t i = 0; i < COUNT_OF(read->keys); i++) {
        if (loads || read->statuses[i] != TANDEM_MISS)
            check_read(read->statuses[i], read->keys[i], read->values[i].data,
                       read->values[i].size);
        if (read->statuses[i] == TANDEM_NO_MEMORY) first_error = TANDEM_NO_MEMORY;
        tandem_buffer_free(&read->values[i]);
    }
    assert_int_equal(status, first_error);
}

static void get_many(trial *t) {
    batch b = {.keys = {t->key, t->group}};
    check_batch(&b, tandem_get_many(t->home, b.keys, 2, &t->options, b.values, b.statuses), false);
}

static void get_many_or_load(trial *t) {
    batch b = {.keys = {t->key, t->group}};
    tandem_status status = tandem_get_many_or_load(t->home, b.keys, 2, &t->options, load_rows, t,
                                                   b.values, b.statuses);
    check_batch(&b, status, true);
}

static void read_batch_async(trial *t, bool loads) {
    if (!succeeded(tandem_async_open(t->cache, &t->async), TANDEM_OK)) return;
    batch b = {.keys = {t->key, t->group}};
    tandem_status status = (loads ? tandem_async_get_many_or_load : tandem_async_get_many)(
        t->async, t->home, b.keys, 2, &t->options, b.values, b.statuses, NULL, NULL);
    check_batch(&b, status == TANDEM_PENDING ? await_event(t).status : status, loads);
}

static void async_get_many(trial *t) { read_batch_async(t, false); }

static void async_get_many_or_load(trial *t) { read_batch_async(t, true); }

/* ---- Refreshes ---- */

static atomic_int retained;

static void *retain(void *context) {
    retained++;
    return tandem_retain_static(context);
}

static void release(void *context) {
    (void)context;
    retained--;
}

static void expire(trial *t) {
    t->options.ttl_ms = 1;
    t->options.stale_ttl_ms = PATIENCE_MS;
    read_row(t);
    assert_int_equal(tandem_flush(t->cache, PATIENCE_MS), TANDEM_OK);
    t->options.ttl_ms = 0;
    sleep_ms(2);
}

static void refresh(trial *t) { read_row(t); }

static void refresh_in_the_background(trial *t) {
    t->options.retain = retain;
    t->options.release = release;
    read_row(t);
    t->options.retain = NULL;
    WAIT_UNTIL(!retained, fail_msg("the context was never released"));
}

/* ---- Without blocking ---- */

static void await_result(trial *t, tandem_status status, bool may_miss, bool is_cancelled) {
    if (status != TANDEM_PENDING) {
        check_value(t, status);
        return;
    }
    tandem_event event = await_event(t);
    if (!(may_miss && event.status == TANDEM_MISS) &&
        !(is_cancelled && event.status == TANDEM_CANCELLED))
        check_read(event.status, t->key, event.value.data, event.value.size);
    if (!event.last) assert_int_equal(await_event(t).kind, TANDEM_EVENT_REFRESHED);
}

static void read_async(trial *t, bool loads, bool cancels) {
    if (!succeeded(tandem_async_open(t->cache, &t->async), TANDEM_OK)) return;
    tandem_call *call;
    tandem_status status = (loads ? tandem_async_get_or_load : tandem_async_get)(
        t->async, t->home, t->key, &t->options, &t->value, NULL, &call);
    if (cancels) tandem_async_cancel(call);
    await_result(t, status, !loads, cancels);
}

static void async_get(trial *t) { read_async(t, false, false); }

static void async_get_or_load(trial *t) { read_async(t, true, false); }

static void async_cancel(trial *t) { read_async(t, true, true); }

static void async_refresh(trial *t) { read_async(t, true, false); }

/* ---- Sharing a load ---- */

static void lead(trial *t) {
    assert_int_equal(tandem_async_open(t->cache, &t->async), TANDEM_OK);
    assert_int_equal(tandem_reserve(t->home, t->key, &t->options, &t->value, &t->load),
                     TANDEM_MISS);
}

static void share_a_load(trial *t) {
    tandem_options patient = t->options;
    patient.wait_timeout_ms = 20;
    tandem_status status =
        tandem_async_get_or_load(t->async, t->home, t->key, &patient, &t->value, NULL, NULL);
    sleep_ms(1); /* for it to join, most of the time */
    succeeded(tandem_load_finish(t->load, load_row(t->load, t)), TANDEM_OK);
    await_result(t, status, false, false);
}

SCENARIOS(BOTH_WAYS(NULL, read_row, ON_NAMESPACE), BOTH_WAYS(NULL, read_row, ON_LATE_TAG),
          BOTH_WAYS(NULL, read_row, ON_INNER_KEY),
          SCENARIO(NULL, read_with_many_tags, ON_TAG, false, ", L1 only"),
          BOTH_WAYS(put_in_farthest_tier, get, ON_LATE_TAG), BOTH_WAYS(NULL, reserve, ON_TAG),
          BOTH_WAYS(NULL, fail_to_load, ON_KEY), BOTH_WAYS(put_in_farthest_tier, get_many, ON_TAG),
          BOTH_WAYS(NULL, get_many_or_load, ON_KEY), BOTH_WAYS(expire, refresh, ON_KEY),
          BOTH_WAYS(expire, refresh_in_the_background, ON_TAG),
          BOTH_WAYS(put_in_farthest_tier, async_get, ON_TAG),
          BOTH_WAYS(NULL, async_get_or_load, ON_TAG), BOTH_WAYS(NULL, async_cancel, ON_KEY),
          SCENARIO(expire, async_refresh, ON_KEY, false, ", L1 only"),
          SCENARIO(put_in_farthest_tier, peek, ON_TAG, false, ", L1 only"),
          SCENARIO(put_in_farthest_tier, async_get_many, ON_TAG, false, ", L1 only"),
          BOTH_WAYS(NULL, async_get_many_or_load, ON_KEY), BOTH_WAYS(lead, share_a_load, ON_TAG))
