/* An HTTP service on libevent, whose one thread never waits for Redis. See docs/async.md. */
#include "database.h"
#include "service.h"

#include <getopt.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

typedef struct settings {
    const char *address, *redis_url;
    long port;
} settings;

static bool parse(int argc, char **argv, settings *chosen) {
    static const struct option options[] = {{"address", required_argument, NULL, 'a'},
                                            {"port", required_argument, NULL, 'p'},
                                            {"url", required_argument, NULL, 'u'},
                                            {0}};
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): there are no other threads yet */
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = NULL;
        if (option == 'a') chosen->address = optarg;
        if (option == 'u') chosen->redis_url = optarg;
        if (option == 'p') chosen->port = strtol(optarg, &end, 10);
        if (option == '?' || (end && (end == optarg || *end))) return false;
    }
    return optind == argc && chosen->port >= 0 && chosen->port <= UINT16_MAX;
}

/* Prints the port, since --port 0 leaves it to the kernel. */
static bool listen_on(struct evhttp *http, const settings *chosen) {
    struct evhttp_bound_socket *bound =
        evhttp_bind_socket_with_handle(http, chosen->address, (uint16_t)chosen->port);
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char port[NI_MAXSERV];
    if (!bound ||
        getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port,
                    NI_NUMERICSERV) != 0)
        return false;
    printf("listening on %s:%s\n", chosen->address, port);
    return fflush(stdout) == 0;
}

static bool serve(service *s, const settings *chosen) {
    struct evhttp *http = evhttp_new(s->base);
    if (!http) return false;
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_PUT);
    evhttp_set_max_headers_size(http, 8192);
    evhttp_set_max_body_size(http, MAX_ROW_SIZE);
    evhttp_set_gencb(http, service_on_request, s);

    struct event *events[] = {
        event_new(s->base, tandem_async_fd(s->async), EV_READ | EV_PERSIST, service_on_events, s),
        evsignal_new(s->base, SIGINT, service_on_signal, s),
        evsignal_new(s->base, SIGTERM, service_on_signal, s)};
    const size_t count = sizeof events / sizeof(struct event *);
    bool ok = true;
    for (size_t i = 0; i < count; i++) ok = ok && events[i] && event_add(events[i], NULL) == 0;
    ok = ok && listen_on(http, chosen) && event_base_dispatch(s->base) == 0;
    for (size_t i = 0; i < count; i++)
        if (events[i]) event_free(events[i]);
    evhttp_free(http);
    return ok;
}

int main(int argc, char **argv) {
    settings chosen = {.address = "127.0.0.1", .port = 8080};
    if (!parse(argc, argv, &chosen)) {
        fputs("Usage: tandem-http [--address 127.0.0.1] [--port 8080] [--url REDIS_URL]\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN); /* libevent writes to clients that may have gone */

    tandem_config config = TANDEM_CONFIG_INIT;
    config.name = "items";
    config.redis_url = chosen.redis_url;
    config.stale_ttl_ms = 10000;
    config.max_concurrent_loads = 32;
    service s = {.base = event_base_new()};
    bool ok = false;
    if (tandem_open(&config, &s.cache) != TANDEM_OK ||
        tandem_async_open(s.cache, &s.async) != TANDEM_OK) {
        fprintf(stderr, "cannot open the cache: %s\n", tandem_last_error());
    } else {
        ok = s.base && serve(&s, &chosen);
        if (!ok) fprintf(stderr, "cannot serve on %s:%ld\n", chosen.address, chosen.port);
    }
    tandem_async_close(s.async);
    tandem_buffer_free(&s.hit);
    if (s.base) event_base_free(s.base);
    return tandem_close(s.cache) == TANDEM_OK && ok ? 0 : 1;
}
