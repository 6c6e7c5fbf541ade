/* One thread moves all bytes, without blocking, and only while it holds the proxy's one mutex. */
#include "support/proxy.h"

#include "support/port.h"
#include "support/require.h"
#include "support/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CLIENT, SERVER, SIDES };
enum { MAX_LINKS = 512, LANE_BYTES = 128 * 1024 };

/* One side's socket, and the bytes from it that are on their way to the other. */
typedef struct lane {
    int fd;
    bool ended;
    size_t start, end;
    int64_t resume_us; /* when the throttle lets it read again */
    char bytes[LANE_BYTES];
} lane;

typedef struct proxy_link {
    proxy_target kind;
    bool mute, closed;
    lane lanes[SIDES];
} proxy_link;

struct test_proxy {
    int listener, wake, port;
    char url[32];
    pthread_t thread;
    pthread_mutex_t lock; /* guards all that follows */
    bool stopping;
    int server_port;
    proxy_mode modes[PROXY_ALL];
    size_t bytes_per_second, accepted, link_count;
    proxy_link *links[MAX_LINKS];
};

static bool is_held(const test_proxy *proxy, const proxy_link *link, int side) {
    proxy_mode mode = proxy->modes[link->kind];
    return mode == PROXY_HOLD || (mode == PROXY_HOLD_REPLIES && side == SERVER);
}

static bool has_room(const lane *from) { return !from->ended && from->start == from->end; }

static bool is_throttled(const lane *from) { return from->resume_us > now_ms() * 1000; }

static void charge_throttle(const test_proxy *proxy, lane *from) {
    if (!proxy->bytes_per_second) return;
    /* A little credit is kept, so that waking late does not lower the rate. */
    int64_t earliest_us = (now_ms() - 10) * 1000;
    if (from->resume_us < earliest_us) from->resume_us = earliest_us;
    from->resume_us += (int64_t)(from->end * 1000000 / proxy->bytes_per_second);
}

static void receive(const test_proxy *proxy, proxy_link *link, int side) {
    static const char subscribe[] = "SUBSCRIBE\r\n";
    lane *from = &link->lanes[side];
    if (!has_room(from) || is_throttled(from)) return;
    /* NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): it does not wait */
    ssize_t size = recv(from->fd, from->bytes, sizeof from->bytes, MSG_DONTWAIT);
    if (size <= 0) {
        from->ended = size == 0 || errno != EAGAIN;
        return;
    }
    from->start = 0;
    from->end = (size_t)size;
    charge_throttle(proxy, from);
    if (side == CLIENT && memmem(from->bytes, from->end, subscribe, strlen(subscribe)))
        link->kind = PROXY_SUBSCRIBERS;
}

static void forward(const test_proxy *proxy, proxy_link *link, int side) {
    lane *from = &link->lanes[side];
    bool pending = from->start < from->end;
    if (proxy->modes[link->kind] == PROXY_BLACK_HOLE && (pending || from->ended)) link->mute = true;
    if (link->mute) {
        from->start = from->end;
        link->closed = link->lanes[CLIENT].ended;
    } else if (is_held(proxy, link, side)) {
        return;
    } else if (pending) {
        ssize_t sent = send(link->lanes[!side].fd, from->bytes + from->start,
                            from->end - from->start, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0) from->start += (size_t)sent;
        link->closed = sent < 0 && errno != EAGAIN;
    } else {
        link->closed = from->ended;
    }
}

/* shutdown() as well as close(), since a forked child may hold copies of the sockets. */
static void shut_down(proxy_link *link) {
    link->closed = true;
    for (int side = 0; side < SIDES; side++) shutdown(link->lanes[side].fd, SHUT_RDWR);
}

static void remove_link(test_proxy *proxy, size_t index) {
    proxy_link *link = proxy->links[index];
    proxy->links[index] = proxy->links[--proxy->link_count];
    shut_down(link);
    for (int side = 0; side < SIDES; side++) close(link->lanes[side].fd);
    free(link);
}

static void accept_link(test_proxy *proxy) {
    int client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0) return;
    proxy->accepted++;
    int server = port_connect(proxy->server_port);
    if (server < 0) {
        close(client);
        return;
    }
    REQUIRE(proxy->link_count < MAX_LINKS);
    proxy_link *link = proxy->links[proxy->link_count++] = allocate(sizeof *link);
    link->kind = PROXY_COMMANDS;
    link->lanes[CLIENT].fd = client;
    link->lanes[SERVER].fd = server;
    for (int side = 0; side < SIDES; side++) {
        int fd = link->lanes[side].fd;
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        /* Or the kernel takes megabytes at once, and the sender never feels the throttle. */
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){LANE_BYTES}, sizeof(int));
    }
}

static void move_bytes(test_proxy *proxy) {
    for (size_t i = proxy->link_count; i-- > 0;) {
        proxy_link *link = proxy->links[i];
        for (int side = 0; side < SIDES && !link->closed; side++) {
            receive(proxy, link, side);
            forward(proxy, link, side);
        }
        if (link->closed) remove_link(proxy, i);
    }
}

/* Releases the lock until there may be something to do. */
static void wait_for_work(test_proxy *proxy) {
    struct pollfd fds[2 + SIDES * MAX_LINKS] = {{proxy->wake, POLLIN, 0},
                                                {proxy->listener, POLLIN, 0}};
    nfds_t count = 2;
    int timeout_ms = -1;
    for (size_t i = 0; i < proxy->link_count; i++) {
        const proxy_link *link = proxy->links[i];
        for (int side = 0; side < SIDES; side++) {
            const lane *from = &link->lanes[side];
            if (has_room(from) && is_throttled(from))
                timeout_ms = 1;
            else if (has_room(from))
                fds[count++] = (struct pollfd){from->fd, POLLIN, 0};
            else if (!link->mute && !is_held(proxy, link, side))
                fds[count++] = (struct pollfd){link->lanes[!side].fd, POLLOUT, 0};
        }
    }
    pthread_mutex_unlock(&proxy->lock);
    poll(fds, count, timeout_ms);
    eventfd_read(proxy->wake, &(eventfd_t){0});
    pthread_mutex_lock(&proxy->lock);
}

static void *run(void *argument) {
    test_proxy *proxy = argument;
    pthread_mutex_lock(&proxy->lock);
    while (!proxy->stopping) {
        accept_link(proxy);
        move_bytes(proxy);
        wait_for_work(proxy);
    }
    while (proxy->link_count) remove_link(proxy, 0);
    pthread_mutex_unlock(&proxy->lock);
    return NULL;
}

static void unlock_and_wake(test_proxy *proxy) {
    pthread_mutex_unlock(&proxy->lock);
    REQUIRE(eventfd_write(proxy->wake, 1) == 0);
}

test_proxy *proxy_create(int server_port) {
    test_proxy *proxy = allocate(sizeof *proxy);
    proxy->server_port = server_port;
    proxy->listener = port_reserve(&proxy->port);
    proxy->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    FORMAT(proxy->url, "redis://127.0.0.1:%d", proxy->port);
    REQUIRE(proxy->wake >= 0);
    REQUIRE(fcntl(proxy->listener, F_SETFL, O_NONBLOCK) == 0);
    REQUIRE(listen(proxy->listener, MAX_LINKS) == 0);
    REQUIRE(pthread_mutex_init(&proxy->lock, NULL) == 0);
    REQUIRE(pthread_create(&proxy->thread, NULL, run, proxy) == 0);
    return proxy;
}

void proxy_destroy(test_proxy *proxy) {
    pthread_mutex_lock(&proxy->lock);
    proxy->stopping = true;
    unlock_and_wake(proxy);
    pthread_join(proxy->thread, NULL);
    pthread_mutex_destroy(&proxy->lock);
    close(proxy->listener);
    close(proxy->wake);
    free(proxy);
}

int proxy_port(const test_proxy *proxy) { return proxy->port; }

const char *proxy_url(const test_proxy *proxy) { return proxy->url; }

void proxy_set(test_proxy *proxy, proxy_target target, proxy_mode mode) {
    pthread_mutex_lock(&proxy->lock);
    if (target & PROXY_COMMANDS) proxy->modes[PROXY_COMMANDS] = mode;
    if (target & PROXY_SUBSCRIBERS) proxy->modes[PROXY_SUBSCRIBERS] = mode;
    unlock_and_wake(proxy);
}

void proxy_cut(test_proxy *proxy, proxy_target target) {
    pthread_mutex_lock(&proxy->lock);
    for (size_t i = 0; i < proxy->link_count; i++)
        if (proxy->links[i]->kind & target) shut_down(proxy->links[i]);
    unlock_and_wake(proxy);
}

void proxy_throttle(test_proxy *proxy, size_t bytes_per_second) {
    pthread_mutex_lock(&proxy->lock);
    proxy->bytes_per_second = bytes_per_second;
    unlock_and_wake(proxy);
}

void proxy_redirect(test_proxy *proxy, int server_port) {
    pthread_mutex_lock(&proxy->lock);
    proxy->server_port = server_port;
    pthread_mutex_unlock(&proxy->lock);
}

size_t proxy_accepted(test_proxy *proxy) {
    pthread_mutex_lock(&proxy->lock);
    size_t accepted = proxy->accepted;
    pthread_mutex_unlock(&proxy->lock);
    return accepted;
}

size_t proxy_held_bytes(test_proxy *proxy, proxy_target target) {
    size_t held = 0;
    pthread_mutex_lock(&proxy->lock);
    for (size_t i = 0; i < proxy->link_count; i++) {
        const proxy_link *link = proxy->links[i];
        for (int side = 0; side < SIDES && link->kind & target; side++)
            held += link->lanes[side].end - link->lanes[side].start;
    }
    pthread_mutex_unlock(&proxy->lock);
    return held;
}
