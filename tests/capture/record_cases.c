/* What a capture holds, as the lab reads it back. */
#include "rig.h"
#include "support/child.h"

#include <poll.h>
#include <pthread.h>
#include <tandem/async.h>

#define NAME tandem_str

static tandem_status load_with_a_late_tag(tandem_load *load, void *context) {
    tandem_load_add_tag(load, NAME("late"));
    tandem_load_set_ttl(load, 100000);
    return load_seven(load, context);
}

static void reads_and_writes_have_their_sizes_ttls_tags_and_namespaces(void **state) {
    rig *r = *state;
    tandem_cache *cache = open_cache(r), *lists;
    assert_ok(tandem_namespace(cache, NAME("lists"), &lists));
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.tags = (tandem_bytes[]){NAME("team")};
    options.tag_count = 1;
    options.ttl_ms = 50000;
    for (int i = 0; i < 2; i++)
        assert_ok(tandem_get_or_load(lists, NAME("key"), &options, load_with_a_late_tag, NULL,
                                     &r->value));
    assert_int_equal(tandem_get(cache, NAME("key"), &options, &r->value), TANDEM_MISS);
    assert_ok(tandem_set(cache, NAME("key"), NAME("abc"), &options));
    assert_ok(tandem_invalidate(lists, NAME("key")));
    assert_ok(tandem_invalidate_tag(lists, NAME("late")));
    assert_ok(tandem_clear(lists));
    assert_ok(tandem_clear(cache));
    tandem_close(lists);
    tandem_close(cache);

    assert_ok(read_back(r));
    assert_string_equal(transcript(r), "rA:7BCD rA:7BCD rE:1B? sE:3B iA tD tC c");
    const tandem_request *requests = r->read.requests;
    assert_in_range(requests[0].ttl_ms, 100000, 100000 + PATIENCE_MS);
    assert_int_equal(requests[1].ttl_ms, requests[0].ttl_ms);
    assert_int_equal(requests[3].ttl_ms, 50000);
    assert_int_equal(requests[0].key_size, 3);
    assert_int_equal(r->read.facts.all_reads, 3);
    assert_int_equal(r->read.facts.local_ttl_ms, r->config.local_ttl_ms);
}

static tandem_status load_from_another_key(tandem_load *load, void *cache) {
    read_keys(cache, 0, 1);
    return load_seven(load, NULL);
}

static void a_value_is_tagged_with_the_keys_that_its_loader_read(void **state) {
    rig *r = *state;
    tandem_cache *cache = open_cache(r);
    assert_ok(
        tandem_get_or_load(cache, NAME("outer"), NULL, load_from_another_key, cache, &r->value));
    assert_ok(tandem_invalidate(cache, NAME("user:0")));
    tandem_close(cache);
    assert_ok(read_back(r));
    assert_string_equal(transcript(r), "rA:7 rB:7C tC iA");
}

static void read_async(tandem_cache *cache, const char *key, tandem_buffer *value) {
    tandem_async *async;
    tandem_event event;
    assert_ok(tandem_async_open(cache, &async));
    if (tandem_async_get(async, cache, NAME(key), NULL, value, NULL, NULL) == TANDEM_PENDING)
        while (!tandem_async_next(async, &event))
            assert_int_equal(
                poll(&(struct pollfd){tandem_async_fd(async), POLLIN, 0}, 1, PATIENCE_MS), 1);
    tandem_async_close(async);
}

static void every_kind_of_read_is_recorded_once_under_its_instance(void **state) {
    rig *r = *state;
    use_redis(r);
    tandem_cache *first = open_cache(r), *second = open_cache(r);
    read_keys(first, 0, 3);
    assert_ok(tandem_flush(first, PATIENCE_MS));
    read_keys(second, 0, 1);

    tandem_buffer values[3] = {{0}};
    tandem_status statuses[3];
    tandem_bytes keys[] = {NAME("user:0"), NAME("user:1"), NAME("nobody")};
    assert_ok(tandem_get_many(second, keys, 3, NULL, values, statuses));
    for (int i = 0; i < 3; i++) tandem_buffer_free(&values[i]);
    for (int i = 0; i < 2; i++) read_async(second, "user:2", &r->value);
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.info = &(tandem_info){0};
    assert_ok(tandem_get(first, keys[0], &options, &r->value));
    options.fresh = true;
    assert_ok(tandem_get_or_load(first, keys[0], &options, load_seven, NULL, &r->value));
    assert_int_equal(tandem_peek(first, keys[2], NULL, &r->value), TANDEM_MISS);
    assert_ok(tandem_flush(first, PATIENCE_MS));
    assert_ok(tandem_flush(second, PATIENCE_MS));

    assert_ok(read_back(r));
    assert_string_equal(transcript(r),
                        "rA:7 rB:7 rC:7 rA:7 rA:7 rB:7? rD:1? rC:7? rC:7 rA:7 rA:7!");
    for (size_t i = 0; i < r->read.count; i++)
        assert_int_equal(r->read.requests[i].client != r->read.requests[0].client, i >= 3 && i < 9);
    tandem_close(first);
    tandem_close(second);
}

static void instances_sample_the_same_keys_and_all_of_their_reads(void **state) {
    enum { KEYS = 2000 };
    rig *r = *state;
    r->config.capture_one_in = 10;
    const char *policies[] = {"default", "lru"};
    for (int i = 0; i < 2; i++) {
        r->config.local_policy = policies[i];
        tandem_cache *cache = open_cache(r);
        read_keys(cache, 0, KEYS);
        read_keys(cache, 0, KEYS);
        tandem_close(cache);
    }
    assert_ok(read_back(r));
    size_t sampled = r->read.count / 4;
    assert_in_range(sampled, KEYS / 10 - 50, KEYS / 10 + 50); /* the secret fixes the number */
    for (size_t i = 0; i < r->read.count; i++)
        assert_int_equal(r->read.requests[i].key, r->read.requests[i % sampled].key);
    assert_int_equal(r->read.facts.one_key_in, 10);
    assert_int_equal(r->read.facts.all_reads, 4 * KEYS);
}

static uint64_t capture_one_key(rig *r, const char *secret) {
    r->config.capture_secret = secret;
    tandem_cache *cache = open_cache(r);
    read_keys(cache, 0, 1);
    tandem_close(cache);
    return read_back(r) == TANDEM_OK ? r->read.requests[0].key : 0;
}

static void another_secret_gives_other_names_that_cannot_be_mixed(void **state) {
    rig *r = *state;
    uint64_t first = capture_one_key(r, "the first of two secrets");
    write_file(r, "w", NAME(""));
    uint64_t second = capture_one_key(r, "the second of two secrets");
    assert_true(first && second && first != second);
    assert_int_equal(capture_one_key(r, "the first of two secrets"), 0);
    assert_has(tandem_last_error(), "capture_secret are mixed");
}

enum { THREADS = 3, CHILDREN = 3, KEYS_EACH = 500 };

static void *read_on_a_thread(void *cache) {
    read_keys(cache, 0, KEYS_EACH);
    return NULL;
}

static void read_on_threads(tandem_cache *cache) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, read_on_a_thread, cache));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

/* Under TSan a child can start threads only if its parent had none. */
#ifdef __SANITIZE_THREAD__
enum { INHERITS = false };
#else
enum { INHERITS = true };
#endif

static void threads_and_forked_children_share_a_file_and_lose_nothing(void **state) {
    rig *r = *state;
    tandem_cache *cache = INHERITS ? open_cache(r) : NULL;
    if (cache) read_on_threads(cache); /* no child may write these again */
    pid_t children[CHILDREN];
    fflush(NULL);
    for (int i = 0; i < CHILDREN; i++) {
        children[i] = child_fork();
        if (children[i]) continue;
        if (!cache) cache = open_cache(r);
        read_on_threads(cache);
        _Exit(tandem_flush(cache, PATIENCE_MS) != TANDEM_OK);
    }
    for (int i = 0, status = -1; i < CHILDREN; i++) {
        WAIT_UNTIL(child_ended(children[i], &status), fail());
        assert_int_equal(status, 0);
    }
    tandem_close(cache);

    assert_ok(read_back(r));
    assert_int_equal(r->read.facts.instances, CHILDREN + INHERITS);
    assert_int_equal(r->read.count, (CHILDREN + INHERITS) * THREADS * KEYS_EACH);
    assert_int_equal(r->read.facts.all_reads, r->read.count);
    for (size_t i = 1; i < r->read.count; i++)
        assert_true(r->read.requests[i - 1].time_ms <= r->read.requests[i].time_ms);
}

int test_recording(void) {
    const struct CMUnitTest tests[] = {
        TEST(reads_and_writes_have_their_sizes_ttls_tags_and_namespaces),
        TEST(a_value_is_tagged_with_the_keys_that_its_loader_read),
        TEST(every_kind_of_read_is_recorded_once_under_its_instance),
        TEST(instances_sample_the_same_keys_and_all_of_their_reads),
        TEST(another_secret_gives_other_names_that_cannot_be_mixed),
        TEST(threads_and_forked_children_share_a_file_and_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
