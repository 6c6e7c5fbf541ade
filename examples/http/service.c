#include "service.h"

#include "database.h"

#include <event2/buffer.h>
#include <stdio.h>
#include <stdlib.h>

/* The context of a call. libevent keeps a request until it is answered, even if its client goes. */
typedef struct exchange {
    struct evhttp_request *request;
    tandem_target target; /* of a write: it must last until the event */
} exchange;

static void reply(struct evhttp_request *request, tandem_status status, const char *message,
                  tandem_bytes value, tandem_source source) {
    bool is_read = evhttp_request_get_command(request) == EVHTTP_REQ_GET;
    if (status == TANDEM_NOT_FOUND) {
        evhttp_send_error(request, HTTP_NOTFOUND, NULL);
    } else if (status >= TANDEM_INVALID) {
        fprintf(stderr, "%s\n", message);
        evhttp_send_error(request, status == TANDEM_OVERLOADED ? HTTP_SERVUNAVAIL : HTTP_INTERNAL,
                          NULL);
    } else if (is_read) {
        struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
        evhttp_add_header(headers, "Content-Type", "application/octet-stream");
        evhttp_add_header(headers, "X-Cache",
                          source == TANDEM_FROM_LOCAL    ? "local"
                          : source == TANDEM_FROM_REDIS  ? "redis"
                          : source == TANDEM_FROM_SHARED ? "shared"
                                                         : "database");
        evbuffer_add(evhttp_request_get_output_buffer(request), value.data, value.size);
        evhttp_send_reply(request, HTTP_OK, "OK", NULL);
    } else { /* TANDEM_QUEUED too: the row is committed, and its invalidation is retried */
        evhttp_send_reply(request, HTTP_NOCONTENT, "No Content", NULL);
    }
}

/* Commits first: invalidating first would let a reader cache the old row again. */
static tandem_status start_write(service *s, exchange *e, const char *id, const char **message) {
    struct evbuffer *body = evhttp_request_get_input_buffer(e->request);
    tandem_bytes row = {evbuffer_pullup(body, -1), evbuffer_get_length(body)};
    if (!database_write(id, row)) {
        *message = "cannot write the row";
        return TANDEM_SYSTEM;
    }
    e->target = (tandem_target){.kind = TANDEM_TARGET_KEY, .name = tandem_str(id)};
    return tandem_async_invalidate(s->async, s->cache, &e->target, 1, NULL, e);
}

static void start(service *s, exchange *e, const char *id) {
    tandem_info info = {.source = TANDEM_FROM_NOWHERE};
    tandem_options options = TANDEM_OPTIONS_INIT;
    options.info = &info;
    const char *message = NULL;
    tandem_status status = evhttp_request_get_command(e->request) == EVHTTP_REQ_GET
                               ? tandem_async_get_or_load(s->async, s->cache, tandem_str(id),
                                                          &options, &s->hit, e, NULL)
                               : start_write(s, e, id, &message);
    if (status == TANDEM_PENDING) {
        s->calls++;
        return;
    }
    reply(e->request, status, message ? message : tandem_last_error(),
          (tandem_bytes){s->hit.data, s->hit.size}, info.source);
    free(e);
}

/* NULL unless the path is /items/ and digits. */
static const char *id_of(struct evhttp_request *request) {
    static const char prefix[] = "/items/";
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    if (!path || strncmp(path, prefix, strlen(prefix)) != 0) return NULL;
    const char *id = path + strlen(prefix);
    size_t digits = strspn(id, "0123456789");
    return digits && digits <= MAX_ID_SIZE && !id[digits] ? id : NULL;
}

void service_on_request(struct evhttp_request *request, void *context) {
    service *s = context;
    const char *id = id_of(request);
    exchange *e = id && !s->is_stopping ? calloc(1, sizeof *e) : NULL;
    if (!e) {
        evhttp_send_error(request, id ? HTTP_SERVUNAVAIL : HTTP_NOTFOUND, NULL);
        return;
    }
    e->request = request;
    start(s, e, id);
}

/* The delay lets the last replies out. */
static void stop_if_idle(const service *s) {
    if (s->is_stopping && !s->calls)
        event_base_loopexit(s->base, &(struct timeval){.tv_usec = 100000});
}

/* An expired value is answered first, and its call goes on to a load: so go by `last` to free. */
void service_on_events(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    service *s = context;
    for (tandem_event event; tandem_async_next(s->async, &event);) {
        exchange *e = event.context;
        if (event.kind == TANDEM_EVENT_LOAD) database_read(s->base, event.load);
        if (event.kind == TANDEM_EVENT_DONE)
            reply(e->request, event.status, event.message, event.value, event.info.source);
        if (!event.last) continue;
        free(e);
        s->calls--;
    }
    stop_if_idle(s);
}

void service_on_signal(evutil_socket_t number, short what, void *context) {
    (void)number, (void)what;
    service *s = context;
    s->is_stopping = true;
    stop_if_idle(s);
}
