/* A private redis-server, found on PATH, with its own loopback port and temporary directory.
 *
 * The test's own commands go over a Unix socket, on a new connection each. So any thread or child
 * may send them, and they work whatever a test does to the port or to the server's clients. */
#ifndef TANDEM_TESTS_SERVER_H
#define TANDEM_TESTS_SERVER_H

#include <hiredis/hiredis.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct test_server {
    int port;              /* on 127.0.0.1, and the same after a restart */
    char url[32];          /* redis://127.0.0.1:PORT */
    char directory[80];    /* holds redis.conf, redis.log and any snapshot */
    char socket_path[100]; /* of the Unix socket */
    const char *password;  /* set it once the default user needs one */
    pid_t pid;             /* 0 while it is not running */
    int reservation;
} test_server;

/* Reserves the port and makes the directory. Nothing listens until server_start(). */
test_server *server_create(void);

/* Kills the server if it runs, and removes its directory. */
void server_destroy(test_server *server);

/* Starts the server, from its last snapshot if it has one, and waits until it answers. It dies
 * with the calling thread. `arguments` is NULL, or SERVER_ARGUMENTS("--maxmemory", "8mb"). */
void server_start(test_server *server, const char *const *arguments);
#define SERVER_ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A crash: nothing is saved. */
void server_kill(test_server *server);

/* A frozen server keeps its connections, and accepts new ones, but answers nothing. */
void server_freeze(test_server *server);
void server_thaw(test_server *server);

/* Saves the snapshot that later starts will load. */
void server_snapshot(test_server *server);

/* Runs a command, in redisCommand()'s format. Free the reply with freeReplyObject(). */
redisReply *server_command(const test_server *server, const char *format, ...);

/* The same for a command that must succeed. Gives an integer reply's value, an array's length, and
 * otherwise 0. */
long long server_run(const test_server *server, const char *format, ...);

/* Whether the reply to INFO holds `text`. */
bool server_info_has(const test_server *server, const char *text);

#endif
