#include "postgres.h"

#include "support/child.h"
#include "support/directory.h"
#include "support/require.h"
#include "support/wait.h"

#include <glob.h>
#include <grp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { NOBODY = 65534, PATH_SIZE = 256 };

/* Stated in full, so that no PG* variable can lead a connection to another server. */
#define ADDRESS "host=%s hostaddr='' port=5432 user=tandem dbname=postgres"
#define COMMAND(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Debian keeps the server's programs off PATH, in a folder for each version. */
static const char *locate(const char *program) {
    static char path[PATH_SIZE];
    glob_t found;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): it is safe without GLOB_TILDE */
    if (glob("/usr/lib/postgresql/*/bin/initdb", 0, NULL, &found) != 0) return program;
    FORMAT(path, "%.*s%s", (int)(strlen(found.gl_pathv[found.gl_pathc - 1]) - strlen("initdb")),
           found.gl_pathv[found.gl_pathc - 1], program);
    globfree(&found);
    return path;
}

/* PostgreSQL refuses to run as root. A change of user clears the signal for the parent's death. */
static pid_t spawn(const test_postgres *server, const char *const *command) {
    const char *program = locate(command[0]);
    pid_t child = child_fork();
    if (child) return child;
    if (geteuid() == 0) REQUIRE(!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY));
    REQUIRE(!prctl(PR_SET_PDEATHSIG, SIGQUIT) && !chdir(server->directory));
    REQUIRE(freopen("log", "a", stdout) && dup2(STDOUT_FILENO, STDERR_FILENO) >= 0);
    const char *arguments[16] = {program}; /* it finds its other files by the first */
    for (size_t i = 1; command[i]; i++) arguments[i] = command[i];
    execvp(program, (char *const *)arguments);
    _exit(127);
}

static int await_end(pid_t child) {
    int status = -1;
    WAIT_UNTIL(child_ended(child, &status), give_up("a PostgreSQL program does not end"));
    return status;
}

/* `command` makes the folder "data". */
static test_postgres *create(const char *const *command) {
    test_postgres *server = allocate(sizeof *server);
    directory_create(server->directory, sizeof server->directory);
    if (geteuid() == 0) REQUIRE(chown(server->directory, NOBODY, NOBODY) == 0);
    if (await_end(spawn(server, command)) != 0)
        give_up("%s failed: is PostgreSQL installed? See %s/log", command[0], server->directory);
    return server;
}

static bool connects(test_postgres *server) {
    char address[PATH_SIZE];
    PQfinish(server->connection);
    server->connection = PQconnectdb(FORMAT(address, ADDRESS, server->directory));
    return PQstatus(server->connection) == CONNECTION_OK;
}

static test_postgres *start(test_postgres *server, const char *apply_delay) {
    char path[PATH_SIZE];
    FILE *file = fopen(FORMAT(path, "%s/data/postgresql.conf", server->directory), "ae");
    REQUIRE(file);
    fprintf(file,
            "listen_addresses = ''\nunix_socket_directories = '%s'\nport = 5432\nfsync = off\n"
            "shared_buffers = 4MB\nautovacuum = off\nrecovery_min_apply_delay = '%s'\n",
            server->directory, apply_delay);
    REQUIRE(fclose(file) == 0);
    server->pid = spawn(server, COMMAND("postgres", "-D", "data"));
    WAIT_UNTIL(connects(server), give_up("postgres is silent: see %s/log", server->directory));
    return server;
}

test_postgres *postgres_start_primary(void) {
    return start(create(COMMAND("initdb", "--pgdata=data", "--username=tandem", "--auth=trust",
                                "--no-locale", "--no-sync", "--wal-segsize=1")),
                 "0");
}

test_postgres *postgres_start_replica(const test_postgres *primary, const char *apply_delay) {
    char address[PATH_SIZE];
    return start(create(COMMAND("pg_basebackup", "--pgdata=data", "--write-recovery-conf",
                                "--checkpoint=fast", "--no-sync", "--dbname",
                                FORMAT(address, ADDRESS, primary->directory))),
                 apply_delay);
}

/* SIGQUIT is the quickest end that frees the server's shared memory. */
void postgres_destroy(test_postgres *server) {
    PQfinish(server->connection);
    REQUIRE(kill(server->pid, SIGQUIT) == 0);
    await_end(server->pid);
    directory_remove(server->directory);
    free(server);
}

const char *postgres_ask(test_postgres *server, const char *format, ...) {
    static char text[256];
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(text, sizeof text, format, arguments) < (int)sizeof text);
    va_end(arguments);
    PGresult *result = PQexec(server->connection, text);
    if (PQresultStatus(result) != PGRES_TUPLES_OK && PQresultStatus(result) != PGRES_COMMAND_OK)
        give_up("%s: %s", text, PQerrorMessage(server->connection));
    FORMAT(text, "%s", PQntuples(result) ? PQgetvalue(result, 0, 0) : "");
    PQclear(result);
    return text;
}
