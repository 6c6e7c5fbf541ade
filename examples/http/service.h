/* GET /items/ID reads a row through the cache. PUT /items/ID writes it, then invalidates it. */
#ifndef SERVICE_H
#define SERVICE_H

#include <event2/event.h>
#include <event2/http.h>
#include <tandem/async.h>

typedef struct service {
    struct event_base *base;
    tandem_cache *cache;
    tandem_async *async;
    tandem_buffer hit; /* for answers that come at once */
    size_t calls;      /* that have not had their last event */
    bool is_stopping;
} service;

/* libevent's callbacks: for a request, for tandem_async_fd(), and for a signal to stop. */
void service_on_request(struct evhttp_request *request, void *context);
void service_on_events(evutil_socket_t fd, short what, void *context);
void service_on_signal(evutil_socket_t number, short what, void *context);

#endif
