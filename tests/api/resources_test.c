/* Connections, threads, descriptors and memory stay bounded, in health and in an outage. */
#include "checks.h"
#include "support/usage.h"

enum {
    READS = SCALED(8000),
    OWN_CONNECTIONS = 4, /* those that Tandem adds to max_connections */
    MS_PER_PROBE = 20    /* far more often than it should probe */
};

static tandem_status load_nothing_much(tandem_load *load, void *context) {
    (void)context;
    return tandem_load_set_value(load, filler(100));
}

/* Reads a key that has not been read before, on any thread. */
static bool read_new_key(tandem_cache *cache) {
    static atomic_int count;
    tandem_buffer value = {0};
    tandem_status status =
        tandem_get_or_load(cache, numbered("key", count++), NULL, load_nothing_much, NULL, &value);
    tandem_buffer_free(&value);
    return status == TANDEM_OK;
}

static void read_new_keys(tandem_cache *cache) {
    for (int i = 0; i < READS; i++) assert_true(read_new_key(cache));
}

static void open_the_breaker(tandem_cache *cache) {
    assert_eventually(read_new_key(cache) && STAT(cache, breakers_open) == 1);
}

static size_t probes_allowed_since(int64_t began_ms) {
    return OWN_CONNECTIONS + (size_t)(now_ms() - began_ms) / MS_PER_PROBE;
}

static void assert_reads_leave_redis_alone(fixture *f, tandem_cache *cache) {
    open_the_breaker(cache);
    int64_t began_ms = now_ms();
    size_t attempts = proxy_accepted(f->proxy);
    long blocked = times_blocked();
    read_new_keys(cache);
    assert_in_range(times_blocked() - blocked, 0, READS / 10);
    sleep_ms(SHORT_MS);
    assert_in_range(proxy_accepted(f->proxy) - attempts, 0, probes_allowed_since(began_ms));
}

static void with_redis_down_reads_neither_dial_nor_wait(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    partition(f);
    assert_reads_leave_redis_alone(f, cache);
}

static void with_redis_frozen_reads_neither_dial_nor_wait(void **state) {
    fixture *f = *state;
    f->config.redis_timeout_ms = SHORT_MS;
    tandem_cache *cache = open_behind_proxy(f);
    server_freeze(f->redis);
    assert_reads_leave_redis_alone(f, cache);
    server_thaw(f->redis);
}

static void an_outage_is_not_logged_again_while_its_cause_stays(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_cache(f);
    server_kill(f->redis);
    open_the_breaker(cache);
    uint64_t errors = STAT(cache, redis_errors);
    assert_eventually(STAT(cache, redis_errors) >= errors + 2);
    int warnings = log_count(f, TANDEM_LOG_WARNING);
    sleep_ms(1100); /* it may log one error a second */
    errors = STAT(cache, redis_errors);
    assert_eventually(STAT(cache, redis_errors) > errors);
    assert_int_equal(log_count(f, TANDEM_LOG_WARNING), warnings);
}

static void assert_an_outage_holds_nothing_more(fixture *f, void (*stop)(test_server *)) {
    f->config.redis_timeout_ms = SHORT_MS;
    f->config.local_max_bytes = 64L * KIB;
    tandem_cache *cache = open_cache(f);
    stop(f->redis);
    open_the_breaker(cache);
    read_new_keys(cache);
    size_t threads = thread_count(), descriptors = descriptor_count(), heap = heap_bytes();

    for (int round = 0; round < 4; round++) {
        read_new_keys(cache);
        sleep_ms(SHORT_MS); /* for a probe to come and go */
        assert_in_range(thread_count(), 1, threads);
        assert_in_range(descriptor_count(), 1, descriptors + 2);
    }
    assert_eventually(heap_bytes() < heap + (size_t)READS * 4 * 8); /* 8 bytes a read */
}

static void with_redis_down_threads_descriptors_and_memory_stay_flat(void **state) {
    assert_an_outage_holds_nothing_more(*state, server_kill);
}

static void with_redis_frozen_threads_descriptors_and_memory_stay_flat(void **state) {
    assert_an_outage_holds_nothing_more(*state, server_freeze);
}

typedef struct crowd {
    tandem_cache *cache;
    pthread_barrier_t start;
    atomic_int failures;
} crowd;

static void *read_in_the_crowd(void *argument) {
    crowd *c = argument;
    pthread_barrier_wait(&c->start);
    for (int i = 0; i < 2; i++) c->failures += !read_new_key(c->cache);
    return NULL;
}

static void read_on_many_threads(tandem_cache *cache, unsigned count) {
    crowd c = {.cache = cache};
    pthread_t *threads = allocate(count * sizeof *threads);
    pthread_barrier_init(&c.start, NULL, count);
    for (unsigned i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, read_in_the_crowd, &c) == 0);
    for (unsigned i = 0; i < count; i++) pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&c.start);
    free(threads);
    assert_int_equal(c.failures, 0);
}

static void a_thousand_threads_share_max_connections(void **state) {
    fixture *f = *state;
    tandem_cache *cache = open_behind_proxy(f);
    read_on_many_threads(cache, 1000);
    flush(cache);
    assert_in_range(proxy_accepted(f->proxy), 1, f->config.max_connections + OWN_CONNECTIONS);
    assert_int_equal(STAT(cache, redis_errors), 0);
}

static void recovery_opens_no_more_connections_than_normal_work_does(void **state) {
    fixture *f = *state;
    f->config.max_connections = 4;
    tandem_cache *cache = open_behind_proxy(f);
    partition(f);
    open_the_breaker(cache);
    for (int i = 0; i < 1000; i++)
        assert_status(tandem_invalidate(cache, numbered("queued", i)), TANDEM_QUEUED);

    heal(f);
    size_t attempts = proxy_accepted(f->proxy);
    assert_eventually((read_on_many_threads(cache, 50), STAT(cache, fills) >= 500));
    flush(cache);
    assert_in_range(proxy_accepted(f->proxy) - attempts, 1,
                    f->config.max_connections + OWN_CONNECTIONS);
}

static void use_a_cache_and_close_it(fixture *f) {
    tandem_cache *cache = open_cache(f);
    assert_ok(row_update(cache, f->row));
    warm(cache, f->row);
    assert_ok(close_cache(f, cache));
}

static void closing_gives_back_all_that_opening_took(void **state) {
    fixture *f = *state;
    use_a_cache_and_close_it(f); /* a sanitizer starts a thread of its own with the first other */
    size_t threads = thread_count(), descriptors = descriptor_count(), heap = heap_bytes();
    for (int i = 0; i < SCALED(40); i++) use_a_cache_and_close_it(f);
    assert_eventually(thread_count() <= threads);
    assert_int_equal(descriptor_count(), descriptors);
    assert_in_range(heap_bytes(), 0, heap + (size_t)128 * KIB);
}

TEST_MAIN(TEST(with_redis_down_reads_neither_dial_nor_wait),
          TEST(with_redis_frozen_reads_neither_dial_nor_wait),
          TEST(an_outage_is_not_logged_again_while_its_cause_stays),
          TEST(with_redis_down_threads_descriptors_and_memory_stay_flat),
          TEST(with_redis_frozen_threads_descriptors_and_memory_stay_flat),
          TEST(a_thousand_threads_share_max_connections),
          TEST(recovery_opens_no_more_connections_than_normal_work_does),
          TEST_BOTH(closing_gives_back_all_that_opening_took))
