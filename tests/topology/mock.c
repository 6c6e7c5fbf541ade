#include "topology/mock.h"

#include "support/port.h"
#include "support/require.h"

#include <hiredis/hiredis.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_SOCKETS = 32, LINE_SIZE = 512 };

struct test_mock {
    int port;
    char url[32];
    pthread_t thread;
    struct pollfd sockets[MAX_SOCKETS]; /* the first listens; -1 marks a free one */
    redisReader *readers[MAX_SOCKETS];

    pthread_mutex_t lock; /* guards the rest */
    struct {
        char command[64], reply[LINE_SIZE];
    } rules[64];
    size_t rule_count;
    char received[64 * 1024]; /* the first bytes only */
    size_t received_size;
};

static void send_reply(int fd, const char *reply) {
    char *bytes;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    REQUIRE(out);
    for (const char *line = reply, *end; *line; line = end + (*end == '|')) {
        end = strchrnul(line, '|');
        if (*line == '$') fprintf(out, "$%d\r\n", (int)(end - ++line));
        fprintf(out, "%.*s\r\n", (int)(end - line), line);
    }
    REQUIRE(fclose(out) == 0);
    send(fd, bytes, size, MSG_NOSIGNAL);
    free(bytes);
}

/* False to hang up. */
static bool answer(const test_mock *mock, int fd, const redisReply *words) {
    char command[LINE_SIZE] = "";
    for (size_t i = 0; i < words->elements; i++) {
        size_t used = strlen(command);
        snprintf(command + used, sizeof command - used, "%s ", words->element[i]->str);
    }
    const char *reply = "-ERR unknown command";
    for (size_t i = 0; i < mock->rule_count; i++)
        if (!strncmp(command, mock->rules[i].command, strlen(mock->rules[i].command)))
            reply = mock->rules[i].reply;
    if (!strcmp(reply, MOCK_HANG_UP)) return false;
    if (strcmp(reply, MOCK_SILENCE) != 0) send_reply(fd, reply);
    return true;
}

static bool serve(test_mock *mock, int fd, redisReader *reader) {
    char bytes[4096];
    ssize_t size = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (size <= 0) return false;
    pthread_mutex_lock(&mock->lock);
    for (ssize_t i = 0; i < size && mock->received_size < sizeof mock->received; i++)
        mock->received[mock->received_size++] = bytes[i];
    bool open = redisReaderFeed(reader, bytes, (size_t)size) == REDIS_OK;
    while (open) {
        redisReply *words = NULL;
        open = redisReaderGetReply(reader, (void **)&words) == REDIS_OK;
        if (!words) break;
        open = answer(mock, fd, words);
        freeReplyObject(words);
    }
    pthread_mutex_unlock(&mock->lock);
    return open;
}

static void hang_up(test_mock *mock, size_t index) {
    close(mock->sockets[index].fd);
    mock->sockets[index].fd = -1;
    redisReaderFree(mock->readers[index]);
}

static bool admit(test_mock *mock) {
    size_t index = 1;
    while (mock->sockets[index].fd >= 0) REQUIRE(++index < MAX_SOCKETS);
    mock->sockets[index].fd = accept4(mock->sockets[0].fd, NULL, NULL, SOCK_CLOEXEC);
    if (mock->sockets[index].fd < 0) return false;
    setsockopt(mock->sockets[index].fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    mock->readers[index] = redisReaderCreate();
    return true;
}

static void *run(void *argument) {
    test_mock *mock = argument;
    for (;;) {
        if (poll(mock->sockets, MAX_SOCKETS, -1) < 0) continue;
        for (size_t i = 1; i < MAX_SOCKETS; i++)
            if (mock->sockets[i].revents && !serve(mock, mock->sockets[i].fd, mock->readers[i]))
                hang_up(mock, i);
        if (mock->sockets[0].revents && !admit(mock)) return NULL;
    }
}

test_mock *mock_create(void) {
    test_mock *mock = allocate(sizeof *mock);
    pthread_mutex_init(&mock->lock, NULL);
    for (size_t i = 0; i < MAX_SOCKETS; i++) mock->sockets[i] = (struct pollfd){-1, POLLIN, 0};
    mock->sockets[0].fd = port_reserve(&mock->port);
    REQUIRE(listen(mock->sockets[0].fd, MAX_SOCKETS) == 0);
    FORMAT(mock->url, "redis://127.0.0.1:%d", mock->port);
    REQUIRE(pthread_create(&mock->thread, NULL, run, mock) == 0);
    return mock;
}

void mock_destroy(test_mock *mock) {
    shutdown(mock->sockets[0].fd, SHUT_RDWR); /* its accept() then fails, which ends the thread */
    REQUIRE(pthread_join(mock->thread, NULL) == 0);
    close(mock->sockets[0].fd);
    for (size_t i = 1; i < MAX_SOCKETS; i++)
        if (mock->sockets[i].fd >= 0) hang_up(mock, i);
    pthread_mutex_destroy(&mock->lock);
    free(mock);
}

int mock_port(const test_mock *mock) { return mock->port; }

const char *mock_url(const test_mock *mock) { return mock->url; }

void mock_on(test_mock *mock, const char *command, const char *format, ...) {
    pthread_mutex_lock(&mock->lock);
    REQUIRE(mock->rule_count < COUNT_OF(mock->rules));
    FORMAT(mock->rules[mock->rule_count].command, "%s", command);
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(mock->rules[mock->rule_count++].reply, LINE_SIZE, format, arguments);
    va_end(arguments);
    REQUIRE(size < LINE_SIZE);
    pthread_mutex_unlock(&mock->lock);
}

void mock_info(test_mock *mock, const char *version, const char *mode, const char *role,
               const char ids[2]) {
    char run_id[41] = "", history_id[41] = "";
    memset(run_id, ids[0], 40);
    memset(history_id, ids[1], 40);
    mock_on(mock, "TIME", "*2|$1700000000|$0");
    mock_on(mock, "PING", "+PONG");
    mock_on(mock, "INFO",
            "$redis_version:%s\r\nredis_mode:%s\r\nrun_id:%s\r\nrole:%s\r\nmaster_replid:%s\r\n",
            version, mode, run_id, role, history_id);
}

int mock_received(test_mock *mock, const char *text) {
    int count = 0;
    pthread_mutex_lock(&mock->lock);
    const char *at = mock->received, *end = at + mock->received_size;
    for (; (at = memmem(at, (size_t)(end - at), text, strlen(text))); at++) count++;
    pthread_mutex_unlock(&mock->lock);
    return count;
}
