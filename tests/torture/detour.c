#include "torture/detour.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int *server_ports, *proxy_ports;

void detour(const int from[MAX_SERVERS], const int to[MAX_SERVERS]) {
    server_ports = from;
    proxy_ports = to;
}

/* Under another name, since the C library may declare the address as a union. */
int connect_by_detour(int fd, const struct sockaddr *address, socklen_t size) __asm__("connect");

int connect_by_detour(int fd, const struct sockaddr *address, socklen_t size) {
    struct sockaddr_in target;
    if (!server_ports || address->sa_family != AF_INET)
        return (int)syscall(SYS_connect, fd, address, size);
    memcpy(&target, address, sizeof target);
    int port = ntohs(target.sin_port);
    for (size_t i = 0; i < MAX_SERVERS; i++)
        if (port == server_ports[i]) target.sin_port = htons((uint16_t)proxy_ports[i]);
    return (int)syscall(SYS_connect, fd, &target, sizeof target);
}
