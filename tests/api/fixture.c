#include "checks.h"

#include <stdio.h>
#include <unistd.h>

static void record_log_line(void *context, tandem_log_level level, const char *message) {
    fixture *f = context;
    pthread_mutex_lock(&f->log_lock);
    size_t used = strlen(f->log);
    snprintf(f->log + used, sizeof f->log - used, "%s\n", message);
    f->log_counts[level]++;
    pthread_mutex_unlock(&f->log_lock);
}

bool logged(fixture *f, const char *text) {
    pthread_mutex_lock(&f->log_lock);
    bool found = strstr(f->log, text) != NULL;
    pthread_mutex_unlock(&f->log_lock);
    return found;
}

int log_count(fixture *f, tandem_log_level level) {
    pthread_mutex_lock(&f->log_lock);
    int count = f->log_counts[level];
    pthread_mutex_unlock(&f->log_lock);
    return count;
}

int fixture_set_up(void **state) {
    const variant *chosen = *state;
    fixture *f = *state = allocate(sizeof *f);
    pthread_mutex_init(&f->log_lock, NULL);
    f->db = database_create();
    f->row = database_insert(f->db, "user:1", chosen->scope);
    f->gate = &database_insert(f->db, "gate", BY_KEY)->gate;

    f->config = (tandem_config)TANDEM_CONFIG_INIT;
    f->config.name = "shop";
    f->config.local_policy = chosen->policy;
    f->config.local_ttl_ms = f->config.not_found_ttl_ms = f->config.max_staleness_ms = NEVER_MS;
    f->config.redis_timeout_ms = f->config.wait_timeout_ms = f->config.max_load_ms = NEVER_MS;
    f->config.log = record_log_line;
    f->config.log_context = f;
    if (chosen->has_redis) {
        f->redis = server_create();
        server_start(f->redis, NULL);
        f->config.redis_url = f->redis->url;
    }
    return 0;
}

/* Also runs after a failed assertion, so it first lifts whatever could keep a thread waiting. */
int fixture_tear_down(void **state) {
    fixture *f = *state;
    while (f->child_count) kill_child(f, f->children[0]);
    database_open_gates(f->db);
    if (f->proxy) {
        proxy_set(f->proxy, PROXY_ALL, PROXY_PASS);
        proxy_throttle(f->proxy, 0);
    }
    while (f->call_count) call_destroy(f->calls[--f->call_count]);
    while (f->handle_count) tandem_close(f->handles[--f->handle_count]);

    if (f->proxy) proxy_destroy(f->proxy);
    if (f->spare) server_destroy(f->spare);
    if (f->redis) server_destroy(f->redis);
    database_destroy(f->db);
    tandem_buffer_free(&f->value);
    pthread_mutex_destroy(&f->log_lock);
    free(f);
    return 0;
}

static tandem_cache *own(fixture *f, tandem_cache *handle) {
    REQUIRE(f->handle_count < COUNT_OF(f->handles));
    return f->handles[f->handle_count++] = handle;
}

static tandem_cache *open_at(fixture *f, const char *url) {
    tandem_config config = f->config;
    config.redis_url = url;
    tandem_cache *cache;
    assert_ok(tandem_open(&config, &cache));
    return own(f, cache);
}

tandem_cache *open_cache(fixture *f) { return open_at(f, f->config.redis_url); }

tandem_cache *open_behind_proxy(fixture *f) {
    if (!f->proxy) f->proxy = proxy_create(f->redis->port);
    return open_at(f, proxy_url(f->proxy));
}

void partition(fixture *f) {
    if (!f->spare) f->spare = server_create(); /* never started: a port that refuses */
    proxy_redirect(f->proxy, f->spare->port);
    proxy_cut(f->proxy, PROXY_ALL);
}

void heal(fixture *f) { proxy_redirect(f->proxy, f->redis->port); }

tandem_cache *open_peer(fixture *f, tandem_cache *cache) {
    return f->config.redis_url ? open_cache(f) : cache;
}

tandem_cache *open_view(fixture *f, tandem_cache *parent, tandem_bytes name) {
    tandem_cache *view;
    assert_ok(tandem_namespace(parent, name, &view));
    return own(f, view);
}

tandem_status close_cache(fixture *f, tandem_cache *cache) {
    for (size_t i = 0; i < f->handle_count; i++)
        if (f->handles[i] == cache) f->handles[i] = f->handles[--f->handle_count];
    return tandem_close(cache);
}

test_call *start_read(fixture *f, tandem_cache *cache, test_row *row, tandem_options *options) {
    REQUIRE(f->call_count < COUNT_OF(f->calls));
    return f->calls[f->call_count++] = call_start(cache, row, options);
}

test_call *start_stalled_load(fixture *f, tandem_cache *cache, test_row *row) {
    gate_close(&row->gate, 1);
    test_call *call = start_read(f, cache, row, NULL);
    assert_eventually(row->gate.stopped == 1);
    return call;
}

test_call *start_waiting_read(fixture *f, tandem_cache *cache, test_row *row) {
    test_call *call = start_read(f, cache, row, NULL);
    assert_eventually(call_is_at_rest(call));
    return call;
}

int result_of(test_call *call) {
    assert_eventually(call->done);
    return call->result;
}

int finish_load(test_call *call) {
    gate_open(&call->row->gate);
    return result_of(call);
}

pid_t start_child(fixture *f, void (*body)(fixture *f)) {
    REQUIRE(f->child_count < COUNT_OF(f->children));
    pid_t child = child_fork();
    if (child) return f->children[f->child_count++] = child;
    /* Or a failure would jump back into cmocka, and the child would run the remaining tests. */
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* NOLINT(concurrency-mt-unsafe) */
    body(f);
    _exit(0);
}

static void forget_child(fixture *f, pid_t child) {
    for (size_t i = 0; i < f->child_count; i++)
        if (f->children[i] == child) f->children[i] = f->children[--f->child_count];
}

int status_of_child(fixture *f, pid_t child) {
    int status = -1;
    assert_eventually(child_ended(child, &status));
    forget_child(f, child);
    return status;
}

void kill_child(fixture *f, pid_t child) {
    child_kill(child);
    forget_child(f, child);
}
