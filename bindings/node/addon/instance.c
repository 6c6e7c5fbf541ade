/* Opening and closing a cache and its views. */
#include "addon.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* clang-format off */
#define CONFIG_NUMBERS(X)                                                                          \
    X(ttl_ms) X(ttl_jitter_percent) X(not_found_ttl_ms) X(schema) X(local_ttl_ms)                  \
    X(local_max_bytes) X(local_shards) X(max_staleness_ms) X(redis_timeout_ms) X(wait_timeout_ms)  \
    X(max_load_ms) X(stale_ttl_ms) X(refresh_ahead_percent) X(max_concurrent_loads)                \
    X(max_loads_per_second) X(max_queued_loads) X(outage_staleness_ms) X(replica_lag_ms)           \
    X(max_connections) X(capture_one_in) X(capture_max_bytes) X(verify_one_in) X(verify_grace_ms)
#define CONFIG_TEXTS(X)                                                                            \
    X(name) X(redis_url) X(local_policy) X(failover) X(guarded_reads) X(tls_ca_file)               \
    X(tls_cert_file) X(tls_key_file) X(tls_server_name) X(capture_path) X(capture_secret)
/* clang-format on */

/* ---- Settings ---- */

/* Makes `*text` a copy of the value or, if that is not given, of itself. */
static bool copy_text(frame *f, napi_value value, const char **text) {
    bool is_wanted = is_given(f, value) || *text;
    if (is_given(f, value)) *text = to_bytes(f, value).data;
    if (*text) *text = strdup(*text);
    return *text || !is_wanted;
}

static napi_value setting(const frame *f, const char *name) {
    napi_value value = NULL;
    napi_get_named_property(f->env, f->args[0], name, &value);
    return value;
}

static bool take_config(frame *f, tandem_config *config) {
    bool copied = true;
    *config = (tandem_config)TANDEM_CONFIG_INIT;
#define TAKE_NUMBER(field) napi_get_value_int64(f->env, setting(f, #field), &config->field);
#define TAKE_TEXT(field) copied &= copy_text(f, setting(f, #field), &config->field);
    CONFIG_NUMBERS(TAKE_NUMBER)
    CONFIG_TEXTS(TAKE_TEXT)
    return copied;
}

static tandem_status supply_credentials(void *context, tandem_credentials *credentials) {
    instance *self = context;
    pthread_mutex_lock(&self->lock);
    tandem_status status = tandem_credentials_set(credentials, self->user, self->password);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static instance *to_instance(const frame *f) { return to_view(f, to_id(f, f->args[0]))->owner; }

/* Only those given before it opens make the library ask for any. */
napi_value js_credentials(frame *f) {
    instance *self = to_instance(f);
    const char *user = NULL, *password = NULL;
    bool copied = copy_text(f, f->args[1], &user) && copy_text(f, f->args[2], &password);
    if (copied) {
        pthread_mutex_lock(&self->lock);
        if (!self->password) self->config.credentials = supply_credentials;
        const char *old_user = self->user, *old_password = self->password;
        self->user = user, self->password = password;
        user = old_user, password = old_password;
        pthread_mutex_unlock(&self->lock);
    }
    free((void *)user);
    free((void *)password);
    return copied ? answer(f, TANDEM_OK) : answer_no_memory(f);
}

/* ---- Opening ---- */

static tandem_status open_cache(job *self) {
    instance *opened = self->subject;
    tandem_cache *cache = NULL;
    tandem_status status = tandem_open(&opened->config, &cache);
    opened->base.pointer = cache;
    return status == TANDEM_OK ? tandem_async_open(cache, &opened->async) : status;
}

/* Without Redis, opening does no I/O. So a bad option can be refused at once, in either case. */
static tandem_status check_config(tandem_config config) {
    config.redis_url = config.capture_path = NULL;
    config.log = NULL;
    tandem_cache *cache = NULL;
    tandem_status status = tandem_open(&config, &cache);
    tandem_close(cache);
    return status;
}

napi_value js_create(frame *f) {
    instance *self = resource_create(f->addon, instance_kind, sizeof *self);
    if (!self) return answer_no_memory(f);
    self->base.owner = self;
    self->addon = f->addon;
    pthread_mutex_init(&self->lock, NULL);
    self->log_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    napi_value error = NULL;
    if (!take_config(f, &self->config))
        error = answer_no_memory(f);
    else if (self->log_fd < 0)
        error = answer_with(f, TANDEM_SYSTEM, "the process is out of descriptors");
    else
        error = answer(f, check_config(self->config));
    self->config.log = instance_log;
    self->config.log_context = self->config.credentials_context = self;
    f->addon->reply->id = self->base.id;
    if (error) resource_destroy(f->addon, &self->base);
    return error;
}

napi_value js_open(frame *f) {
    job planned = {.run = open_cache, .subject = to_instance(f)};
    if (is_given(f, f->args[1])) return job_start(f, planned, f->args[1]);
    return answer(f, open_cache(&planned));
}

napi_value js_descriptors(frame *f) {
    const instance *self = to_instance(f);
    napi_value both = NULL, events = NULL, log = NULL;
    napi_create_array(f->env, &both);
    napi_create_int32(f->env, tandem_async_fd(self->async), &events);
    napi_create_int32(f->env, self->log_fd, &log);
    napi_set_element(f->env, both, 0, events);
    napi_set_element(f->env, both, 1, log);
    return both;
}

/* ---- Closing ---- */

static tandem_status flush_cache(job *self) { return tandem_flush(self->subject, self->number); }

napi_value js_flush(frame *f) {
    job planned = {.run = flush_cache,
                   .subject = to_instance(f)->base.pointer,
                   .number = to_integer(f, f->args[1])};
    return job_start(f, planned, f->args[2]);
}

/* The cache's own handle goes last, so that it is flushed once. */
static tandem_status close_cache(job *self) {
    instance *closed = self->subject;
    tandem_async_close(closed->async);
    closed->async = NULL;
    resources_free(closed);
    tandem_cache *cache = closed->base.pointer;
    closed->base.pointer = NULL;
    return tandem_close(cache);
}

napi_value js_close(frame *f) {
    job planned = {.run = close_cache, .subject = to_instance(f)};
    resources_withdraw(planned.subject);
    napi_value error = job_start(f, planned, f->args[1]);
    if (error) close_cache(&planned);
    return error;
}

void instance_kind(resource *entry) {
    instance *self = entry->owner;
    resources_withdraw(self);
    close_cache(&(job){.subject = self});
#define FREE_TEXT(field) free((void *)self->config.field);
    CONFIG_TEXTS(FREE_TEXT)
    free((void *)self->user);
    free((void *)self->password);
    instance_drop_lines(self);
    if (self->log_fd >= 0) close(self->log_fd);
    pthread_mutex_destroy(&self->lock);
}

/* ---- Views and statistics ---- */

void view_kind(resource *view) { tandem_close(view->pointer); }

napi_value js_namespace(frame *f) {
    instance *owner = to_instance(f);
    size_t depth = 0;
    const tandem_bytes *path = to_list(f, f->args[1], &depth);
    resource *view = path ? resource_create(f->addon, view_kind, sizeof *view) : NULL;
    if (!view) return answer_no_memory(f);
    resource_adopt(owner, view);
    tandem_status status = TANDEM_OK;
    for (size_t i = 0; i < depth && status == TANDEM_OK; i++) {
        tandem_cache *inner = NULL;
        status = tandem_namespace(i ? view->pointer : owner->base.pointer, path[i], &inner);
        tandem_close(view->pointer);
        view->pointer = inner;
    }
    f->addon->reply->id = view->id;
    napi_value error = answer(f, status);
    if (error) resource_destroy(f->addon, view);
    return error;
}

static napi_value from_count(const frame *f, uint64_t count) {
    napi_value number = NULL;
    napi_create_double(f->env, (double)count, &number);
    return number;
}

napi_value js_stats(frame *f) {
    tandem_stats stats = tandem_get_stats(to_view(f, to_id(f, f->args[0]))->pointer);
    napi_value all = NULL;
    napi_create_object(f->env, &all);
#define PUT_STATISTIC(name, help)                                                                  \
    napi_set_named_property(f->env, all, #name, from_count(f, stats.name));
    TANDEM_STATS(PUT_STATISTIC, PUT_STATISTIC)
    napi_value times = NULL;
    napi_create_array(f->env, &times);
    for (uint32_t i = 0; i < TANDEM_LOAD_BUCKETS; i++)
        napi_set_element(f->env, times, i, from_count(f, stats.load_times[i]));
    napi_set_named_property(f->env, all, "load_times", times);
    return all;
}

napi_value js_metrics(frame *f) {
    uint32_t count = 0;
    napi_get_array_length(f->env, f->args[0], &count);
    tandem_cache **caches = (tandem_cache **)frame_allocate(f, count * sizeof(tandem_cache *));
    if (!caches) return answer_no_memory(f);
    for (uint32_t i = 0; i < count; i++) {
        napi_value id = NULL;
        napi_get_element(f->env, f->args[0], i, &id);
        caches[i] = to_view(f, to_id(f, id))->pointer;
    }
    tandem_buffer text = {0};
    napi_value error = answer(f, tandem_metrics_text(caches, count, &text));
    napi_value result = error ? error : from_text(f, text.data);
    tandem_buffer_free(&text);
    return result;
}
