#include "support/server.h"

#include "support/child.h"
#include "support/directory.h"
#include "support/port.h"
#include "support/require.h"
#include "support/wait.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 64, PATH_SIZE = 128, ATTEMPTS = 6 };

/* A file and not arguments, because Sentinel needs one to rewrite. */
static void write_config(const test_server *server) {
    char path[PATH_SIZE];
    FILE *file = fopen(FORMAT(path, "%s/redis.conf", server->directory), "we");
    REQUIRE(file);
    fprintf(file,
            "bind 127.0.0.1\nport %d\nunixsocket \"%s\"\ndir \"%s\"\nlogfile redis.log\n"
            "save \"\"\nrepl-diskless-sync-delay 0\n",
            server->port, server->socket_path, server->directory);
    REQUIRE(fclose(file) == 0);
}

test_server *server_create(void) {
    test_server *server = allocate(sizeof *server);
    server->reservation = port_reserve(&server->port);
    directory_create(server->directory, sizeof server->directory);
    FORMAT(server->socket_path, "%s/redis.sock", server->directory);
    FORMAT(server->url, "redis://127.0.0.1:%d", server->port);
    write_config(server);
    return server;
}

void server_destroy(test_server *server) {
    if (server->pid) server_kill(server);
    directory_remove(server->directory);
    close(server->reservation);
    free(server);
}

/* NULL if the server does not answer. */
static redisReply *exchange(const test_server *server, const char *format, va_list arguments) {
    struct timeval timeout = {.tv_sec = PATIENCE_MS / 1000};
    redisContext *connection = redisConnectUnixWithTimeout(server->socket_path, timeout);
    REQUIRE(connection);
    redisReply *reply = NULL;
    if (!connection->err && redisSetTimeout(connection, timeout) == REDIS_OK) {
        if (server->password)
            freeReplyObject(redisCommand(connection, "AUTH %s", server->password));
        reply = redisvCommand(connection, format, arguments);
    }
    redisFree(connection);
    return reply;
}

static bool succeeds(const test_server *server, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = exchange(server, format, arguments);
    va_end(arguments);
    bool succeeded = reply && reply->type != REDIS_REPLY_ERROR;
    freeReplyObject(reply);
    return succeeded;
}

static bool is_ready(const test_server *server) {
    int status;
    if (child_ended(server->pid, &status))
        give_up("redis-server ended with status %d: is it on PATH? See %s/redis.log", status,
                server->directory);
    return succeeds(server, "PING");
}

void server_start(test_server *server, const char *const *arguments) {
    REQUIRE(!server->pid);
    char config[PATH_SIZE];
    const char *command[MAX_ARGUMENTS] = {"redis-server",
                                          FORMAT(config, "%s/redis.conf", server->directory)};
    for (size_t i = 0; arguments && arguments[i]; i++) {
        REQUIRE(i + 3 < MAX_ARGUMENTS);
        command[i + 2] = arguments[i];
    }
    server->pid = child_fork();
    if (server->pid == 0) {
        execvp(command[0], (char *const *)command);
        _exit(127);
    }
    WAIT_UNTIL(is_ready(server), give_up("redis-server is silent: see %s", server->directory));
}

void server_kill(test_server *server) {
    child_kill(server->pid);
    server->pid = 0;
}

void server_freeze(test_server *server) { child_freeze(server->pid); }

void server_thaw(test_server *server) { child_thaw(server->pid); }

void server_snapshot(test_server *server) { server_run(server, "SAVE"); }

/* Sentinel kills a server's clients whenever it changes its role. */
static redisReply *answer(const test_server *server, const char *format, va_list arguments) {
    redisReply *reply = NULL;
    for (int attempt = 0; !reply && attempt < ATTEMPTS; attempt++) {
        va_list copy;
        va_copy(copy, arguments);
        reply = exchange(server, format, copy);
        va_end(copy);
    }
    if (!reply) give_up("redis-server did not answer %s", format);
    return reply;
}

redisReply *server_command(const test_server *server, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = answer(server, format, arguments);
    va_end(arguments);
    return reply;
}

long long server_run(const test_server *server, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = answer(server, format, arguments);
    va_end(arguments);
    if (reply->type == REDIS_REPLY_ERROR) give_up("%s: %s", format, reply->str);
    long long result = reply->type == REDIS_REPLY_INTEGER ? reply->integer : 0;
    if (reply->type == REDIS_REPLY_ARRAY) result = (long long)reply->elements;
    freeReplyObject(reply);
    return result;
}

bool server_info_has(const test_server *server, const char *text) {
    redisReply *reply = server_command(server, "INFO everything");
    bool found = strstr(reply->str, text) != NULL;
    freeReplyObject(reply);
    return found;
}
